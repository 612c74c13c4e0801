"""Models with named parameters, at known values."""

from functools import cache

from vamana_core.models.own_channel import OwnClass, own_channel
from vamana_core.models.parametric import Parametric
from vamana_core.models.power_law_peak import PowerLawPeak
from vamana_core.pbh.channel import Primordial
from vamana_core.populations import FixedModel
from vamana_core.reference import Reference

SOURCE = '''
import numpy as np
from scipy.special import ndtr


def cut_normal(x, mean, std):
    area = ndtr((0.99 - mean) / std) - ndtr((-0.99 - mean) / std)
    return np.exp(-0.5 * ((x - mean) / std) ** 2) / (np.sqrt(2 * np.pi) * std * area)


class Tilted:
    """Sharp edges. Spin rises with mass and redshift, and light binaries peak sooner."""

    mass_range = (6, 50)
    priors = {"slope": (1.5, 4), "tilt": (0, 0.3), "rise": (0, 5)}

    def masses(self, mass_1_source, mass_ratio, slope):
        primary = (slope - 1) * mass_1_source**-slope / (6 ** (1 - slope) - 50 ** (1 - slope))
        lowest = 6 / mass_1_source
        return primary * np.where(mass_ratio > lowest, 2 * mass_ratio / (1 - lowest**2), 0)

    def chi_eff(self, chi_eff, mass_1_source, mass_ratio, redshift, tilt):
        mean = tilt * (np.log(mass_1_source / 12) + np.tanh(redshift)) - 0.2 * (mass_ratio - 0.8)
        return cut_normal(chi_eff, mean, 0.12)

    def growth(self, redshift, mass_1_source, rise):
        turn = 1 + mass_1_source / 30
        return (1 + redshift) ** rise * (1 + turn**-5) / (1 + ((1 + redshift) / turn) ** 5)


class Counted(Tilted):
    priors = Tilted.priors | {"amount": (1, 1000)}

    def rate(self, amount):
        return amount


class Bump:
    """Each aligned spin depends on the mass."""

    mass_range = (10, 60)
    priors = {"centre": (25, 40), "height": (1, 100)}

    def masses(self, mass_1_source, mass_ratio, centre):
        primary = np.exp(-0.5 * ((mass_1_source - centre) / 3) ** 2) / (3 * np.sqrt(2 * np.pi))
        return primary * 4 * mass_ratio**3

    def aligned_spin(self, aligned_spin, mass_1_source):
        return cut_normal(aligned_spin, (mass_1_source - 35) / 50, 0.2)

    def rate(self, height):
        return height
'''
PEAK_VALUES = {
    "alpha": 3.4,
    "beta": 1.1,
    "min_mass": 5.1,
    "max_mass": 87.0,
    "peak_share": 0.04,
    "peak_mean": 34.0,
    "peak_std": 3.6,
    "taper_width": 4.8,
    "spin_mean": 0.05,
    "spin_std": 0.15,
    "kappa": 2.9,
}
TILTED_VALUES = {"slope": 2.3, "tilt": 0.2, "rise": 3.0}
PBH_VALUES = {"mass_scale": 14, "mass_width": 0.5, "log10_fraction": -2.6, "cutoff_redshift": 20}
REFERENCE = Reference(5.0, 50.0, 2.0, -1.0, 0.0, 0.2, 0.0)
NAMES = ("peak", "tilted", "both", "pbh")


def pinned(values):
    return {name: (value, value) for name, value in values.items()}


def own(name, values):
    return own_channel(OwnClass(f"mine:{name}", SOURCE), pinned(values))


@cache
def fixed(name):
    channels = {
        "peak": lambda: [PowerLawPeak.with_ranges(pinned(PEAK_VALUES))],
        "pbh": lambda: [Primordial.with_ranges(pinned(PBH_VALUES))],
        "tilted": lambda: [own("Tilted", TILTED_VALUES)],
        "both": lambda: [
            own("Counted", TILTED_VALUES | {"amount": 15}),
            own("Bump", {"centre": 32, "height": 5, "kappa": -1}),
        ],
    }[name]()
    named = tuple(zip(("first", "second"), channels, strict=False))
    return FixedModel(Parametric(name, named, REFERENCE))
