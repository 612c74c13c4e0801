"""The fast PBH density, against a plain reference, its integral and forward simulations."""

import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import chi2

from tests.core.pbh import plain_pbh as plain
from vamana_core.cosmology import named_cosmology
from vamana_core.detection.noise import lal_noise_curve
from vamana_core.detection.semi_analytic import SemiAnalytic
from vamana_core.errors import InputError
from vamana_core.models.channel import Binaries, evaluate
from vamana_core.models.normalisation import check_normalisation
from vamana_core.models.own_channel import OwnClass
from vamana_core.models.power_law_peak import PowerLawPeak
from vamana_core.models.tabulation import centres, mass_cells
from vamana_core.pbh.accretion import trace_back
from vamana_core.pbh.channel import LIMITS, Primordial, WithFreeRate
from vamana_core.pbh.laws import BONDI_HOYLE, own_law
from vamana_core.pbh.mergers import PRIORS, rate_density
from vamana_core.pbh.simulation import simulate

CHANNEL = Primordial.with_ranges({})
ZERO = np.zeros(1)


def values_of(*numbers):
    return dict(zip(PRIORS, numbers, strict=True))


def at(mass_1, ratio, chi_eff=0.0):
    mass_1, ratio, chi_eff = np.broadcast_arrays(*np.atleast_1d(mass_1, ratio, chi_eff))
    return Binaries(mass_1, ratio, chi_eff, chi_eff, 0 * mass_1)


def density(factor, binaries, values):
    return evaluate(factor(binaries), values, len(binaries))


@pytest.mark.parametrize(("cutoff", "rate"), [(100, 26.14), (30, 26.24), (23, 26.71), (20, 27.75)])
def test_rate_today(cutoff, rate):
    values = values_of(20, 0.6, math.log10(3e-3), cutoff)
    assert CHANNEL.rate(values) == pytest.approx(rate, rel=1e-3)


@pytest.mark.parametrize(
    ("numbers", "heaviest"),
    [((21, 0.62, -2.5, 23), 70), ((16, 0.44, -2.6, 17), 38), ((9, 0.3, -4, 10.3), 15)],
)
def test_masses_match_the_plain_jacobian(numbers, heaviest):
    values, rng = values_of(*numbers), np.random.default_rng(2)
    initial = np.geomspace(4, heaviest, 40)
    mass_1, mass_2, *_, expected = plain.final_density(
        values, initial, initial * rng.uniform(0.3, 0.98, 40)
    )
    found = density(CHANNEL.masses, at(mass_1, mass_2 / mass_1), values) * CHANNEL.rate(values)
    errors = abs(found / expected - 1)
    # Where the law jumps so does the Jacobian, which the table smooths over about 5% in mass.
    assert np.median(errors) < 1e-3
    assert np.quantile(errors, 0.9) < 0.01
    assert errors.max() < 0.1


@pytest.mark.slow
def test_fraction_that_gives_44_detections():
    curves = (f"aLIGO{stage}HighSensitivityP1200087" for stage in ("Early", "Mid"))
    epochs = tuple(zip((166.6, 183.3), map(lal_noise_curve, curves), strict=True))
    selection = SemiAnalytic(epochs, named_cosmology("Planck15"))

    def excess(log10_fraction, cutoff):
        values = values_of(20, 0.6, log10_fraction, cutoff)
        drawn = simulate(values, 200_000, np.random.default_rng(0))
        years = selection.detected_years(drawn.mass_1_source, drawn.mass_ratio, drawn.redshift)
        return math.log(drawn.per_year * years.mean() / 44)

    found = [10 ** brentq(excess, -2.8, -2.2, (cutoff,), xtol=0.003) for cutoff in (30, 23, 20)]
    assert found == pytest.approx([4.1e-3, 3.6e-3, 2.7e-3], rel=0.05)


def test_smoothed_chi_eff_check_value():
    assert plain.chi_eff_density(0.55, 0.4, 0.2, 0.05) == pytest.approx(0.1693, rel=1e-3)


@pytest.mark.parametrize("width", [0.01, 0.05, 0.3])
@pytest.mark.parametrize("mass_1", [8.0, 36.0, 60.0, 150.0])
def test_chi_eff_matches_the_plain_convolution(width, mass_1):
    ratio, spins = 0.7, centres(-0.99, 0.99, 1980)
    origin = trace_back(mass_1, mass_1 * ratio, 20)
    reaches = origin.spin_1 / (1 + ratio), origin.spin_2 * ratio / (1 + ratio)
    expected = plain.chi_eff_density(spins, *reaches, width)
    expected /= expected.mean() * 1.98
    channel = Primordial.with_ranges({}, chi_eff_width=width)
    found = density(channel.spin, at(mass_1, ratio, spins), values_of(20, 0.6, -3, 20))
    assert found.mean() * 1.98 == pytest.approx(1, abs=1e-3)
    # The tabulated spins are good to 0.003, and the density's slope is at most its peak over h.
    assert found == pytest.approx(expected, abs=expected.max() * 0.001 / width)


def test_far_tail_of_chi_eff_does_not_underflow():
    spins, logarithm = np.array([0, 0.2, 0.4, 0.9]), np.zeros(4, np.float32)
    CHANNEL.spin(at(8.0, 0.7, spins))(values_of(20, 0.6, -3, 25), logarithm)
    expected = -((spins / 0.05) ** 2) / 2 - math.log(0.05 * math.sqrt(2 * math.pi))
    assert logarithm * math.log(2) == pytest.approx(expected, rel=3e-3)


@pytest.mark.parametrize(
    "channel",
    [
        CHANNEL,
        Primordial.with_ranges({}, chi_eff_width=None),
        Primordial.with_ranges(LIMITS, chi_eff_width=0.5),
        WithFreeRate.of(PowerLawPeak.with_ranges({})),
    ],
    ids=["default", "no spins", "widest", "astrophysical"],
)
@pytest.mark.slow
def test_factors_are_normalised(channel):
    assert check_normalisation(channel, "pbh") < 0.01


@given(st.fixed_dictionaries({name: st.floats(*ends) for name, ends in LIMITS.items()}))
def test_density_is_finite_within_the_limits(values):
    binaries = Binaries.grid(np.geomspace(0.5, 2e3, 40), centres(0, 1, 30), ZERO, np.r_[0, 0.99])
    logarithm = np.zeros(len(binaries), np.float32)
    for factor in (CHANNEL.masses, CHANNEL.spin):
        factor(binaries)(values, logarithm)
    assert np.isfinite(logarithm).all()
    assert 0 <= CHANNEL.rate(values) < np.inf
    beyond = (binaries.mass_1_source > 1000) | (binaries.mass_ratio < 0.02)
    assert (logarithm[beyond] < -1e5).all()


@pytest.mark.parametrize("numbers", [(21, 0.62, -2.5, 23), (16, 0.44, -2.6, 14), (8, 1, -4, 10)])
def test_forward_simulations_follow_the_density(numbers):
    values, rng, size = values_of(*numbers), np.random.default_rng(3), 50_000
    drawn = simulate(values, size, rng)
    assert drawn.rate == pytest.approx(CHANNEL.rate(values), rel=5e-3)

    mass_1, ratio, area = mass_cells(CHANNEL.mass_range, (120, 100))
    masses = density(CHANNEL.masses, Binaries.grid(mass_1, ratio, ZERO, ZERO), values)
    binaries = Binaries.grid(mass_1, ratio, ZERO, centres(-0.99, 0.99, 77))
    spins = density(CHANNEL.spin, binaries, values).reshape(120, 100, 77) * 1.98 / 77
    cells = (masses.reshape(120, 100) * area)[..., None] * spins
    expected = size * cells.reshape(12, 10, 5, 20, 7, 11).sum((1, 3, 5))
    chi_eff = drawn.chi_eff + 0.05 * rng.standard_normal(size)
    counts, _ = np.histogramdd(
        (np.log10(drawn.mass_1_source), drawn.mass_ratio, chi_eff),
        (12, 5, 7),
        ((0, 3), (0, 1), (-0.99, 0.99)),
    )
    full = expected > 10
    assert counts[~full].sum() < 2 * expected[~full].sum() + 10
    assert chi2.sf(((counts - expected)[full] ** 2 / expected[full]).sum(), full.sum()) > 1e-3


def test_a_law_without_accretion_leaves_the_masses_as_they_formed():
    source = "class Dry:\n    def eddington_ratio(self, mass, redshift):\n        return 0"
    channel = Primordial.with_ranges({}, law=own_law(OwnClass("laws:Dry", source)))
    channel, values = pickle.loads(pickle.dumps(channel)), values_of(20, 0.6, -2.5, 10)
    masses = np.array([5.0, 30, 90]), np.array([4.0, 12, 60])
    found = density(channel.masses, at(masses[0], masses[1] / masses[0]), values)
    expected = rate_density(values, masses, masses) * masses[0]
    assert found * channel.rate(values) == pytest.approx(expected, rel=1e-3)


def test_a_law_that_diverges_still_gives_a_density():
    @dataclass(frozen=True)
    class Bondi:
        def eddington_ratio(self, mass, redshift):
            return BONDI_HOYLE.eddington_ratio(60, redshift) * mass / 30

    channel, values = Primordial.with_ranges({}, law=Bondi()), values_of(20, 0.6, -2.5, 20)
    forwards = simulate(values, 10, np.random.default_rng(0), Bondi())
    assert forwards.rate == pytest.approx(channel.rate(values), rel=0.01)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "needs a method eddington_ratio"),
        ("def eddington_ratio(self, mass, redshift): return 1 - mass", "not negative"),
        ("def eddington_ratio(self, mass, redshift): return mass / 0", "gave inf"),
        ("def eddington_ratio(self, mass): return mass", "raised TypeError"),
    ],
)
def test_a_faulty_law_is_refused(body, message):
    with pytest.raises(InputError, match=message):
        own_law(OwnClass("laws:Law", f"class Law:\n    {body}"))
