"""Draws of redshift for a merger rate that grows with it."""

from collections.abc import Callable

import numpy as np

from vamana_core.cosmology import MAX_REDSHIFT, Cosmology
from vamana_core.points import Array

__all__ = ["RedshiftDraws"]

_NODES = np.r_[0, np.geomspace(1e-4, 0.9999 * MAX_REDSHIFT, 4096)]


class RedshiftDraws:
    """A density that follows v(z)·R(z) in steps 0.4% wide, and so is known exactly.

    ``growth`` is R(z), or the κ of (1 + z)^κ.
    """

    def __init__(self, cosmology: Cosmology, growth: float | Callable[[Array], Array]) -> None:
        middle = (_NODES[1:] + _NODES[:-1]) / 2
        rate = growth(middle) if callable(growth) else (1 + middle) ** growth
        self._density = cosmology.merger_volume(middle) * rate
        self._volume = np.cumsum(np.r_[0, self._density * np.diff(_NODES)])

    def volume(self, redshift: Array) -> Array:
        """The density's integral up to each redshift, in Gpc³."""
        return np.interp(redshift, _NODES, self._volume)

    def draw(self, rng: np.random.Generator, volume: Array) -> tuple[Array, Array]:
        """A redshift within each volume, and the probability density of that draw."""
        enclosed = volume * (1 - rng.random(len(volume)))
        step = np.searchsorted(self._volume, enclosed) - 1
        density = self._density[step]
        return _NODES[step] + (enclosed - self._volume[step]) / density, density / volume
