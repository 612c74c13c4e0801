from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid, quad
from scipy.stats import kstest

from tests.core.summaries.mixtures import ROWS, draws_of
from vamana_core.errors import InputError
from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.reference import Reference
from vamana_core.summaries import marginals
from vamana_core.summaries.population import MASSES, QUANTITIES, Pooled, values_of

REFERENCE = Reference(7, 45, 2, -1, 0, 0.2, 0)
CONDITIONS = [
    {},
    {"chirp_mass_source": (8, 20)},
    {"mass_1_source": (12, 30), "mass_ratio": (0.3, 0.9)},
    {"chi_eff": (0.0, 0.4)},
    {"mass_2_source": (5, np.inf), "aligned_spin": (-0.2, 0.5), "chi_eff": (-1, 0.2)},
]
LEAST_P = 0.01 / (len(QUANTITIES) * len(CONDITIONS))  # a false alarm in one of a hundred seeds
COMPONENT = st.tuples(
    *(
        st.floats(*limits)
        for limits in [(5, 70), (0.02, 0.6), (-0.7, 0.7), (0.05, 1.9), (-7, 2), (0.1, 0.95)]
    )
)


def fine_grid(quantity):
    if quantity in MASSES:
        return np.geomspace(0.001, 2000, 4000)
    return np.linspace(0, 1, 20_001) if quantity == "mass_ratio" else np.linspace(-0.99, 0.99, 2001)


@pytest.fixture(scope="module")
def binaries():
    return Components.of(ROWS).draw(np.random.default_rng(0), 200_000)


def within(points, where):
    inside = np.ones(len(points), bool)
    for quantity, (low, high) in where.items():
        inside &= (low <= values_of(points, quantity)) & (values_of(points, quantity) <= high)
    return inside


@settings(max_examples=25)
@given(COMPONENT)
def test_every_marginal_integrates_to_one(component):
    mean, width, *rest = component
    population = draws_of([(1, mean, mean * width, *rest, 0)])
    for quantity in QUANTITIES:
        grid = fine_grid(quantity)
        area = np.trapezoid(population.marginal(quantity, grid, {}, 0)[0], grid)
        # The trapezoids miss half a step of q's edge, which is up to 20 high.
        assert area == pytest.approx(1, abs=6e-4)


@pytest.mark.parametrize("where", CONDITIONS, ids=lambda where: "+".join(where) or "all")
def test_every_marginal_agrees_with_draws(binaries, where):
    points, population = binaries[0], draws_of(ROWS)
    inside = within(points, where)
    share = population.share(where, 0)[0]
    assert share == pytest.approx(inside.mean(), abs=4 * 0.5 / np.sqrt(len(points)))
    for quantity in QUANTITIES:
        grid = np.unique(fine_grid(quantity).clip(*where.get(quantity, (None, None))))
        curves = marginals.distribution(population, None, quantity, grid, where=where, redshift=0)
        below = cumulative_trapezoid(curves["density"][0], grid, initial=0)
        ranks = np.interp(values_of(points[inside], quantity), grid, below)
        assert below[-1] == pytest.approx(1, abs=1e-3)
        assert kstest(ranks, "uniform").pvalue > LEAST_P


def test_the_draws_of_another_population_disagree(binaries):
    grid, other = fine_grid("mass_1_source"), ROWS.copy()
    other[0, 5] = 1.3
    density = draws_of(other).marginal("mass_1_source", grid, {}, 0)[0]
    below = cumulative_trapezoid(density, grid, initial=0)
    ranks = np.interp(values_of(binaries[0], "mass_1_source"), grid, below)
    assert kstest(ranks, "uniform").pvalue < LEAST_P


@pytest.mark.parametrize("mass", [9.5, 12.0, 20.0, 28.0, 40.0])
def test_primary_mass_of_a_narrow_component_is_its_integral_over_mass_ratio(mass):
    mixture = Components.of(ROWS)

    def integrand(ratio):
        scale = (1 + ratio) ** 0.2 / ratio**0.6
        joint = mixture.chirp_mass_pdf(mass / scale) * mixture.mass_ratio_pdf(ratio) / scale
        return mixture.average(joint)

    expected, _ = quad(integrand, 0.12, 1, points=[*np.geomspace(0.12, 1, 12), 0.15, 0.7])
    found = draws_of(ROWS).marginal("mass_1_source", np.array([mass]), {}, 0)
    assert found.item() == pytest.approx(expected, rel=1e-3)


def test_density_is_the_plain_one(binaries):
    rng, other = np.random.default_rng(1), ROWS[::-1] * [1, 1.2, 1, 1, 1, 1, 1, 1]
    points = replace(binaries[0][:3000], redshift=rng.uniform(0, 2, 3000))
    points.spin_1z[:5] = 0.995
    expected = [Components.of(rows).density(points) for rows in (ROWS, other)]
    found = Pooled([draws_of(ROWS), draws_of(other)]).density(points)
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=1e-15)


def test_rate_within_a_range_grows_with_its_own_components(binaries):
    (points, kappa), where = binaries, {"chirp_mass_source": (12, 60)}
    grid = np.array([0, 1.0])
    rate = marginals.rate_evolution(draws_of(ROWS), np.array([20.0]), grid, where)["rate"]
    expected = [20 * np.mean(within(points, where) * (1 + z) ** kappa) for z in grid]
    np.testing.assert_allclose(rate[0], expected, rtol=0.012)  # four standard errors


def test_default_grids_hold_the_population():
    population = draws_of(ROWS)
    for quantity in QUANTITIES:
        grid = marginals.default_grid(population, quantity, REFERENCE, {}, 0)
        area = np.trapezoid(population.marginal(quantity, grid, {}, 0)[0], grid)
        assert area == pytest.approx(1, abs=0.01 if quantity == "mass_ratio" else 5e-4)


def test_trend_follows_the_component_that_dominates():
    grid = fine_grid("mass_ratio")
    mean = marginals.trend(draws_of(ROWS), "mass_ratio", grid, REFERENCE)["mean"][0]
    assert mean[-1] == pytest.approx(7 / 8 * (1 - 0.7**8) / (1 - 0.7**7), abs=1e-3)


def test_reference_distance_is_its_integral():
    mixture = Components.of(ROWS)

    def squared(mass):
        reference = marginals.reference_pdf(REFERENCE, mass)
        return (mixture.average(mixture.chirp_mass_pdf(mass)) - reference) ** 2

    expected, _ = quad(squared, 7, 45, points=[8])
    found = marginals.reference_distance(draws_of(ROWS), REFERENCE)
    assert found.item() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"mass": (1, 2)}, "mass_1_source"),
        ({"chi_eff": (0.2, 0.1)}, "is empty"),
        ({"mass_ratio": (0, 0.05)}, "no merger"),
    ],
)
def test_bad_ranges_are_refused(where, words):
    with pytest.raises(InputError, match=words):
        marginals.distribution(
            draws_of(ROWS), None, "chi_eff", np.zeros(2), where=where, redshift=0
        )
