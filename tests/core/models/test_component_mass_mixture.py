import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.core import plain
from vamana_core.dataset import Dataset
from vamana_core.errors import InputError
from vamana_core.models.component_mass_kernel import COLUMNS
from vamana_core.models.component_mass_mixture import ComponentMassMixture, MassComponents
from vamana_core.points import Points, component_masses
from vamana_core.sampling.constraint import draw_prior
from vamana_core.sampling.target import Target, Walker
from vamana_core.summaries.mixture import MixtureDraws
from vamana_core.summaries.population import QUANTITIES, values_of

DATASET = plain.toy_dataset(n_samples=300, n_injections=3000)
SMALLEST_P_VALUE = 1e-5


def mixture(n_components, **overrides):
    return ComponentMassMixture.with_ranges(overrides, n_components, plain.REFERENCE)


def prior_draws(model, count, seed=0):
    return draw_prior(model.kernel(), count, np.random.default_rng(seed))[0]


def log_density(position, points):
    mass_1, mass_2 = component_masses(points.chirp_mass_source, points.mass_ratio)
    terms = []
    for weight, mean_1, mean_2, f_1, f_2, rho, spin, spin_std, offset, kappa in position:
        std_1, std_2 = f_1 * mean_1, f_2 * mean_2
        covariance = np.array([[std_1**2, rho * std_1 * std_2], [rho * std_1 * std_2, std_2**2]])
        spins = stats.truncnorm(*(np.array([-0.99, 0.99]) - spin) / spin_std, spin, spin_std)
        terms.append(
            np.log(weight * mass_1**2 / points.chirp_mass_source)
            + stats.multivariate_normal([mean_1, mean_2], covariance).logpdf(np.c_[mass_1, mass_2])
            - stats.norm.logsf(0, mean_1 - mean_2, np.sqrt(covariance @ [1, -1] @ [1, -1]))
            + spins.logpdf(points.spin_1z)
            + spins.logpdf(points.spin_2z)
            + (kappa + offset) * np.log1p(points.redshift)
        )
    return np.logaddexp.reduce(terms)


@given(seed=st.integers(0, 2**32), n=st.integers(1, 5))
def test_the_likelihood_anywhere_in_the_prior(seed, n):
    model = mixture(n)
    (position,) = prior_draws(model, 1, seed)
    values = Walker(Target(DATASET, model)).evaluate(position)
    expected, variance, log_sums = plain.likelihood(position, DATASET, log_density)
    if values["log_likelihood_total"] == -np.inf:
        assert log_sums.min() < -330
    else:
        assert values["log_likelihood_total"] == pytest.approx(expected, abs=1e-3)
        assert values["likelihood_variance"] == pytest.approx(variance, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_density_integrates_to_one(seed):
    (position,) = prior_draws(mixture(2), 1, seed)
    nodes, weights = np.polynomial.legendre.leggauss(24)
    mass, ratio = np.geomspace(0.3, 200, 400), (np.arange(150) + 0.5) / 150
    zero = np.zeros(mass.size * ratio.size)
    plane = Points(np.repeat(mass, len(ratio)), np.tile(ratio, len(mass)), *[zero] * 4)
    total = 0
    for row in position:  # a component's spins are independent of its masses
        one = MassComponents.of(row[None])
        spins = np.meshgrid(0.99 * nodes, 0.99 * nodes)
        at = [np.full(24**2, value) for value in (0.87 * row[2], row[2] / row[1], 0, 0, 0, 1)]
        relative = one.density(Points(*at[:2], *map(np.ravel, spins), *at[4:]))
        relative /= one.density(Points(*at))
        area = np.trapezoid(one.density(plane).reshape(len(mass), -1).mean(1), mass)
        total += area * (relative @ np.outer(weights, weights).ravel()) * 0.99**2
        np.testing.assert_allclose(
            np.log(one.density(Points(*at))), log_density([row], Points(*at))
        )
    assert total == pytest.approx(1, abs=1e-3)


def direct_prior(count, fixed_mass_1=None):
    rng = np.random.default_rng(1)

    def with_tails(flat, end):
        x = rng.uniform(-end, end, 10 * count)
        return x[rng.random(len(x)) < np.minimum(1, flat / abs(x))][:count]

    first, second = rng.uniform(6, 75, (2, 20 * count))
    first = first if fixed_mass_1 is None else np.full_like(first, fixed_mass_1)
    allowed = (0.2 * first < second) & (second < first)
    return [
        rng.beta(1, 2, count),
        first[allowed][:count],
        second[allowed][:count],
        *rng.uniform(0.07, 0.21, (2, count)),
        rng.uniform(-0.75, 0.75, count),
        with_tails(0.5, 0.9),
        rng.uniform(0.13, 0.411, count),
        rng.uniform(-1.5, 1.5, count),
        with_tails(1, 5),
    ]


@pytest.mark.parametrize("fixed", [None, 40.0])
def test_draws_and_the_chain_return_the_prior(fixed):
    model = mixture(3, **({"mass_1_mean": (fixed, fixed)} if fixed else {}))
    direct, recorded = prior_draws(model, 5000), 5 * np.arange(1, 5001)
    walk = Walker(Target(Dataset(()), model)).walk(
        direct[0], np.ones(recorded[-1]), np.random.default_rng(2), recorded=recorded
    )
    for positions in (direct, walk.draws["position"]):
        pairs = zip(COLUMNS, positions[:, 0].T, direct_prior(20_000, fixed), strict=True)
        p_values = {name: stats.ks_2samp(found, known).pvalue for name, found, known in pairs}
        assert min(p_values.values()) > SMALLEST_P_VALUE, p_values


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("where", [{}, {"mass_1_source": (25, 60), "chi_eff": (-0.2, 0.6)}])
def test_summaries_agree_with_draws(seed, where):
    positions, count = prior_draws(mixture(3), 1, seed), 200_000
    one, population = MassComponents.of(positions[0]), MixtureDraws(MassComponents.of(positions))
    binaries, _ = one.draw(np.random.default_rng(0), count)
    few = binaries[:500]
    np.testing.assert_allclose(population.density(few)[0], one.density(few), rtol=1e-4)
    for quantity, (low, high) in where.items():
        binaries = binaries[
            (low < values_of(binaries, quantity)) & (values_of(binaries, quantity) < high)
        ]
    error = 2 / np.sqrt(count)  # four times the largest standard error of a share
    assert population.share(where, 0)[0] == pytest.approx(len(binaries) / count, abs=error)
    for quantity in QUANTITIES:
        values = np.sort(values_of(binaries, quantity))
        grid = np.linspace(values[0], values[-1], 600)
        density = population.marginal(quantity, grid, where, 0)[0]
        below = np.cumsum(density[1:] + density[:-1]) * (grid[1] - grid[0]) / 2
        np.testing.assert_allclose(below, np.searchsorted(values, grid[1:]) / count, atol=error)


@pytest.mark.parametrize("widths", [(0.24, 0.24, 0.9), (0.25, 0.21, 0.97), (0.25, 0.005, -0.99)])
def test_summaries_at_the_limits_of_the_prior(widths):
    population = MixtureDraws(MassComponents.of([[[1, 30, 20, *widths, 0, 0.2, 0, 0]]]))
    grid = np.linspace(0, 80, 2000)
    area = np.trapezoid(population.marginal("mass_1_source", grid, {}, 0)[0], grid)
    assert (population.share({}, 0)[0], area) == pytest.approx((1, 1), abs=1e-3)


@pytest.mark.parametrize("means", [((6, 20), (30, 40)), ((6, 6), (6, 75)), ((30, 30), (30, 50))])
def test_means_that_cannot_be_ordered_are_refused(means):
    with pytest.raises(InputError, match="hardly any mass_2_mean"):
        mixture(2, mass_1_mean=means[0], mass_2_mean=means[1])
