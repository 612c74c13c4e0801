import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import quad

from vamana_core.pbh.abundance import RUNAWAY_SHARE, Bound, MassFunctions, fraction_today
from vamana_core.pbh.accretion import evolve_isolated
from vamana_core.pbh.laws import BONDI_HOYLE

MASS, LIMIT = np.array([8.0, 30.0, 100.0]), np.array([0.5, 1e-3, 4e-3])


def test_mass_growth_check_values():
    functions = MassFunctions.lognormal(20.0, 0.6, np.array([30.0, 23.0]), BONDI_HOYLE)
    assert functions.mass_growth == pytest.approx([1.002, 1.016], abs=0.002)
    assert functions.initial_mean_mass == pytest.approx(20 * np.exp(-0.18))


def test_cmb_check_values(real_data):
    cmb = Bound("CMB", "early", *np.loadtxt(real_data / "pbh-bounds" / "CMB.txt").T)
    functions = MassFunctions.lognormal(np.array([20, 16.5]), np.array([0.6, 0.44]), 20.0, None)
    assert [f"{limit:.1e}" for limit in functions.limits(cmb)[0]] == ["2.3e-03", "3.7e-02"]


def test_runaway_sets_in_at_low_cutoffs():
    share = MassFunctions.lognormal(20.0, 0.6, np.array([30.0, 23.0, 15.0]), BONDI_HOYLE)
    assert list(share.runaway_share > RUNAWAY_SHARE) == [False, False, True]


@given(st.floats(1, 100), st.floats(0.05, 1.2), st.floats(-3, 1))
def test_a_power_law_bound_has_a_closed_form(scale, width, slope):
    mass = np.array([1e-9, 1e12])
    bound = Bound("", "early", mass, mass**slope)
    (limit,) = MassFunctions.lognormal(scale, width, 20.0, None).limits(bound)[0]
    assert limit == pytest.approx(scale**slope * np.exp(-((slope * width) ** 2) / 2), rel=1e-6)


@given(st.floats(10, 60), st.floats(0.1, 1.1))
def test_an_early_limit_against_quadrature(scale, width):
    def integrand(mass):
        limit = np.exp(np.interp(np.log(mass), np.log(MASS), np.log(LIMIT)))
        return stats.lognorm.pdf(mass, width, scale=scale) / limit

    (limit,) = MassFunctions.lognormal(scale, width, 20.0, None).limits(
        Bound("", "early", MASS, LIMIT)
    )[0]
    # The curve's ends fall between nodes, which are 0.01σ apart.
    assert limit == pytest.approx(1 / quad(integrand, 8, 100, points=[30, scale])[0], rel=0.002)


def test_late_limits_and_growth_against_following_every_mass():
    scales, widths = np.array([20, 12.6, 25, 16.4]), np.array([0.6, 0.32, 0.75, 0.44])
    cutoffs = np.array([21.07, 13.0, 30.0, 17.33])
    functions = MassFunctions.lognormal(scales, widths, cutoffs, BONDI_HOYLE)
    limits = functions.limits(Bound("", "late", MASS, LIMIT))[0]
    for i, cutoff in enumerate(cutoffs):
        initial = np.geomspace(0.1, 1e5, 20_000)
        final, _ = evolve_isolated(initial, cutoff)
        density = stats.lognorm.pdf(initial, widths[i], scale=scales[i]) * final / initial
        limit = np.exp(np.interp(np.log(final), np.log(MASS), np.log(LIMIT)))
        seen = (MASS[0] <= final) & (final <= MASS[-1])
        assert 1 / limits[i] == pytest.approx(
            np.trapezoid(density * seen / limit, initial), rel=0.005
        )
        assert functions.mass_growth[i] == pytest.approx(np.trapezoid(density, initial), rel=0.005)


def test_what_is_unseen_or_unknown():
    functions = MassFunctions.lognormal(0.01, 0.1, 20.0, None)
    assert functions.limits(Bound("", "early", MASS, LIMIT))[0] == np.inf
    assert np.isnan(functions.limits(Bound("", "late", MASS, LIMIT))[0])
    assert np.isnan([functions.mass_growth, functions.runaway_share]).all()


@given(st.floats(1e-6, 1), st.floats(1, 1e6))
def test_todays_fraction_counts_the_accreted_gas_as_dark_matter(fraction, growth):
    holes, rest = fraction * growth, 1 - fraction
    assert fraction_today(fraction, growth) == pytest.approx(holes / (holes + rest))
    assert fraction_today(np.inf, growth) == 1


def test_a_deep_limit_in_the_far_tail_counts_but_not_for_the_core():
    mass = 20 * np.exp(0.5 * np.array([-9.005, -7.505]))  # midway between nodes
    bound = Bound("", "early", mass, np.array([1e-21, 1e-21]))
    whole, core = MassFunctions.lognormal(20.0, 0.5, 20.0, None).limits(bound)
    share = stats.norm.cdf(-7.505) - stats.norm.cdf(-9.005)
    assert whole == pytest.approx(1e-21 / share, rel=1e-3, abs=0)
    assert core == np.inf
