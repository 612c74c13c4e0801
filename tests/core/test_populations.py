import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from tests.core import plain
from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.points import Points
from vamana_core.populations import TOYS

POPULATIONS = {**TOYS, "B": Components.of(plain.B), "C": Components.of(plain.C)}
GRIDS = {
    "chirp_mass_source": ("chirp_mass_pdf", np.linspace(0, 120, 60_001)),
    "mass_ratio": ("mass_ratio_pdf", np.linspace(0, 1, 20_001)),
    "spin_1z": ("spin_pdf", np.linspace(-0.99, 0.99, 401)),
    "spin_2z": ("spin_pdf", np.linspace(-0.99, 0.99, 401)),
}


@pytest.mark.parametrize("name", POPULATIONS)
def test_draws_follow_marginals_that_integrate_to_one(name):
    population = POPULATIONS[name]
    binaries, _ = population.draw(np.random.default_rng(0), 20_000)
    for column, (method, grid) in GRIDS.items():
        pdf = getattr(population, method)
        density = pdf(grid) if name in TOYS else population.average(pdf(grid[:, None]))
        cdf = cumulative_trapezoid(density, grid, initial=0)
        assert cdf[-1] == pytest.approx(1, abs=5e-4)  # the trapezoids' error at a sharp edge
        assert stats.kstest(np.interp(getattr(binaries, column), grid, cdf), "uniform")[1] > 1e-3


@pytest.mark.parametrize("name", POPULATIONS)
def test_the_joint_density_is_that_of_the_draws(name):
    """The mean of 1/p over the draws within a box is the box's volume."""
    population, count = POPULATIONS[name], 100_000
    binaries, _ = population.draw(np.random.default_rng(1), count)
    low, high = np.array([[9, 0.5, 0.0, 0.0], [28, 1.0, 0.15, 0.15]])
    theta = np.transpose(list(binaries.columns().values())[:4])
    terms = ((low < theta) & (theta < high)).all(1) / population.density(binaries)
    assert terms.mean() == pytest.approx(np.prod(high - low), abs=4 * terms.std() / count**0.5)


def test_each_binary_evolves_as_its_component_does():
    mixture = Components.of(plain.C)
    binaries, kappa = mixture.draw(np.random.default_rng(2), 50_000)
    later = Points(**binaries.columns() | {"redshift": np.ones(len(kappa))})
    growth = 2.0**kappa - mixture.density(later) / mixture.density(binaries)
    heavy = growth[binaries.chirp_mass_source > 20]
    assert heavy.mean() == pytest.approx(0, abs=4 * heavy.std() / len(heavy) ** 0.5)
