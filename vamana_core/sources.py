"""Binaries that were drawn at z = 0, and how their rate and spins change with redshift."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.ndimage import maximum_filter1d

from vamana_core.channel_draws import ChannelDraws
from vamana_core.points import Array, Points, component_masses

__all__ = ["ChannelSources", "Drawn", "Growth", "PowerLawSources", "Sources", "as_sources"]

Growth = Callable[[Array], Array]
"""R(z)/R(0), as a function of redshift."""

_REDSHIFT_NODES = 48
_PROBES = 4096
_MARGIN = 1.1
_LEAST_GROWTH = 1e-3


@dataclass(frozen=True, eq=False)
class PowerLawSources:
    """Binaries with their spins, whose rates each grow as (1 + z)^κ."""

    binaries: Points
    kappa: Array

    has_spins: ClassVar[bool] = True

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.binaries[rows], self.kappa[rows])

    def growth(self, redshift: Array) -> Array:
        """R(z)/R(0) of each, at its own redshift."""
        return (1 + redshift) ** self.kappa

    def ceiling(self, furthest: float) -> Growth:
        """About the greatest growth of any, as far as this redshift."""
        steepest = self.kappa.max()
        return lambda redshift: (1 + redshift) ** steepest

    def at(self, rng: np.random.Generator, redshift: Array) -> Points:
        """The binaries as they merge at these redshifts."""
        return replace(self.binaries, redshift=redshift, weight=np.ones(len(redshift)))


@dataclass(frozen=True, eq=False)
class ChannelSources:
    """Binaries whose spins wait for their redshifts. Its methods are those of `PowerLawSources`.

    Attributes
    ----------
    origin
        The index of each one's channel.
    """

    binaries: Points
    origin: Array
    channels: Sequence[ChannelDraws]

    has_spins: ClassVar[bool] = False

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.binaries[rows], self.origin[rows], self.channels)

    def _by_channel(self, redshift: Array) -> Iterator[tuple[ChannelDraws, Array, Array]]:
        ratio = self.binaries.mass_ratio
        given = np.array([component_masses(self.binaries.chirp_mass_source, ratio)[0], ratio])
        for index, channel in enumerate(self.channels):
            if (rows := self.origin == index).any():
                yield channel, rows, np.vstack([given[:, rows], redshift[rows]])

    def growth(self, redshift: Array) -> Array:
        growth = np.empty(len(redshift))
        for channel, rows, given in self._by_channel(redshift):
            growth[rows] = channel.growth(*given)
        return growth

    def ceiling(self, furthest: float) -> Growth:
        # The extremes of mass are where growth is likeliest to be extreme.
        order = np.argsort(self.binaries.chirp_mass_source)
        probes = self[order[np.linspace(0, len(order) - 1, _PROBES).astype(int)]]
        nodes = np.geomspace(1, 1 + furthest, _REDSHIFT_NODES) - 1
        tops = [probes.growth(np.full(_PROBES, node)).max() for node in nodes]
        heights = _MARGIN * np.maximum(maximum_filter1d(tops, 3), _LEAST_GROWTH)
        return lambda redshift: np.interp(redshift, nodes, heights)

    def at(self, rng: np.random.Generator, redshift: Array) -> Points:
        spins = np.empty((2, len(redshift)))
        for channel, rows, given in self._by_channel(redshift):
            spins[:, rows] = channel.spins(rng, *given)
        return replace(self.binaries, spin_1z=spins[0], spin_2z=spins[1], redshift=redshift)


Sources = PowerLawSources | ChannelSources

Drawn = Points | tuple[Points, Array] | Sources
"""What a population's draw may give: binaries alone, binaries and each one's κ, or `Sources`."""


def as_sources(drawn: Drawn, kappa: float = 0.0) -> Sources:
    """``kappa`` is for binaries that came alone."""
    if isinstance(drawn, Points):
        return PowerLawSources(drawn, np.full(len(drawn), kappa))
    return PowerLawSources(*drawn) if isinstance(drawn, tuple) else drawn
