from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.core import channels
from vamana_core.channel_draws import ChannelDraws, draw_spins_given_chi_eff
from vamana_core.models.power_law_peak import PowerLawPeak
from vamana_core.points import Points
from vamana_core.populations import draw_at

LEAST_P = 1e-5


def is_uniform(values):
    return stats.kstest(values, "uniform").pvalue > LEAST_P


@pytest.mark.parametrize("name", channels.NAMES)
def test_the_joint_density_is_that_of_the_draws(name):
    """The draws' growth within a box adds up to the density's integral over it."""
    model, count, rng = channels.fixed(name), 40_000, np.random.default_rng(1)
    binaries = draw_at(model, rng, count, redshift=0.7)
    theta = np.transpose(list(binaries.columns().values())[:4])
    masses = np.quantile(binaries.chirp_mass_source, [0.02, 0.4, 0.8, 0.99])
    for low, high in np.array(
        [
            [[masses[0], 0.5, -0.3, -0.3], [masses[1], 1.0, 0.1, 0.5]],
            [[masses[1], 0.3, 0.1, -0.5], [masses[2], 0.9, 0.6, 0.5]],
            [[masses[2], 0.4, -0.1, -0.1], [masses[3], 1.0, 0.7, 0.7]],
        ]
    ):
        drawn = ((low < theta) & (theta < high)).all(1) * binaries.weight
        even = Points(*rng.uniform(low, high, (count, 4)).T, binaries.redshift, np.ones(count))
        terms = model.density(even) * np.prod(high - low)
        error = np.sqrt((drawn.var() + terms.var()) / count)
        assert error < 0.04 * terms.mean()
        assert drawn.mean() == pytest.approx(terms.mean(), abs=4.5 * error)


def test_sharp_edges_and_a_singular_corner_are_drawn_exactly():
    draws = ChannelDraws(channels.own("Tilted", channels.TILTED_VALUES), channels.TILTED_VALUES)
    mass_1, ratio = draws.masses(np.random.default_rng(0), 200_000)
    assert len(np.unique(mass_1)) > 0.999 * 200_000
    assert is_uniform((6**-1.3 - mass_1**-1.3) / (6**-1.3 - 50**-1.3))
    within_row = (ratio**2 - (6 / mass_1) ** 2) / (1 - (6 / mass_1) ** 2)
    assert is_uniform(within_row)
    assert is_uniform(within_row[mass_1 < 6.02])


@pytest.mark.parametrize(("mean", "std"), [(0.3, 0.001), (0.013, 0.005), (0.9, 0.4)])
def test_spins_of_any_width_are_independent_cut_normals(mean, std):
    values = {"spin_mean": mean, "spin_std": std}
    draws = ChannelDraws(replace(PowerLawPeak.with_ranges({}), priors={}), values)
    spins = draws.spins(np.random.default_rng(0), *np.ones((3, 4000)))
    cdf = stats.truncnorm((-0.99 - mean) / std, (0.99 - mean) / std, mean, std).cdf
    assert is_uniform(cdf(spins.ravel()))
    assert stats.spearmanr(*spins).pvalue > LEAST_P


@pytest.mark.parametrize("ratio", [0.05, 0.5, 1.0])
def test_spins_given_chi_eff_give_back_isotropic_spins(ratio):
    rng, count = np.random.default_rng(0), 50_000
    true = 0.99 * rng.random((2, count)) * rng.uniform(-1, 1, (2, count))
    chi_eff = (true[0] + ratio * true[1]) / (1 + ratio)
    spins = draw_spins_given_chi_eff(rng, chi_eff, np.full(count, ratio))
    assert (spins[0] + ratio * spins[1]) / (1 + ratio) == pytest.approx(chi_eff, abs=1e-9)
    for rows in (abs(chi_eff) < 0.02, chi_eff > 0.4, chi_eff < 0):
        for drawn, expected in zip(spins, true, strict=True):
            assert stats.ks_2samp(drawn[rows], expected[rows]).pvalue > LEAST_P
