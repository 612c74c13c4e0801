"""Accretion and the merger rate, against check values computed by a separate program."""

import math

import numpy as np
import pytest
from astropy.cosmology import Planck15
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad, solve_ivp

from tests.core.pbh import plain_pbh as plain
from vamana_core.pbh.accretion import evolve, evolve_isolated, spin_after, trace_back
from vamana_core.pbh.laws import BONDI_HOYLE, effective_speed, sound_speed
from vamana_core.pbh.mergers import Suppression, mass_function, rate_growth
from vamana_core.pbh.simulation import simulate

VALUES = {"mass_scale": 20.0, "mass_width": 0.6, "log10_fraction": math.log10(3e-3)}


def test_speeds_and_accretion_rates():
    assert (sound_speed(20), effective_speed(20)) == pytest.approx((0.3290, 1.3458), rel=1e-3)
    ratios = BONDI_HOYLE.eddington_ratio(np.array([60, 300]), 20)
    assert ratios == pytest.approx([1.012, 9.508], rel=5e-3)


@pytest.mark.parametrize(
    ("initial", "cutoff", "masses", "spins", "tolerance"),
    [
        ((40, 20), 20, (44.46, 23.19), (0.083, 0.233), 2e-3),
        ((15, 10), 10, (30.08, 22.79), (0.939, 0.983), 5e-3),
        ((30, 30), 30, (30.26, 30.26), (0, 0), 1e-3),
    ],
)
def test_evolved_binaries(initial, cutoff, masses, spins, tolerance):
    final = evolve(*initial, cutoff)
    assert (final.mass_1, final.mass_2) == pytest.approx(masses, rel=tolerance)
    assert (final.spin_1, final.spin_2) == pytest.approx(spins, abs=0.003)


def test_inverse_and_its_jacobian():
    steps = 0.005 * np.sqrt(40) * np.array([0, 1, -1])
    initial = trace_back((np.sqrt(60) + steps) ** 2, (np.sqrt(40) + steps) ** 2, 20)
    one, two = initial.mass_1[0], initial.mass_2[0]
    slope = np.diff(np.sqrt(initial.mass_1[1:])) / np.diff(steps[1:])
    jacobian = np.sqrt(one * two / 2400) * slope.item()
    assert (one, two, jacobian) == pytest.approx((46.03, 28.77, 0.2946), rel=5e-3)


def test_a_heavy_unequal_binary_has_no_origin():
    assert np.isnan(trace_back(900.0, 30.0, 15).mass_2)


@pytest.mark.parametrize(
    ("cutoff", "mass"), [(10, 11.3), (15, 19.9), (20, 29.9), (25, 40.5), (30, 51.8)]
)
def test_mass_where_spin_starts(cutoff, mass):
    masses = mass * np.array([0.99, 1.01])
    below, above = trace_back(masses, masses, cutoff).spin_1
    assert below < 1e-12 < above


def test_spin_up_solves_the_disc_equation():
    assert plain.spin_slope(np.array([0, 0.5])) == pytest.approx([3.6742, 2.1626], abs=1e-4)
    assert spin_after(np.log(1.5)) == pytest.approx(0.84399, abs=1e-4)
    growths = np.linspace(0, 0.75, 9)
    solved = solve_ivp(lambda _, y: plain.spin_slope(y), (0, 0.75), [0], t_eval=growths, rtol=1e-9)
    assert spin_after(growths) == pytest.approx(solved.y[0], abs=1e-5)
    assert spin_after(5.0) == 0.998


@pytest.mark.parametrize(("cutoff", "heaviest"), [(10, 15), (17, 36), (25, 80), (100, 900)])
def test_evolution_matches_the_equations_for_each_mass(cutoff, heaviest):
    rng = np.random.default_rng(1)
    mass_1 = np.geomspace(1, heaviest, 30)
    mass_2 = mass_1 * rng.uniform(0.05, 1, 30)
    fast, slow = evolve(mass_1, mass_2, cutoff), np.array(plain.evolve(mass_1, mass_2, cutoff))
    assert np.array([fast.mass_1, fast.mass_2]) == pytest.approx(slow[:2], rel=3e-3)
    assert np.array([fast.spin_1, fast.spin_2]) == pytest.approx(slow[2:], abs=0.004)


@given(st.floats(1, 300), st.floats(0.3, 1), st.floats(9.5, 100))
def test_tracing_back_inverts_evolution(mass_1, ratio, cutoff):
    initial = trace_back(mass_1, mass_1 * ratio, cutoff)
    if initial.mass_2 > 0.1:
        final = evolve(initial.mass_1, initial.mass_2, cutoff)
        assert initial.mass_2 / initial.mass_1 <= ratio * (1 + 1e-12)
        assert final.mass_1 == pytest.approx(mass_1, rel=5e-3)
        assert final.spin_1 == pytest.approx(initial.spin_1, abs=1e-3)
        assert final.spin_2 >= final.spin_1


def test_isolated_holes_spin_from_23_solar_masses():
    def slope(log_scale, log_mass):
        hubble = 67.74 / 977_792.2 * np.sqrt(0.3075 * np.exp(3 * log_scale) + 0.6925)
        return -BONDI_HOYLE.eddington_ratio(np.exp(log_mass), np.expm1(log_scale)) / (438 * hubble)

    initial = np.array([5.0, 16, 18, 25])
    solved = solve_ivp(slope, np.log([600, 11]), np.log(initial), rtol=1e-7)
    mass, spin = evolve_isolated(initial, 10)
    assert mass == pytest.approx(np.exp(solved.y[:, -1]), rel=3e-3)
    assert ((spin > 1e-12) == (mass > 23)).all()


def test_suppression():
    assert Suppression.of(VALUES).at(np.array([40, 100])) == pytest.approx([0.3764, 0.08635], 1e-3)


def test_mass_function_is_a_share_of_the_mass():
    assert quad(mass_function, 0, 2000, (20, 0.6), points=[20])[0] == pytest.approx(1)
    number = quad(lambda m: mass_function(m, 20, 0.6) / m, 0, 2000, points=[20])[0]
    assert 1 / number == pytest.approx(20 * math.exp(-0.18))


def test_growth_follows_the_age_of_the_universe():
    assert rate_growth(1) == pytest.approx(2.196, rel=2e-3)
    redshift = np.array([0, 0.3, 2.3])
    ages = Planck15.age(redshift).value
    assert rate_growth(redshift) == pytest.approx((ages / ages[0]) ** (-34 / 37), rel=2e-3)


def mergers(cutoff, size=100_000):
    return simulate(VALUES | {"cutoff_redshift": cutoff}, size, np.random.default_rng(0))


@pytest.mark.parametrize(("cutoff", "rate"), [(100, 26.14), (30, 26.24), (23, 26.71), (20, 27.75)])
def test_rate_today(cutoff, rate):
    assert mergers(cutoff, 10).rate == pytest.approx(rate, rel=0.01)


@pytest.mark.parametrize(("cutoff", "low", "high"), [(30, 0, 0.002), (20, 0.09, 0.13)])
def test_share_of_mergers_that_grow(cutoff, low, high):
    drawn = mergers(cutoff, 20_000)
    masses = drawn.mass_1_source, drawn.mass_1_source * drawn.mass_ratio
    initial = trace_back(*masses, cutoff)
    assert low <= np.mean(sum(masses) > 1.1 * (initial.mass_1 + initial.mass_2)) < high


def test_mass_ratios_peak_near_a_half():
    """The top is so flat that the fullest bin is a matter of chance, so a cubic is fitted."""
    counts, edges = np.histogram(mergers(23, 400_000).mass_ratio, 40, (0.3, 0.7))
    centres = (edges[1:] + edges[:-1]) / 2
    smooth = np.polynomial.Polynomial.fit(centres, counts, 3)(centres)
    assert centres[smooth.argmax()] == pytest.approx(0.48, abs=0.05)
