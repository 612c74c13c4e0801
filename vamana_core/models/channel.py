"""A formation channel: a population with named parameters, given as three factors.

p(m1, q, spins, z) = masses(m1, q) · spin(x | m1, q, z) · growth(z | m1, q)

``masses`` is per unit source-frame m1 and q, and integrates to one. ``spin`` integrates to one over
x within ±0.99: either each aligned spin on its own, or χ_eff. ``growth`` is R(z)/R(0).
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from vamana_core.compiled import entry_point, vectorised
from vamana_core.fast_math import LOG2_E
from vamana_core.models.normal import spin_area
from vamana_core.models.ranges import Range
from vamana_core.points import (
    MAX_SPIN,
    Array,
    Points,
    chirp_mass,
    component_masses,
    spin_mean_and_scatter,
)

__all__ = [
    "GROWTH_PRIORS",
    "SPIN_PRIORS",
    "STANDARD_LIMITS",
    "Binaries",
    "Channel",
    "Factor",
    "SpinVariable",
    "Values",
    "evaluate",
]

Values = Mapping[str, float]
"""A model's parameters by name."""

Factor = Callable[[Values, Array], None]
"""Adds log2 of a factor at fixed binaries to a float32 array. Zero adds `LOG2_ZERO`.

It keeps no scratch arrays, since threads share it.
"""

SpinVariable = Literal["aligned_spin", "chi_eff"]

SPIN_PRIORS = {"spin_mean": (-0.7, 0.7), "spin_std": (0.05, 0.5)}
GROWTH_PRIORS = {"kappa": (-1.0, 6.0)}
STANDARD_LIMITS = {
    "spin_mean": (-MAX_SPIN, MAX_SPIN),
    "spin_std": (0.005, 10.0),
    "kappa": (-30.0, 30.0),
}


@dataclass(frozen=True, eq=False)
class Binaries:
    """Where a factor is evaluated: flat float64 arrays of one length, with masses in M☉."""

    mass_1_source: Array
    mass_ratio: Array
    spin_1z: Array
    spin_2z: Array
    redshift: Array

    @classmethod
    def of(cls, points: Points) -> "Binaries":
        """The same binaries, without their weights."""
        mass_1, _ = component_masses(points.chirp_mass_source, points.mass_ratio)
        return cls(mass_1, points.mass_ratio, points.spin_1z, points.spin_2z, points.redshift)

    @classmethod
    def grid(cls, mass_1: Array, mass_ratio: Array, redshift: Array, spin: Array) -> "Binaries":
        """Every combination, in this order of axes. Both spins, and so χ_eff, equal ``spin``."""
        axes = np.meshgrid(mass_1, mass_ratio, redshift, spin, indexing="ij")
        mass_1, mass_ratio, redshift, spin = (np.ravel(axis).astype(float) for axis in axes)
        return cls(mass_1, mass_ratio, spin, spin, redshift)

    def __len__(self) -> int:
        return len(self.mass_ratio)

    @cached_property
    def mass_2_source(self) -> Array:
        return self.mass_1_source * self.mass_ratio

    @cached_property
    def chirp_mass_source(self) -> Array:
        return chirp_mass(self.mass_1_source, self.mass_2_source)

    @cached_property
    def chi_eff(self) -> Array:
        return (self.spin_1z + self.mass_ratio * self.spin_2z) / (1 + self.mass_ratio)


def evaluate(factor: Factor, values: Values, size: int) -> Array:
    """A factor itself, rather than its logarithm."""
    logarithm = np.zeros(size, np.float32)
    factor(values, logarithm)
    return np.exp2(logarithm, dtype=float)


@dataclass(frozen=True)
class Channel:
    """The base of channels, with the standard spins and growth. Its fields are its identity.

    A factor's method is called once for each set of binaries, and may prepare what it likes.

    Attributes
    ----------
    priors
        The uniform prior of each parameter.
    """

    priors: Mapping[str, Range]

    @property
    def mass_range(self) -> Range:
        """``masses`` is zero for any m1 beyond this range, at all values within the priors."""
        raise NotImplementedError

    @property
    def spin_variable(self) -> SpinVariable:
        """Of which ``spin`` is a density. Given χ_eff, spins are as under an isotropic prior."""
        return "aligned_spin"

    @property
    def cost(self) -> tuple[float, float]:
        """Rough nanoseconds for one evaluation of all factors: in all, and for each binary."""
        return 15_000, 1.0

    @property
    def has_standard_growth(self) -> bool:
        """Whether its ``kappa`` is that of (1 + z)^κ, and nothing else."""
        return type(self).growth is Channel.growth

    def masses(self, binaries: Binaries) -> Factor:
        raise NotImplementedError

    def spin(self, binaries: Binaries) -> Factor:
        """The density of χ_eff, or the product of the two spins': normals cut at ±0.99."""
        middle, apart = np.array(spin_mean_and_scatter(binaries.spin_1z, binaries.spin_2z), "f4")
        return lambda values, out: _add_spins(
            middle, apart, values["spin_mean"], values["spin_std"], out
        )

    def growth(self, binaries: Binaries) -> Factor:
        """(1 + z)^κ."""
        log2_scale = np.log2(1 + binaries.redshift).astype(np.float32)
        return lambda values, out: _add_multiple(log2_scale, values["kappa"], out)

    def rate(self, values: Values) -> float | None:
        """The merger rate at z = 0 in Gpc⁻³ yr⁻¹, if the channel predicts it."""
        return None


@vectorised
def _add_parabola(
    middle: Array, apart: Array, top: np.float32, mean: np.float32, curve: np.float32, out: Array
) -> None:
    for i in range(len(out)):
        offset = middle[i] - mean
        out[i] += top - curve * (offset * offset + apart[i])


@entry_point
def _add_spins(middle: Array, apart: Array, mean: float, std: float, out: Array) -> None:
    top = np.float32(-math.log2(spin_area(mean, std)))
    _add_parabola(middle, apart, top, np.float32(mean), np.float32(LOG2_E / std**2), out)


@entry_point
def _add_multiple(values: Array, factor: float, out: Array) -> None:
    for i in range(len(out)):
        out[i] += np.float32(factor) * values[i]
