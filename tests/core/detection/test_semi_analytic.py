import lal
import lalsimulation
import numpy as np
import pytest
from astropy.cosmology import Planck15
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.interpolate import CubicSpline, interpn

from vamana_core.cosmology import named_cosmology
from vamana_core.dataset import Coverage
from vamana_core.detection.noise import lal_noise_curve
from vamana_core.detection.semi_analytic import SemiAnalytic, _draw, share_above
from vamana_core.isotropic_spins import spins_given_chi_eff
from vamana_core.models.channel import Binaries, evaluate
from vamana_core.pbh.channel import Primordial
from vamana_core.pbh.mergers import PRIORS
from vamana_core.points import component_masses
from vamana_core.sampling_prior import aligned_spin_density

CURVES = ("aLIGOEarlyHighSensitivityP1200087", "aLIGOMidHighSensitivityP1200087")
DAYS = (166.6, 183.3)


@pytest.fixture(scope="module")
def selection():
    epochs = tuple(zip(DAYS, map(lal_noise_curve, CURVES), strict=True))
    return SemiAnalytic(epochs, named_cosmology("Planck15"))


@pytest.fixture(scope="module")
def points(selection):
    return selection.points(2**17)


def plain_snr(mass_1, mass_2):
    """At 1 Gpc on both curves, summed over LAL's evenly spaced frequencies."""
    step = 0.25
    plus, _ = lalsimulation.SimInspiralChooseFDWaveform(
        *(mass_1 * lal.MSUN_SI, mass_2 * lal.MSUN_SI, *[0.0] * 6, 1e9 * lal.PC_SI, *[0.0] * 5),
        *(step, 10.0, 2048.0, 10.0, None, lalsimulation.IMRPhenomD),
    )
    band = slice(round(10 / step), round(2048 / step))
    power = abs(plus.data.data[band]) ** 2
    curves = map(lal_noise_curve, CURVES)
    psds = np.array([c.psd[np.searchsorted(c.frequency, 10.0) :: 4][: len(power)] for c in curves])
    return np.sqrt(4 * step * (power / psds).sum(1))


def test_snr_check_values(selection):
    snr = selection.snr_at_one_gpc(np.array([30.0]), np.array([1.0]))
    assert snr[0] == pytest.approx([15.47, 23.23], rel=0.001)


@given(st.floats(0, np.log(600)), st.floats(0.02, 1))
def test_snr_is_that_of_a_plain_sum(selection, log_mass, ratio):
    mass = np.exp(log_mass)
    snr = selection.snr_at_one_gpc(np.array([mass]), np.array([ratio]))
    assert snr[0] == pytest.approx(plain_snr(mass, mass * ratio), rel=0.005)


def test_detection_probability_against_random_orientations():
    rng, size = np.random.default_rng(0), 400_000
    cos_theta, cos_iota = rng.uniform(-1, 1, (2, size))
    phi, psi = 2 * rng.uniform(0, 2 * np.pi, (2, size))
    a, b = (1 + cos_theta**2) / 2 * np.cos(phi), cos_theta * np.sin(phi)
    plus, cross = a * np.cos(psi) - b * np.sin(psi), a * np.sin(psi) + b * np.cos(psi)
    omega = np.sort(np.hypot(plus * (1 + cos_iota**2) / 2, cross * cos_iota))
    grid = np.linspace(0, 1.2, 61)
    # The fit's own 0.008, and three standard errors of the draws.
    assert share_above(grid) == pytest.approx(1 - np.searchsorted(omega, grid) / size, abs=0.0104)
    assert share_above(np.array([0.0, 1.0, 5.0])) == pytest.approx([1, 0, 0])


def narrow_chi_eff(points):
    """χ_eff of width 0.05, and the spins given χ_eff as if isotropic."""
    nodes = (np.arange(400) + 0.5) / 200 - 1
    ratios, chis = np.linspace(0.02, 1, 25), np.linspace(0, 0.3, 61)
    first = (1 + ratios[:, None, None]) * chis[:, None] - ratios[:, None, None] * nodes * 0.99
    pairs = aligned_spin_density(first, 0.99) * aligned_spin_density(nodes * 0.99, 0.99)
    prior = (1 + ratios[:, None]) * pairs.mean(-1) * 1.98
    at = np.c_[points.mass_ratio, np.minimum(abs(points.chi_eff), 0.3)]
    spins = aligned_spin_density(points.spin_1z, 0.99) * aligned_spin_density(points.spin_2z, 0.99)
    return stats.norm.pdf(points.chi_eff, 0, 0.05) * spins / interpn((ratios, chis), prior, at)


def normal_spins(points):
    return stats.norm.pdf([points.spin_1z, points.spin_2z], 0.06, 0.13).prod(0)


# The distributions of m1 and q, κ, and the spins' density.
POPULATIONS = {
    "lognormal": (stats.lognorm(0.5, scale=22), stats.beta(2.5, 1.8), 1.2, narrow_chi_eff),
    "power law": (stats.truncpareto(1.6, 12, scale=6), stats.beta(2.1, 1), 2.9, normal_spins),
}


def quadrature(masses, ratios, kappa):
    """VT with astropy's volumes, and a waveform of its own at each mass and ratio."""

    def rule(count, low, high):
        nodes, weights = np.polynomial.legendre.leggauss(count)
        return low + (high - low) * (nodes + 1) / 2, weights * (high - low) / 2

    log_mass, mass_weight = rule(60, *np.log(masses.ppf([1e-7, 1 - 1e-7])))
    mass, redshift = np.exp(log_mass), np.geomspace(1e-3, 1.6, 300)
    volume = 4 * np.pi * Planck15.differential_comoving_volume(redshift).to_value("Gpc3 / sr")
    distance = Planck15.luminosity_distance(redshift).to_value("Gpc")
    nodes = np.geomspace(mass[0], mass[-1] * 2.6, 24)
    total = 0.0
    for ratio, ratio_weight in zip(*rule(12, 0.02, 1), strict=True):
        log_snr = CubicSpline(np.log(nodes), np.log([plain_snr(m, m * ratio) for m in nodes]))
        snr = np.exp(log_snr(np.log(mass[:, None] * (1 + redshift)))) / distance[:, None]
        years = share_above(8 / snr) @ DAYS / 365.25
        by_mass = np.trapezoid(years * volume * (1 + redshift) ** (kappa - 1), redshift)
        total += (
            ratio_weight * ratios.pdf(ratio) * by_mass @ (mass_weight * mass * masses.pdf(mass))
        )
    return total


@pytest.mark.parametrize("name", POPULATIONS)
def test_volume_time_against_quadrature(points, name):
    masses, ratios, kappa, spins = POPULATIONS[name]
    mass_1, _ = component_masses(points.chirp_mass_source, points.mass_ratio)
    terms = (
        points.weight
        * masses.pdf(mass_1)
        * (mass_1 / points.chirp_mass_source)
        * ratios.pdf(points.mass_ratio)
        * (1 + points.redshift) ** kappa
        * spins(points)
    )
    relative_variance = (terms**2).sum() / terms.sum() ** 2
    assert 42**2 * relative_variance < 0.1
    # Independent draws would have this error. Sobol points must do better.
    assert terms.sum() == pytest.approx(
        quadrature(masses, ratios, kappa), rel=np.sqrt(relative_variance)
    )


def test_the_points_span_the_whole_region(points):
    coverage = Coverage.spanned_by(points)
    assert 1 <= coverage.mass_1[0] < 1.1
    assert 900 < coverage.mass_1[1] <= 1000
    assert 0.02 <= coverage.min_mass_ratio < 0.021
    for spin in (points.spin_1z, points.spin_2z):
        assert -0.99 <= spin.min() < -0.97 < 0.97 < spin.max() <= 0.99
    assert np.isfinite(points.weight).all()


@given(st.lists(st.lists(st.integers(0, 9), min_size=4, max_size=4), min_size=1, max_size=5))
def test_draws_have_the_density_that_is_stated(rows):
    shares = np.array([*rows, [0, 1, 0, 2]], float)
    uniform = np.arange(1000) / 1000
    for row in np.flatnonzero(shares.any(1)):
        cell, value, density = _draw(shares, (np.full(1000, row),), np.linspace(0, 2, 5), uniform)
        expected = shares[row] / shares[row].sum()
        assert np.bincount(cell, minlength=4) / 1000 == pytest.approx(expected, abs=0.0011)
        assert density == pytest.approx(2 * expected[cell])
        assert (abs(value - (cell + 0.5) / 2) <= 0.25 + 1e-12).all()


@pytest.mark.parametrize(("cutoff", "expected"), [(100, 30.2), (30, 31.0), (23, 35.8), (20, 48.6)])
def test_detections_of_primordial_black_holes_check_values(points, cutoff, expected):
    channel, binaries = Primordial.with_ranges({}), Binaries.of(points)
    values = dict(zip(PRIORS, (20, 0.6, np.log10(3e-3), cutoff), strict=True))
    factors = channel.masses, channel.spin, channel.growth
    density = np.prod([evaluate(factor(binaries), values, len(points)) for factor in factors], 0)
    density *= spins_given_chi_eff(points.spin_1z, points.spin_2z, points.mass_ratio)
    terms = points.weight * density * binaries.mass_1_source / points.chirp_mass_source
    assert channel.rate(values) * terms.sum() == pytest.approx(expected, rel=0.03)
