"""Cells of (Mc, q, s1z, s2z): how far each can be seen, and how densely it is drawn."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from vamana_core.cosmology import MAX_REDSHIFT, Cosmology
from vamana_core.detection.integration import (
    CUTOFF,
    mass_at,
    newtonian_power,
    node_weights,
    total_mass,
)
from vamana_core.points import MAX_SPIN, Array, Points

__all__ = ["Cells"]

_N_CHIRP_MASSES = 40
_N_RATIOS = 8
_SPIN_EDGES = np.array([-MAX_SPIN, -0.6, -0.35, -0.2, -0.08, 0.08, 0.2, 0.35, 0.6, MAX_SPIN])
_MASS_STEP = 0.04  # in ln Mc, of the search for horizons
_SNR_MARGIN = 1.05  # for binaries louder than every corner of their cell

# Draws per unit ln Mc: level where most detections lie, and thinner outside.
_CHIRP_MASS_SHARES = ((1.0, 0.05), (3.5, 0.15), (6.0, 1.0), (45.0, 1.0), (70.0, 0.4), (150.0, 0.05))
# (share, mean, std) of normals that hold for both spins at once; the rest is uniform.
_SPIN_SHARES = (
    (0.2, 0.02, 0.07),
    (0.4, 0.03, 0.2),
    *((0.05, mean, 0.2) for mean in (-0.6, -0.3, 0.3, 0.6)),
)


@dataclass(frozen=True, eq=False)
class Cells:
    """The edges of a grid over ln Mc in the source frame, q, s1z and s2z."""

    edges: tuple[Array, Array, Array, Array]

    @classmethod
    def spanning(cls, chirp_mass_range: tuple[float, float], min_mass_ratio: float) -> Self:
        """The grid for a campaign's ranges."""
        low, high = np.log(chirp_mass_range)
        ratios = np.linspace(np.sqrt(min_mass_ratio), 1, _N_RATIOS + 1) ** 2
        return cls((np.linspace(low, high, _N_CHIRP_MASSES + 1), ratios, _SPIN_EDGES, _SPIN_EDGES))

    @property
    def corners(self) -> tuple[Array, ...]:
        """The edges in q and both spins, ready to broadcast."""
        return np.ix_(*self.edges[1:])

    def locate(self, binaries: Points) -> tuple[Array, tuple[Array, ...]]:
        """Which binaries lie within the grid, and the four indices of those that do."""
        log_mass = np.log(binaries.chirp_mass_source)
        columns = (log_mass, binaries.mass_ratio, binaries.spin_1z, binaries.spin_2z)
        axes = list(zip(self.edges, columns, strict=True))
        inside = np.all([(edges[0] <= x) & (x <= edges[-1]) for edges, x in axes], axis=0)
        return inside, tuple(np.searchsorted(edges[1:-1], x[inside]) for edges, x in axes)

    def probabilities(self, volume: Array) -> Array:
        """Each cell's share of the draws.

        ``volume`` has the cells' four axes and one more. Within each bin of chirp mass, the
        shares follow it, times a density of q and spins that resembles the known population.
        """
        log_mass, ratio = ((edges[1:] + edges[:-1]) / 2 for edges in self.edges[:2])
        by_ratio = (0.25 + ratio) * np.diff(self.edges[1])
        spins = [(share, ndtr((_SPIN_EDGES - mean) / std)) for share, mean, std in _SPIN_SHARES]
        spins.append((1 - sum(share for share, _ in spins), _SPIN_EDGES / (2 * MAX_SPIN)))
        by_spins = sum(share * np.outer(np.diff(cdf), np.diff(cdf)) for share, cdf in spins)
        shares = volume * np.multiply.outer(by_ratio, by_spins)[..., None]
        by_mass = np.exp(np.interp(log_mass, *np.log(_CHIRP_MASS_SHARES).T))
        totals = shares.sum((1, 2, 3, 4))
        shares *= (by_mass / np.where(totals > 0, totals, np.inf)).reshape(-1, 1, 1, 1, 1)
        return shares / shares.sum()

    def draw(self, rng: np.random.Generator, cell: tuple[Array, ...]) -> tuple[list[Array], Array]:
        """Mc, q, s1z and s2z drawn within cells of these four indices, and 1/density."""
        columns, span = [], np.ones(len(cell[0]))
        for edges, index in zip(self.edges, cell, strict=True):
            width = np.diff(edges)[index]
            columns.append(edges[index] + width * rng.random(len(index)))
            span *= width
        columns[0] = np.exp(columns[0])
        return columns, span * columns[0]

    def horizons(
        self,
        shapes: Array,
        root_frequency: Array,
        moment: Array,
        cosmology: Cosmology,
        gains: Array,
    ) -> Array:
        """For each cell and gain, a redshift beyond which gain·SNR is below one.

        The SNR is that of a face-on, overhead binary in the noise of this `noise_moment`.
        ``shapes`` are those of the `corners`.
        """
        log_mass = self.edges[0]
        last = np.log(mass_at(CUTOFF, root_frequency[0] ** 2) / total_mass(1.0, np.ones(1))[0])
        observed = np.exp(np.arange(log_mass[0], max(last, log_mass[-1]) + _MASS_STEP, _MASS_STEP))
        power = self._corner_power(shapes, root_frequency, moment, observed)
        for axis in range(power.ndim):
            power = np.maximum(np.delete(power, 0, axis), np.delete(power, -1, axis))
        distance = _SNR_MARGIN * np.sqrt(power)[..., None] * gains
        furthest = cosmology.luminosity_distance(np.array(0.999 * MAX_REDSHIFT))
        reach = np.where(distance < furthest, cosmology.redshift(distance), np.inf)

        # Redshifting raises the mass, so an SNR need not fall with distance. Try each interval of
        # detector-frame mass, which a source-frame bin occupies from one redshift to another.
        horizons = []
        for low, high in zip(np.exp(log_mass[:-1]), np.exp(log_mass[1:]), strict=True):
            start = (observed[:-1] / high - 1).reshape(-1, 1, 1, 1, 1)
            stop = (observed[1:] / low - 1).reshape(-1, 1, 1, 1, 1)
            horizons.append(np.minimum(reach, stop).max(0, where=reach >= start, initial=0.0))
        return np.array(horizons)

    def _corner_power(
        self, shapes: Array, root_frequency: Array, moment: Array, chirp_mass: Array
    ) -> Array:
        """SNR² at 1 Gpc, over detector-frame chirp mass and the edges in q and both spins."""
        power = [
            at_ratio @ node_weights(root_frequency, moment, total_mass(chirp_mass, ratio)).T
            for at_ratio, ratio in zip(shapes, self.edges[1], strict=True)
        ]
        return np.moveaxis(np.maximum(power, 0) * newtonian_power(chirp_mass), -1, 0)
