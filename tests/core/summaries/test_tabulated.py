"""Summaries from a model's tables, against exact draws and the model's own density."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid

from tests.core import channels
from tests.core.summaries.mixtures import ROWS, draws_of
from vamana_core.dataset import Dataset
from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.models.own_channel import OwnClass, own_channel
from vamana_core.models.parametric import Parametric
from vamana_core.models.power_law_peak import PowerLawPeak
from vamana_core.populations import draw_at
from vamana_core.summaries import joint
from vamana_core.summaries.models import population_of
from vamana_core.summaries.population import MASSES, QUANTITIES, values_of

COUNT = 60_000
CONDITIONS = [
    {},
    {"chirp_mass_source": (8, 20)},
    {"mass_1_source": (12, 40), "mass_ratio": (0.33, 0.91)},
    {"chi_eff": (0.03, 0.4)},
    {"aligned_spin": (-1, 0.1)},
    {"mass_2_source": (7, np.inf), "aligned_spin": (-0.2, 0.5), "chi_eff": (-1, 0.2)},
]
RESOLUTION = 0.004  # what the cells may add to the error of a share, as the manual states
BLUR = 1.02  # how far they may move a merger in mass, which shows at a sharp edge


def tabulated(model, latent=((),)):
    positions = np.array([[[1.0, *row]] for row in latent])
    return population_of(model.tabulate(positions, Dataset(())))


@cache
def case(name, redshift):
    model = channels.fixed(name)
    return tabulated(model.model), draw_at(model, np.random.default_rng(0), COUNT, redshift)


def fine_grid(quantity, where=None):
    grid = np.linspace(0, 1, 1001) if quantity == "mass_ratio" else np.linspace(-0.99, 0.99, 793)
    grid = np.geomspace(0.02, 1000, 1500) if quantity in MASSES else grid
    return np.unique(grid.clip(*(where or {}).get(quantity, (None, None))))


def within(points, where):
    inside = np.ones(len(points), bool)
    for quantity, (low, high) in where.items():
        inside &= (low <= values_of(points, quantity)) & (values_of(points, quantity) <= high)
    return inside


@pytest.mark.parametrize("redshift", [0, 0.8])
@pytest.mark.parametrize("name", channels.NAMES)
def test_shares_and_marginals_agree_with_draws(name, redshift):
    population, binaries = case(name, redshift)
    for where in CONDITIONS:
        weights = binaries.weight * within(binaries, where)
        share = population.share(where, redshift).item()
        slack = RESOLUTION * binaries.weight.mean()
        assert share == pytest.approx(weights.mean(), abs=slack + 4 * weights.std() / COUNT**0.5)
        for quantity in QUANTITIES:
            grid = fine_grid(quantity, where)
            curve = population.marginal(quantity, grid, where, redshift)[0]
            below = cumulative_trapezoid(curve, grid, initial=0)
            assert below[-1] == pytest.approx(share, abs=slack), (where, quantity)
            drawn = np.histogram(values_of(binaries, quantity), grid, weights=weights)[0].cumsum()
            # Kolmogorov's distance exceeds 2.5 standard errors once in 100,000.
            limit = slack + 2.5 * np.sqrt((weights**2).sum()) / COUNT
            blur = BLUR if quantity in MASSES else 1
            least, most = (np.interp(grid[1:] * factor, grid, below) for factor in (1 / blur, blur))
            assert np.maximum(least - drawn / COUNT, drawn / COUNT - most).max() < limit, where


@pytest.mark.parametrize("name", channels.NAMES)
def test_the_density_is_the_channels_own(name):
    population, binaries = case(name, 0.8)
    rng, model = np.random.default_rng(1), channels.fixed(name)
    points = replace(binaries[:5000], redshift=rng.uniform(0.6, 1.0, 5000))
    error = population.density(points)[0] / model.density(points) - 1
    assert np.median(abs(error)) < 0.02
    assert abs(error.mean()) < 0.04  # sharp edges lose some to the cells beyond them
    outside = replace(points[:2], chirp_mass_source=np.array([5e4, 10]), spin_1z=np.array([0, 1.0]))
    assert not population.density(outside).any()


def test_a_sharp_edge_leaves_the_primary_masses_smooth():
    grid = np.geomspace(6.3, 48, 400)
    found = case("tilted", 0)[0].marginal("mass_1_source", grid, {}, 0)[0]
    np.testing.assert_allclose(found, 1.3 * grid**-2.3 / (6**-1.3 - 50**-1.3), rtol=0.015)


@settings(max_examples=8)
@given(st.lists(st.floats(-3, 3), min_size=11, max_size=11))
def test_every_marginal_integrates_to_one(latent):
    model = Parametric("", (("peak", PowerLawPeak.with_ranges({})),), channels.REFERENCE)
    population = tabulated(model, [latent])
    assert population.share({}, 0).item() == pytest.approx(1, abs=2e-4)
    for quantity in QUANTITIES:
        grid = np.geomspace(0.01, 100, 3000) if quantity in MASSES else fine_grid(quantity)
        area = np.trapezoid(population.marginal(quantity, grid, {}, 0)[0], grid)
        assert area == pytest.approx(1, abs=RESOLUTION), quantity


def test_each_draw_keeps_its_own_tables():
    names = ("Counted", "Bump")
    parts = [(n, own_channel(OwnClass(f"mine:{n}", channels.SOURCE), {})) for n in names]
    model = Parametric("", tuple(parts), channels.REFERENCE)
    latent = np.random.default_rng(0).normal(size=(3, len(model.ranges)))
    together, alone = tabulated(model, latent), tabulated(model, latent[1:2])
    points, where = case("both", 0.8)[1][:50], CONDITIONS[-1]
    np.testing.assert_allclose(together.density(points)[1], alone.density(points)[0], rtol=1e-4)
    for quantity in QUANTITIES:
        both = (p.marginal(quantity, fine_grid(quantity), where, 0.5) for p in (together, alone))
        np.testing.assert_allclose(next(both)[1], next(both)[0], rtol=1e-3, atol=1e-6)
    growth = model.rate_growth(np.c_[np.ones(3), latent][:, None], 0.2)
    np.testing.assert_allclose(together.share({}, 0.2), growth, rtol=RESOLUTION)


def test_spins_and_growth_need_no_values_where_nothing_merges():
    source = channels.SOURCE + (
        "class Guarded(Tilted):\n"
        "    def chi_eff(self, chi_eff, mass_2_source, tilt):\n"
        "        return cut_normal(chi_eff, tilt, 0.1) * (mass_2_source > 6)\n"
        "    def growth(self, redshift, mass_2_source, rise):\n"
        "        return (1 + redshift) ** rise * (mass_2_source > 6)\n"
    )
    channel = own_channel(OwnClass("mine:Guarded", source), channels.pinned(channels.TILTED_VALUES))
    population = tabulated(Parametric("", (("only", channel),), channels.REFERENCE))
    assert population.share({"chi_eff": (0.2, 1)}, 1).item() == pytest.approx(8 / 2, rel=1e-3)


def test_without_selection_nothing_evolves():
    population = tabulated(replace(channels.fixed("tilted").model, has_redshift=False))
    where = {"chi_eff": (0, 1)}
    assert population.share(where, 1) == pytest.approx(case("tilted", 0)[0].share(where, 0), 0.01)


@pytest.mark.parametrize("name", ["mixture", "both"])
def test_the_mass_plane_and_the_label_free_numbers_agree_with_draws(name):
    if name == "mixture":
        population = draws_of(ROWS)
        binaries = draw_at(Components.of(ROWS), np.random.default_rng(0), COUNT)
    else:
        population, binaries = case(name, 0)
    edges = np.geomspace(1, 200, 161)
    plane = joint.mass_plane(population, np.array([20.0]), edges, where={}, redshift=0)
    cells = plane["rate_mean"].values * np.outer(np.diff(edges), np.diff(edges)) / 20
    cells *= 1 - np.eye(160) / 2
    drawn = np.histogram2d(*(values_of(binaries, mass) for mass in MASSES[1:]), [edges, edges])[0]
    assert abs((cells - drawn / COUNT).cumsum(0).cumsum(1)).max() < 0.02

    grids = {quantity: fine_grid(quantity) for quantity in ("mass_1_source", "aligned_spin")}
    numbers = joint.label_free(population, grids, True).squeeze()
    for quantity in grids:
        values = values_of(binaries, quantity)
        assert numbers[f"mean_{quantity}"] == pytest.approx(values.mean(), abs=0.025 * values.std())
        assert numbers[f"std_{quantity}"] == pytest.approx(values.std(), rel=0.03)
    assert 1.5 ** numbers["growth_index"] == pytest.approx(population.share({}, 0.5).item(), 1e-3)
