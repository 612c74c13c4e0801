"""Weighted points in θ = (Mc, q, s1z, s2z, z): the form of events and injections alike."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

__all__ = ["MAX_SPIN", "Array", "Points", "chirp_mass", "component_masses", "spin_mean_and_scatter"]

Array = NDArray[Any]

MAX_SPIN = 0.99
"""No model has aligned spins beyond ± this."""


def chirp_mass(mass_1: Array, mass_2: Array) -> Array:
    """Chirp mass, in the frame of the component masses."""
    return (mass_1 * mass_2) ** 0.6 / (mass_1 + mass_2) ** 0.2


def component_masses(chirp_mass: Array | float, mass_ratio: Array) -> tuple[Array, Array]:
    """The heavier and the lighter mass, in the frame of the chirp mass."""
    mass_1 = chirp_mass * (1 + mass_ratio) ** 0.2 / mass_ratio**0.6
    return mass_1, mass_1 * mass_ratio


def spin_mean_and_scatter(spin_1z: Array, spin_2z: Array) -> tuple[Array, Array]:
    """m and v in (s1z − μ)² + (s2z − μ)² = 2(m − μ)² + 2v, where float32 loses nothing."""
    return (spin_1z + spin_2z) / 2, ((spin_1z - spin_2z) / 2) ** 2


@dataclass(frozen=True, eq=False)
class Points:
    """Binaries with weights, such that Σ weight·p(θ) estimates an integral over a population.

    The sum is an event's likelihood for its posterior samples, and the sensitive volume-time in
    Gpc³ yr for found injections. Masses are in M☉ and ``mass_ratio`` is m2/m1 ≤ 1. Every field
    is a float64 array of one length.
    """

    chirp_mass_source: Array
    mass_ratio: Array
    spin_1z: Array
    spin_2z: Array
    redshift: Array
    weight: Array

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in self.columns().items()})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The rows of all parts, in order, with their weights unchanged."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def columns(self) -> dict[str, Array]:
        """The fields by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def reweighted(self, factor: Array | float) -> Self:
        """The same binaries with their weights multiplied by ``factor``."""
        return replace(self, weight=self.weight * factor)

    @property
    def has_allowed_spins(self) -> Array:
        """Which points lie within ±`MAX_SPIN`."""
        return np.maximum(abs(self.spin_1z), abs(self.spin_2z)) <= MAX_SPIN

    @property
    def chi_eff(self) -> Array:
        """The mass-weighted aligned spin."""
        return (self.spin_1z + self.mass_ratio * self.spin_2z) / (1 + self.mass_ratio)
