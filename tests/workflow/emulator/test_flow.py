"""What holds for any weights, and so needs no training."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

from tests.workflow.emulator.tables import random_emulator
from vamana_core.emulator.channel import EmulatedChannel
from vamana_core.emulator.simulations import Simulations, Split
from vamana_core.emulator.space import redshift_nodes, supported_degree
from vamana_core.models.channel import Binaries, evaluate
from vamana_core.pbh.mergers import PRIORS

VALUES = st.fixed_dictionaries({name: st.floats(*ends) for name, ends in PRIORS.items()})
SEEDS = st.integers(0, 1000)
MIDDLE = {name: sum(ends) / 2 for name, ends in PRIORS.items()}


def channel_of(seed):
    return EmulatedChannel(PRIORS, random_emulator(seed), uses_chi_eff=True, predicts_rate=True)


def factor(method, values, *axes):
    binaries = Binaries.grid(*map(np.atleast_1d, axes))
    return evaluate(method(binaries), values, len(binaries)).reshape([np.size(a) for a in axes])


def cells(low, high, count):
    """Centres and widths, crowded towards both ends."""
    edges = low + (high - low) * ndtr(np.linspace(-5, 5, 2 * count + 1))
    return edges[1::2], np.diff(edges[::2])


def some_mergers(rng, size=50):
    return rng.uniform([5, 0.1, 0.01, -0.5], [80, 0.99, 2.2, 0.5], (size, 4)).T


@settings(max_examples=8)
@given(SEEDS, VALUES)
def test_each_factor_is_normalised(seed, values):
    channel = channel_of(seed)
    (log_mass, by_log_mass), (ratio, by_ratio) = cells(0, np.log(1000), 300), cells(0.02, 1, 100)
    masses = factor(channel.masses, values, np.exp(log_mass), ratio, 0.0, 0.0)[..., 0, 0]
    assert np.exp(log_mass) * by_log_mass @ masses @ by_ratio == pytest.approx(1, abs=2e-3)
    chi_eff, widths = cells(-0.99, 0.99, 400)
    where = [8.0, 60.0], [0.3, 1.0]
    areas = factor(channel.spin, values, *where, [0, 1.5], chi_eff) @ widths
    assert areas == pytest.approx(1, abs=1e-3)
    assert factor(channel.growth, values, *where, 0.0, 0.0) == pytest.approx(1, abs=1e-4)


@settings(max_examples=8)
@given(SEEDS, VALUES)
def test_the_factors_multiply_to_the_flows_density(seed, values):
    channel, mergers = channel_of(seed), some_mergers(np.random.default_rng(seed), 5000)
    binaries = Binaries(*mergers[[0, 1, 3, 3, 2]])
    methods = channel.masses, channel.spin, channel.growth
    product = np.prod([evaluate(each(binaries), values, len(binaries)) for each in methods], 0)
    whole = channel.emulator.log_density(np.array([values[name] for name in PRIORS]), mergers)
    assert np.ptp(np.log(product) - whole) < 1e-3


@settings(max_examples=8)
@given(SEEDS)
def test_the_density_is_the_determinant_of_a_triangular_map(seed):
    emulator, mergers = random_emulator(seed), some_mergers(np.random.default_rng(seed))
    parameters, steps = np.array(list(MIDDLE.values())), np.diag([0.05, 1e-3, 5e-3, 2e-3])

    def image(at):
        return np.array(list(emulator.uniforms(parameters, at)))

    slopes = np.array(  # over (input, output, merger)
        [(image(mergers + s[:, None]) - image(mergers - s[:, None])) / (2 * s.sum()) for s in steps]
    )
    assert not slopes[np.tril_indices(4, -1)].any()
    assert slopes[np.triu_indices(4)].any(1).all()
    measure = 1 / (1 + mergers[2]) / np.log1p(2.3)
    density = np.exp(emulator.log_density(parameters, mergers)) * measure
    assert np.diagonal(slopes).prod(1) == pytest.approx(density, rel=0.02)


def test_nothing_lies_beyond_the_space():
    channel = channel_of(0)
    masses = factor(channel.masses, MIDDLE, [0.9, 20, 1100], [0.01, 0.5, 1.0], 0.0, 0.0).squeeze()
    assert (masses > 0).tolist() == [[False] * 3, [False, True, True], [False] * 3]
    growth = factor(channel.growth, MIDDLE, 20.0, 0.5, [2.3, 2.4], 0.0).squeeze()
    assert (growth > 0).tolist() == [True, False]


def test_the_repr_tells_weights_apart():
    changed = channel_of(0)
    changed.emulator.weights["chi_eff_output"][10, 10, 10] += 1e-6
    assert repr(channel_of(0)) == repr(channel_of(0)) != repr(changed)


@pytest.mark.parametrize(("size", "degree"), [(10_000, 1), (100_000, 2), (250_000, 3)])
def test_more_mergers_support_a_higher_degree(size, degree):
    # Under p ∝ ln²(1 + z), Jacobi polynomials give the variance at 0: 15, 99, 399 and 1224 over N.
    redshift = np.expm1(((np.arange(size) + 0.5) / size) ** (1 / 3))
    assert supported_degree(redshift, np.ones(size)) == degree


def test_redshift_nodes_integrate():
    redshift, weights = redshift_nodes(2.3)
    assert weights @ redshift**2 == pytest.approx(2.3**3 / 3, rel=1e-12)


@given(SEEDS, st.integers(10, 60))
def test_a_split_is_a_partition_that_trains_on_the_ends(seed, count):
    rng = np.random.default_rng(seed)
    parameters = rng.random((count, 3))
    split = Split.of(parameters, rng)
    assert sorted(np.concatenate(split)) == list(range(count))
    assert len(split.test) == len(split.validation) == count // 10
    assert (np.ptp(parameters[split.training], 0) == np.ptp(parameters, 0)).all()


def test_draws_follow_the_weights_and_smooth_chi_eff():
    mergers = np.array([[10.0, 20, 30, 40, 50], [1] * 5, [0.5] * 5, [0, 0, 0.99, 0.99, 0.99]])
    weight, starts = np.array([1.0, 3, 50, 25, 25]), np.array([0, 2, 5])
    space = random_emulator().space
    simulations = Simulations(space, np.zeros((2, 4)), starts, mergers, weight, None)
    mass, _, _, chi_eff = simulations.draw(np.array([1, 0]), 4000, np.random.default_rng(0))
    assert mass.mean(1) == pytest.approx([37.5, 17.5], abs=0.01)  # the draws are stratified
    assert chi_eff[1].std() == pytest.approx(0.05, rel=0.05)
    assert chi_eff[0].max() <= 0.99 and np.ptp(chi_eff[0]) > 0.1
