"""From the density of an injection set's draws to weighted points in θ."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from vamana_core.cosmology import Cosmology, named_cosmology
from vamana_core.errors import InputError
from vamana_core.points import Array, Points, chirp_mass
from vamana_core.sampling_prior import aligned_spin_density
from vamana_workflow.readers import columns

__all__ = [
    "Exposure",
    "Spin",
    "compare_with_lvk",
    "positive_number",
    "weigh_draws",
]

_YEAR = 365.25 * 86400
# The largest magnitude that every LVK black-hole set draws.
_MAX_SPIN = 0.998
# Draws that reach _MAX_SPIN leave a gap below it of about 4/n in O4, and 1/n in O3.
_LARGEST_GAP = 100.0
_NARROW_SPINS = 0.9
_DISTANCE_TOLERANCE = 0.01


def compare_with_lvk(cosmology: Cosmology) -> None:
    """Warn where a study's distances are not those at which the LVK's injections were placed."""
    z = np.array(0.5)
    lvk = named_cosmology("Planck15_LAL")
    excess = float(cosmology.luminosity_distance(z) / lvk.luminosity_distance(z) - 1)
    if abs(excess) > _DISTANCE_TOLERANCE:
        warnings.warn(
            f"distances in {cosmology.name} differ by {excess:.1%} from those of the LVK's "
            f'injections, and rates will by {-3 * excess:.0%}. Set cosmology = "{lvk.name}".',
            stacklevel=2,
        )


def positive_number(holder: Any, name: str, meaning: str) -> float:
    """The one number that an HDF5 group or its attributes hold under a name."""
    remedy = f"Set it to {meaning}, as a number."
    if name not in holder:
        raise InputError(f"{name} is missing. {remedy}")
    if np.size(holder[name]) != 1:
        raise InputError(f"{name} is not one number. {remedy}")
    value = np.ravel(holder[name])
    if value.dtype.kind not in "fiu" or not 0 < value[0] < np.inf:
        raise InputError(f"{name} is {value[0]}. {remedy}")
    return float(value[0])


@dataclass(frozen=True)
class Exposure:
    """How many injections were drawn, found or not, and over how many years."""

    n_drawn: float
    years: float

    @classmethod
    def read(cls, holder: Any, count: str, time: str, *, in_seconds: bool = False) -> "Exposure":
        """From the two named entries of an HDF5 group or of its attributes."""
        n_drawn = positive_number(holder, count, "the count of injections drawn, found or not")
        unit, per_year = ("seconds", _YEAR) if in_seconds else ("years", 1.0)
        return cls(
            n_drawn, positive_number(holder, time, f"the observing time in {unit}") / per_year
        )

    def weight(self, redshift: Array, density: Array, cosmology: Cosmology) -> Array:
        """v(z)·T/(N·p_draw), for a density per unit θ."""
        if self.n_drawn < len(density):
            raise InputError(
                f"its count of draws is {self.n_drawn:g}, below its {len(density)} found "
                "injections. Set it to the count drawn, found or not."
            )
        return cosmology.merger_volume(redshift) * self.years / (density * self.n_drawn)


@dataclass(frozen=True, eq=False)
class Spin:
    """One body's aligned spin, and the factor that makes a draw density one per unit of it.

    Where spins precess, the population is given the in-plane spins of the posteriors' prior:
    isotropic, and uniform in magnitude below a_max. That prior is 1/(2 a_max) per unit
    (a, cos θ) and f(s_z) per unit s_z, so their ratio converts any density of draws. The factor is
    infinite where a > a_max, since the population has nothing there.
    """

    aligned: Array
    factor: Array | float = 1.0

    @classmethod
    def tilted(cls, magnitude: Array, cos_tilt: Array, jacobian: Array | float = 1.0) -> "Spin":
        """Where the density times ``jacobian`` is per unit (a, cos θ)."""
        aligned, ceiling = magnitude * cos_tilt, _ceiling(magnitude)
        factor = jacobian * 2 * ceiling * aligned_spin_density(aligned, ceiling)
        return cls(aligned, np.where(magnitude < ceiling, factor, np.inf))

    @classmethod
    def cartesian(cls, x: Array, y: Array, z: Array) -> "Spin":
        """Where the density is per unit (s_x, s_y, s_z)."""
        magnitude = np.sqrt(x**2 + y**2 + z**2)
        return cls.tilted(magnitude, z / magnitude, 2 * np.pi * magnitude**2)

    @classmethod
    def polar(cls, magnitude: Array, polar_angle: Array) -> "Spin":
        """Where the density is per unit (a, θ, φ)."""
        return cls.tilted(magnitude, np.cos(polar_angle), 2 * np.pi / np.sin(polar_angle))


def _ceiling(magnitude: Array) -> float:
    """a_max, which must not exceed the draws' own: what lay between would go uncounted."""
    largest = float(magnitude.max())
    if (_MAX_SPIN - largest) * len(magnitude) < _LARGEST_GAP:
        return _MAX_SPIN
    if largest < _NARROW_SPINS:
        warnings.warn(
            f"the injections' spins stop at {largest:.2f}, so larger ones will seem undetectable. "
            "Use a set drawn for black holes.",
            stacklevel=2,
        )
    return largest


def weigh_draws(
    masses: tuple[Array, Array],
    spins: tuple[Spin, Spin],
    redshift: Array,
    density: Array,
    exposure: Exposure,
    cosmology: Cosmology,
    *,
    mixture_weight: Array | float = 1.0,
) -> Points:
    """Found injections as points, from their density per unit (source m1, m2, z, spins as given).

    The mixture weight multiplies. The first mass must be the heavier.
    """
    mass_1, mass_2 = masses
    chirp, ratio = chirp_mass(mass_1, mass_2), mass_2 / mass_1
    columns.MASS_RATIO.check("the found injections' mass ratio", ratio)
    density = density * mass_1**2 / chirp * spins[0].factor * spins[1].factor
    weight = mixture_weight * exposure.weight(redshift, density, cosmology)
    columns.NON_NEGATIVE.check("the weight that follows from the draw density", weight)
    return Points(chirp, ratio, spins[0].aligned, spins[1].aligned, redshift, weight)
