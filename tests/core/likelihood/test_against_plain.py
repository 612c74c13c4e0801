import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core import plain, solved
from vamana_core.dataset import Event, make_dataset
from vamana_core.sampling.constraint import draw_prior
from vamana_core.sampling.survey import starting_point
from vamana_core.sampling.target import Target, Walker

DATASETS = {
    "broad": plain.toy_dataset(),
    "sharp": plain.toy_dataset(width=0.005, n_samples=77, n_injections=3001),
    "exact": plain.toy_dataset(np.geomspace(7, 40, 40), n_samples=1, n_injections=0),
    "exact, selected": plain.toy_dataset(np.geomspace(7, 40, 12), n_samples=1, n_injections=500),
}
ONE_LEVEL = {"levels": [1.0], "particles": 200}


def assert_agrees(values, position, dataset):
    expected, variance, log_sums = plain.likelihood(position, dataset)
    found = values["log_likelihood_total"]
    if found == -np.inf:
        assert log_sums.min() < -330  # only a sum below 1e-150 may count as zero
    else:
        assert found == pytest.approx(expected, abs=1e-3)
        assert values["likelihood_variance"] == pytest.approx(variance, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", DATASETS)
@settings(max_examples=100)
@given(seed=st.integers(0, 2**32), n=st.integers(1, 6), narrow=st.booleans())
def test_likelihood_anywhere_in_the_prior(name, seed, n, narrow):
    """Few and narrow components leave events to their far tails."""
    ranges = {"chirp_mass_relative_std": (0.02, 0.05), "spin_std": (0.02, 0.1)} if narrow else {}
    walker = Walker(Target(DATASETS[name], plain.mixture(n, preset="gwtc3", **ranges)))
    (position,), _ = draw_prior(walker.kernel, 1, np.random.default_rng(seed))
    values = walker.evaluate(position)
    assert_agrees(values, position, DATASETS[name])
    if any(7 < mean < 40 for mean in position[:, 1]):  # or the bins hold nothing: 0/0
        assert values["r_eff"] == pytest.approx(plain.r_eff(position, plain.REFERENCE), rel=1e-4)


@given(seed=st.integers(0, 2**32), limit=st.floats(0.05, 2))
def test_a_position_is_dismissed_early_only_if_its_variance_is_above_the_limit(seed, limit):
    walker = Walker(Target(DATASETS["broad"], plain.mixture(2, preset="gwtc3")))
    (position,), _ = draw_prior(walker.kernel, 1, np.random.default_rng(seed))
    whole, early = walker.evaluate(position), walker.evaluate(position, limit)
    if early["log_likelihood_total"] != whole["log_likelihood_total"]:
        assert early["log_likelihood_total"] == -np.inf
        assert whole["likelihood_variance"] > limit
    elif whole["log_likelihood_total"] > -np.inf:
        assert whole["injection_variance"] < 1.1 * limit


def test_a_thousand_exact_observations_before_a_measured_one():
    exact = plain.toy_dataset(np.geomspace(7, 40, 1100), n_samples=1, n_injections=0)
    dataset = make_dataset([*exact.events, DATASETS["broad"].events[0], exact.events[0]], None)
    position = np.array(plain.C)
    assert_agrees(Walker(Target(dataset, plain.mixture(2))).evaluate(position), position, dataset)


def test_an_event_in_a_far_tail_gets_its_tiny_value():
    position = np.array([[1, 8, 1, 0, 0.2, 1, 0.15, 0]])
    values = Walker(Target(DATASETS["sharp"], plain.mixture(1))).evaluate(position)
    assert -500 < values["event_log_likelihood"][-1] < -200
    assert_agrees(values, position, DATASETS["sharp"])


@pytest.mark.parametrize("name", DATASETS)
def test_a_density_that_is_not_a_number_is_reported(name):
    position = np.array(plain.A)
    position[1, 5] = np.nan
    with pytest.raises(FloatingPointError):
        Walker(Target(DATASETS[name], plain.mixture(2))).evaluate(position)


@pytest.mark.parametrize("factor", [1e-120, 1e120])
def test_weights_of_any_size_do_not_overflow(factor):
    dataset = DATASETS["broad"]
    events = [Event(event.name, event.samples.reweighted(factor)) for event in dataset.events]
    dataset = make_dataset(events, dataset.injections.reweighted(1 / factor))
    assert_agrees(Walker(Target(dataset, plain.mixture(2))).evaluate(plain.A), plain.A, dataset)


def test_the_likelihood_of_a_chain_after_a_million_steps():
    dataset = plain.toy_dataset(n_samples=100, n_injections=1500)
    walker, rng = Walker(Target(dataset, plain.mixture(3, preset="auto"))), np.random.default_rng(3)
    recorded, start = np.arange(1, 101) * 200, starting_point(walker, ONE_LEVEL, rng)
    walk = solved.paced(walker, 10, 50).walk(start, np.ones(20_000), rng, recorded=recorded)
    assert np.isfinite(walk.trace).all()
    assert np.mean(np.diff(walk.trace) != 0) > 0.2
    for position, cached in zip(walk.draws["position"], walk.trace[recorded], strict=True):
        assert cached == pytest.approx(plain.likelihood(position, dataset)[0], abs=1e-3)


@pytest.mark.parametrize("beta", [0.0, 1.0])
def test_the_sampler_holds_the_variance_limit_and_the_threshold(beta):
    dataset, rng = DATASETS["broad"], np.random.default_rng(4)
    walker = Walker(Target(dataset, plain.mixture(4, 0.3, preset="gwtc3"), max_variance=0.08))
    solved.paced(walker, 5, 40)
    start = starting_point(walker, {"levels": [0.08], "particles": 500}, rng)
    draws = walker.walk(start, np.full(400, beta), rng, recorded=np.arange(0, 400, 4)).draws
    variances = [plain.likelihood(position, dataset)[1] for position in draws["position"]]
    smoothness = [plain.r_eff(position, plain.REFERENCE) for position in draws["position"]]
    assert 0.075 < max(variances) < 0.08 * (1 + 1e-4)
    assert 0.3 < min(smoothness) < 0.32
