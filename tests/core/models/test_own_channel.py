import pickle

import numpy as np
import pytest

from vamana_core.errors import InputError
from vamana_core.isotropic_spins import chi_eff_density
from vamana_core.models.channel import Binaries, evaluate
from vamana_core.models.normalisation import check_normalisation
from vamana_core.models.own_channel import OwnClass, own_channel

SOURCE = """
import numpy as np

class Flat:
    priors = {"top": (40, 60)}
    mass_range = (5, 60)

    def masses(self, mass_1_source, mass_ratio, top):
        return (mass_1_source < top) * 2 * mass_ratio / (top - 5)
"""


def channel(old="", new="", more="", **overrides):
    assert old in SOURCE
    return own_channel(OwnClass("flat:Flat", SOURCE.replace(old, new) + more), overrides)


def test_a_class_of_masses_alone_gets_the_standard_spins_and_growth():
    own = pickle.loads(pickle.dumps(channel(kappa=(3, 3))))
    assert list(own.priors) == ["top", "spin_mean", "spin_std", "kappa"]
    assert own.priors["kappa"] == (3, 3)
    assert check_normalisation(own, "flat") < 0.01
    at = Binaries.grid(np.array([4.0, 20, 55, 70]), np.array([0.5]), np.zeros(1), np.zeros(1))
    np.testing.assert_allclose(evaluate(own.masses(at), {"top": 45}, 4), [0, 1 / 40, 0, 0], 1e-6)


def test_each_spin_gets_the_density_of_one():
    own = channel(more="    def aligned_spin(self, aligned_spin): return (1 + aligned_spin) / 1.98")
    at = Binaries(*np.array([[20.0], [0.5], [0.5], [-0.2], [0]]))
    assert "spin_std" not in own.priors
    assert evaluate(own.spin(at), {}, 1) == pytest.approx(1.5 * 0.8 / 1.98**2, rel=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "more", "message"),
    [
        ("2 * mass_ratio", "mass_ratio", "", r"masses integrates to 0\.(5|499)"),
        ("(5, 60)", "(5, 30)", "", "within mass_range, 5 to 30"),
        ("", "", "    def chi_eff(self, chi_eff): return 1 + 0 * chi_eff", "integrates to 1.98"),
        ("", "", "    def growth(self, redshift): return 2 + redshift", "redshift 0 is 2"),
        ("2 * mass_ratio", "np.log(mass_ratio)", "", "masses gave -.* at .*top = "),
        ("2 * mass_ratio", "np.sqrt(0.5 - mass_ratio)", "", "gave nan"),
        ("2 * mass_ratio", "np.sqr(mass_ratio)", "", "AttributeError at line 9"),
        ("2 * mass_ratio", "mass_ratio.__imul__(2)", "", "read-only"),
        ("mass_ratio, top", "mass_ratio, tip", "", "takes 'tip'.*Did you mean 'top'"),
        ("mass_ratio, top", "mass_ratio, top, redshift", "", "takes 'redshift'"),
        ('{"top"', '{"idle": (0, 1), "top"', "", "no method takes 'idle'"),
        ('{"top"', '{"rate": (0, 1), "top"', "", "'rate' cannot be a parameter"),
        ("mass_ratio, top", "mass_ratio, top, kappa", "", "'kappa', which the standard"),
        ("(40, 60)", "(40, np.inf)", "", "the prior of top"),
        ("mass_range", "mass_limits", "", "mass_range is None"),
        ("def masses", "def density", "", "needs a method masses"),
        ("class Flat", "class Flatt", "", "Did you mean 'Flatt'"),
        ("import numpy as np", "raise SystemExit(3)", "", "its module raised SystemExit at line 2"),
    ],
)
def test_mistakes_are_named(old, new, more, message):
    with pytest.raises(InputError, match=message):
        check_normalisation(channel(old, new, more), "flat")


@pytest.mark.parametrize("ratio", [0.05, 0.4, 1.0])
def test_the_isotropic_density_of_chi_eff_agrees_with_draws(ratio):
    rng, count = np.random.default_rng(0), 400_000
    first, second = 0.99 * rng.random((2, count)) * rng.uniform(-1, 1, (2, count))
    grid = np.linspace(-0.99, 0.99, 4001)
    below = np.cumsum(chi_eff_density(grid, np.full_like(grid, ratio))) * (grid[1] - grid[0])
    drawn = np.sort((first + ratio * second) / (1 + ratio))
    assert below[-1] == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(
        below, np.searchsorted(drawn, grid) / count, atol=2 / count**0.5 + 1e-3
    )
