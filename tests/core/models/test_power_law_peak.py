import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core import plain
from vamana_core.errors import InputError
from vamana_core.models.channel import Binaries, evaluate
from vamana_core.models.normalisation import check_normalisation
from vamana_core.models.power_law_peak import PowerLawPeak

MODEL = PowerLawPeak.with_ranges({})
PUBLISHED = dict(zip(MODEL.priors, (3.4, 1.1, 5.08, 86.9, 0.039, 33.7, 3.56, 4.83), strict=False))


def binaries(count=3000):
    rng = np.random.default_rng(0)
    mass_1, spins = np.exp(rng.uniform(np.log(1.5), np.log(120), count)), np.zeros(count)
    return Binaries(mass_1, 1 - 0.97 * rng.random(count) ** 2, spins, spins, spins)


def masses(values, at):
    return evaluate(MODEL.masses(at), values, len(at))


def drawn(seed):
    rng = np.random.default_rng(seed)
    return {name: rng.uniform(*ends) for name, ends in MODEL.priors.items()}


def assert_close(found, expected, at, values, rtol):
    """Within the taper's foot the density is below 1e-4 of its neighbours', and errors grow."""
    clear = at.mass_2_source > values["min_mass"] + 0.1 * values["taper_width"] + 1e-3
    np.testing.assert_allclose(found[clear], expected[clear], rtol=rtol, atol=1e-30)
    np.testing.assert_allclose(found[~clear], expected[~clear], rtol=0.05, atol=1e-9)


@given(seed=st.integers(0, 2**32))
def test_the_density_agrees_with_a_plain_one(seed):
    values, at = drawn(seed), binaries(300)
    expected = plain.power_law_peak(at.mass_1_source, at.mass_ratio, **values)
    assert_close(masses(values, at), expected, at, values, 1e-3)


@pytest.mark.parametrize(
    "special",
    [
        {"alpha": 1.0, "beta": -1.0},
        {"alpha": 1 + 1e-9, "beta": -1 + 1e-6},
        {"taper_width": 0.0},
        {"peak_share": 0.0},
        {"peak_share": 1.0},
        {"min_mass": 10.0, "taper_width": 30.0, "max_mass": 30.0},
    ],
)
def test_values_at_which_a_formula_degenerates(special):
    values, at = PUBLISHED | special, binaries(300)
    expected = plain.power_law_peak(at.mass_1_source, at.mass_ratio, **values)
    assert_close(masses(values, at), expected, at, values, 1e-3)


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:gwpopulation")
@pytest.mark.parametrize("values", [PUBLISHED, drawn(1), drawn(2)])
def test_the_density_equals_gwpopulations(values):
    """Its normalising grids are made finer than by default, where they are off by a per cent."""
    from gwpopulation.models.mass import SinglePeakSmoothedMassDistribution

    at = binaries()
    at = Binaries(
        *(column[(at.mass_1_source > 2) & (at.mass_1_source < 100)] for column in vars(at).values())
    )
    names = "alpha", "beta", "mmin", "mmax", "lam", "mpp", "sigpp", "delta_m"
    expected = SinglePeakSmoothedMassDistribution(normalization_shape=(4000, 1500))(
        {"mass_1": at.mass_1_source, "mass_ratio": at.mass_ratio},
        **dict(zip(names, values.values(), strict=False)),
    )
    clear = at.mass_2_source > values["min_mass"] + 0.25 * values["taper_width"]
    np.testing.assert_allclose(masses(values, at)[clear], expected[clear], rtol=3e-3, atol=1e-30)


def test_every_factor_integrates_to_one():
    assert check_normalisation(MODEL, "power_law_peak") < 0.01


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"alfa": (0, 1)}, "Did you mean 'alpha'"),
        ({"peak_share": (0, 2)}, "within 0 to 1"),
        ({"max_mass": (8, 100)}, "leaves no power law"),
        ({"peak_mean": (3, 3), "peak_std": (1, 1)}, "leaves no peak"),
    ],
)
def test_bad_ranges_are_named(overrides, message):
    with pytest.raises(InputError, match=message):
        PowerLawPeak.with_ranges(overrides)
