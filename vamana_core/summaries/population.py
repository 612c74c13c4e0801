"""What the summaries ask of a population model: the one place where models differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from vamana_core.errors import InputError
from vamana_core.points import Array, Points, component_masses

__all__ = [
    "MASSES",
    "QUANTITIES",
    "UNBOUNDED",
    "Pooled",
    "Population",
    "Ranges",
    "Summed",
    "check_quantity",
    "check_ranges",
    "values_of",
]

MASSES = ("chirp_mass_source", "mass_1_source", "mass_2_source")
QUANTITIES = (*MASSES, "mass_ratio", "aligned_spin", "chi_eff")
"""What has a distribution. ``aligned_spin`` is that of the heavier black hole."""

Ranges = Mapping[str, tuple[float, float]]
"""Intervals of some of the `QUANTITIES`, which all hold at once."""

UNBOUNDED = (-np.inf, np.inf)


class Population(Protocol):
    """Posterior draws of p(θ), the merger rate density over the rate at z = 0."""

    def __len__(self) -> int:
        """The number of draws."""

    def density(self, points: Points) -> Array:
        """p(θ) over (draw, point)."""

    def marginal(self, quantity: str, grid: Array, where: Ranges, redshift: float) -> Array:
        """p(θ) at this redshift, per unit of one quantity and within the ranges: (draw, grid)."""

    def share(self, where: Ranges, redshift: float) -> Array:
        """The integral of p(θ) at this redshift within the ranges, for each draw."""


@dataclass(frozen=True)
class Pooled:
    """The draws of several fits, one after another."""

    parts: Sequence[Population]

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def density(self, points: Points) -> Array:
        return np.concatenate([part.density(points) for part in self.parts])

    def marginal(self, quantity: str, grid: Array, where: Ranges, redshift: float) -> Array:
        return np.concatenate([p.marginal(quantity, grid, where, redshift) for p in self.parts])

    def share(self, where: Ranges, redshift: float) -> Array:
        return np.concatenate([part.share(where, redshift) for part in self.parts])


@dataclass(frozen=True)
class Summed:
    """The channels of one fit, added up."""

    parts: Sequence[Population]

    def __len__(self) -> int:
        return len(self.parts[0])

    def density(self, points: Points) -> Array:
        return reduce(np.add, (part.density(points) for part in self.parts))

    def marginal(self, quantity: str, grid: Array, where: Ranges, redshift: float) -> Array:
        return reduce(np.add, (p.marginal(quantity, grid, where, redshift) for p in self.parts))

    def share(self, where: Ranges, redshift: float) -> Array:
        return reduce(np.add, (part.share(where, redshift) for part in self.parts))


def values_of(points: Points, quantity: str) -> Array:
    """One of the `QUANTITIES`, or any field of the points."""
    if quantity in MASSES[1:]:
        masses = component_masses(points.chirp_mass_source, points.mass_ratio)
        return masses[MASSES.index(quantity) - 1]
    return getattr(points, "spin_1z" if quantity == "aligned_spin" else quantity)


def check_quantity(quantity: str) -> None:
    """Refuse a name that is none of the `QUANTITIES`."""
    if quantity not in QUANTITIES:
        raise InputError(f"unknown quantity {quantity!r}. Use one of {', '.join(QUANTITIES)}.")


def check_ranges(where: Ranges) -> None:
    """Refuse unknown quantities and empty ranges."""
    for quantity, (low, high) in where.items():
        check_quantity(quantity)
        if not low < high:
            raise InputError(
                f"the range of {quantity}, {low:g} to {high:g}, is empty. Give low, then high."
            )
