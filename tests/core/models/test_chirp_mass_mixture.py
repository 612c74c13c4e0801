import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from tests.core import plain
from vamana_core.distributions import (
    power_law_cdf,
    power_law_mean,
    power_law_pdf,
    power_law_quantile,
)
from vamana_core.errors import InputError
from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.points import Points
from vamana_core.sampling.constraint import draw_prior
from vamana_core.summaries.mixture import MixtureDraws

seeds = st.integers(0, 2**32)


def point(spin_1z=0.1):
    return Points(*np.array([[10, 0.7, spin_1z, -0.05, 0.2, 1]]).T)


@pytest.mark.parametrize(
    ("position", "expected"), [(plain.A, 0.654596), (plain.B, 0.338884), (plain.C, 0.0220296)]
)
def test_density_check_values(position, expected):
    assert Components.of(position).density(point()) == pytest.approx(expected, rel=1e-5)
    assert np.exp(plain.log_density(position, point())) == pytest.approx(expected, rel=1e-5)
    assert Components.of(position).density(point(0.995)) == 0


@given(seeds)
def test_each_factor_integrates_to_one(seed):
    model = plain.mixture(1, preset="auto", chirp_mass_relative_std=(0.05, 2))
    one = Components.of(draw_prior(model.kernel(), 1, np.random.default_rng(seed))[0][0, 0])
    for pdf, low, high, peak in [
        (one.chirp_mass_pdf, 0, one.chirp_mass_mean + 9 * one.chirp_mass_std, one.chirp_mass_mean),
        (one.spin_pdf, -0.99, 0.99, one.spin_mean),
        (one.mass_ratio_pdf, 0, 1, one.q_min),
    ]:
        assert quad(pdf, low, high, points=[peak])[0] == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("slope", [-7.0, 0.0, 1.0, 1.0 + 1e-12, 2.0, 10.0])
def test_power_law_functions_agree_with_integrals(slope):
    shape = (slope, 0.2, 1.0)
    assert quad(power_law_pdf, 0.2, 1, shape)[0] == pytest.approx(1, abs=1e-9)
    assert quad(power_law_pdf, 0.2, 0.5, shape)[0] == pytest.approx(power_law_cdf(0.5, *shape))
    mean = quad(lambda x: x * power_law_pdf(x, *shape), 0.2, 1)[0]
    assert power_law_mean(*shape) == pytest.approx(mean)
    assert power_law_quantile(power_law_cdf(0.5, *shape), *shape) == pytest.approx(0.5)


def test_share_outside_coverage_agrees_with_draws():
    coverage = plain.toy_dataset().coverage
    rng, count = np.random.default_rng(1), 400_000
    outside = 0
    for weight, mean, std, _, _, slope, q_min, _ in plain.C:
        chirp_mass = rng.normal(mean, std, count)
        chirp_mass = chirp_mass[chirp_mass > 0]
        mass_ratio = power_law_quantile(rng.random(len(chirp_mass)), slope, q_min, 1.0)
        inside = coverage.contains(Points(chirp_mass, *[mass_ratio] * 5))
        outside += weight * (1 - inside.mean())
    share = 1 - MixtureDraws(Components.of([plain.C])).share(coverage.ranges(), 0)[0]
    assert outside > 0.05
    assert share == pytest.approx(outside, abs=4 * np.sqrt(outside / count))


def test_presets():
    o1o2, gwtc3, auto = (plain.mixture(20, preset=p).prior for p in ("o1o2", "gwtc3", "auto"))
    f = np.sqrt(15 / 20)
    spin, q_min, q_slope = (-0.7, 0.7), (0.1, 0.95), (-7, 2)
    np.testing.assert_allclose(
        [*o1o2.ranges().values()],
        [(7, 40), (0.05, 0.15 * f), spin, (0.05, 0.25 * f), (-7, 1), q_min, (0, 0)],
    )
    np.testing.assert_allclose(
        [*gwtc3.ranges().values()],
        [(5.2, 67), (0.02, 0.15), (-0.5, 0.5), (0.05, 0.5 * f), q_slope, q_min, (-1, 4)],
    )
    np.testing.assert_allclose(
        [*auto.ranges().values()],
        [(0.9 * 7.5, 1.05 * 38), (0.05, 0.15), spin, (0.05, 0.5 * f), q_slope, q_min, (-1, 6)],
    )
    evolutions = [prior.redshift_evolution for prior in (o1o2, gwtc3, auto)]
    assert evolutions == ["none", "per_component", "shared"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"q_slope": (2, 1)}, "q_slope, 2 to 1, is empty"),
        ({"spin_mean": (0, np.nan)}, "spin_mean.*is empty"),
        ({"q_min": (0.1, 1.5)}, "q_min is 0.1 to 1.5"),
        ({"kappa": (0, 3)}, "redshift_evolution"),
    ],
)
def test_bad_ranges_name_the_parameter(override, message):
    with pytest.raises(InputError, match=message):
        plain.mixture(3, **override)
