"""A channel's stored tables as a `Population`; see `vamana_core.models.tabulation`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from vamana_core.distributions import MAX_SPIN
from vamana_core.isotropic_spins import spins_given_chi_eff
from vamana_core.points import Array, Points, component_masses
from vamana_core.summaries.population import MASSES, Ranges
from vamana_core.summaries.spin_cells import SPINS, overlap, spin_cells

__all__ = ["TabulatedChannel"]

_ALL = (-np.inf, np.inf)
_BLOCK = 2**13  # points at a time


def _interpolation(axes: Sequence[Array], coordinates: Sequence[Array], reach: float) -> csr_array:
    """Linear weights over (point, flat node), which extrapolate by up to ``reach`` steps."""
    count = len(coordinates[0])
    nodes, weights = np.zeros((count, 1), int), np.ones((count, 1))
    for axis, values in zip(axes, coordinates, strict=True):
        if len(axis) > 1:
            place = np.clip((values - axis[0]) / (axis[1] - axis[0]), -reach, len(axis) - 1 + reach)
            below = np.clip(np.floor(place), 0, len(axis) - 2).astype(int)[:, None]
            above = place[:, None] - below
            nodes = np.hstack([nodes * len(axis) + below, nodes * len(axis) + below + 1])
            weights = np.hstack([weights * (1 - above), weights * above])
    starts = np.arange(count + 1) * nodes.shape[1]
    shape = count, int(np.prod([len(axis) for axis in axes]))
    return csr_array((weights.ravel().astype(np.float32), nodes.ravel(), starts), shape)


def _axes_of(table: xr.DataArray) -> list[Array]:
    """Its axes in the coordinates in which they are even: ln m1, q, ln(1 + z) and the spin."""
    evenings = (np.log, np.asarray, np.log1p, np.asarray)
    return [even(table[dim].values) for even, dim in zip(evenings, table.dims[1:], strict=False)]


def _widened(values: Array, shape: tuple[int, ...]) -> Array:
    """Values over (draw, coarse m1, coarse q), for each fine cell."""
    for axis in (1, 2):
        if values.shape[axis] > 1:
            values = values.repeat(shape[axis] // values.shape[axis], axis)
    return values


def _per_mass_1(quantity: str, ratio: Array) -> Array:
    return {MASSES[0]: 1 / component_masses(1.0, ratio)[0], MASSES[1]: ratio**0}.get(
        quantity, ratio
    )


@dataclass(frozen=True, eq=False)
class TabulatedChannel:
    """One channel's part of a population, whose integral at z = 0 is its weight."""

    tables: xr.Dataset
    name: str

    def __len__(self) -> int:
        return self.tables.sizes["draw"]

    def _table(self, part: str) -> xr.DataArray:
        return self.tables[f"{self.name}_{part}"]

    @property
    def _variable(self) -> str:
        return str(self._table("spin").attrs["variable"])

    @cached_property
    def _masses(self) -> Array:
        weight = self._table("weight").to_numpy().astype(np.float32)
        return self._table("masses").to_numpy() * weight[:, None, None]

    @cached_property
    def _by_node(self) -> list[Array]:
        """The tables over (flat node, draw), the growth as its logarithm."""
        growth = np.log(np.maximum(self._table("growth").to_numpy(), np.float32(1e-30)))
        tables = self._masses, self._table("spin").to_numpy(), growth
        return [np.ascontiguousarray(table.reshape(len(self), -1).T) for table in tables]

    def density(self, points: Points) -> Array:
        density = np.empty((len(self), len(points)), np.float32)
        for start in range(0, len(points), _BLOCK):
            density[:, start : start + _BLOCK] = self._density(points[start : start + _BLOCK]).T
        return density

    def _density(self, points: Points) -> Array:
        ratio, spins = points.mass_ratio, (points.spin_1z, points.spin_2z)
        mass_1, _ = component_masses(points.chirp_mass_source, ratio)
        place = [np.log(mass_1), ratio, np.log1p(points.redshift)]
        axes, spin_axes, growth_axes = (
            _axes_of(self._table(p)) for p in ("masses", "spin", "growth")
        )
        masses, spin, growth = self._by_node
        density = np.maximum(_interpolation(axes, place[:2], 0.5) @ masses, 0)
        log_step, ratio_step = (axis[1] - axis[0] for axis in axes)
        inside = abs(place[0] - axes[0].mean()) <= log_step * len(axes[0]) / 2
        inside &= np.maximum(*map(abs, spins)) <= MAX_SPIN
        scale = inside / (log_step * ratio_step * points.chirp_mass_source)
        if self._variable == "chi_eff":
            scale *= spins_given_chi_eff(*spins, ratio)
        for values in [points.chi_eff] if self._variable == "chi_eff" else spins:
            density *= _interpolation(spin_axes, [*place, values], 0) @ spin
            scale /= spin_axes[-1][1] - spin_axes[-1][0]
        density *= np.exp(_interpolation(growth_axes, place, np.inf) @ growth)
        return density * scale.astype(np.float32)[:, None]

    def _at_redshift(self, part: str, redshift: float) -> Array:
        """The spin or the growth without its redshift axis. Growth is a power between nodes."""
        table, is_growth = self._table(part), part == "growth"
        place = [np.array([np.log1p(redshift)])]
        weights = _interpolation(_axes_of(table)[2:3], place, np.inf if is_growth else 0)
        pairs = [
            (table.values[:, :, :, i], w)
            for i, w in zip(weights.indices, weights.data, strict=True)
        ]
        if is_growth:
            return np.exp(sum(w * np.log(np.maximum(values, 1e-30)) for values, w in pairs))
        return pairs[0][0] if len(pairs) == 1 else sum(w * values for values, w in pairs)

    def _cells(self, where: Ranges, redshift: float, free: str | None = None) -> Array:
        """The mergers in each cell within the ranges of mass, but for that of ``free``."""
        log_mass, ratio = _axes_of(self._table("masses"))
        low, high = np.full((2, len(ratio)), np.array(_ALL)[:, None])
        for quantity in set(where) & set(MASSES) - {free}:
            limits = np.log(np.maximum(where[quantity], 1e-300))[:, None]
            limits = limits - np.log(_per_mass_1(quantity, ratio))
            low, high = np.maximum(low, limits[0]), np.minimum(high, limits[1])
        inside = overlap(log_mass, low[:, None], high[:, None]).T
        if free != "mass_ratio":
            inside = inside * overlap(ratio, *where.get("mass_ratio", _ALL))
        cells = self._masses * inside.astype(np.float32)
        return (
            cells * _widened(self._at_redshift("growth", redshift), cells.shape)
            if redshift
            else cells
        )

    def _spins(self, quantity: str, where: Ranges, redshift: float) -> Array:
        """Cells of a spin quantity within the other's range, over (draw, m1, q, cell)."""
        table = self._at_redshift("spin", redshift)
        return spin_cells(table, self._variable, quantity, where)

    def _passing(self, where: Ranges, redshift: float, free: str | None = None) -> Array:
        cells = self._cells(where, redshift, free)
        if not set(where) & set(SPINS):
            return cells
        quantity = self._variable if self._variable in where else min(set(where) & set(SPINS))
        inside = overlap(_axes_of(self._table("spin"))[-1], *where[quantity])
        return cells * _widened(self._spins(quantity, where, redshift) @ inside, cells.shape)

    def share(self, where: Ranges, redshift: float) -> Array:
        return self._passing(where, redshift).sum((1, 2), dtype=float)

    def marginal(self, quantity: str, grid: Array, where: Ranges, redshift: float) -> Array:
        log_mass, ratio = _axes_of(self._table("masses"))
        if quantity in MASSES:
            cells = self._passing(where, redshift, quantity)
            # At each q the quantity is a multiple of m1. The grid's nodes are summed over q.
            place = (
                np.log(np.maximum(grid, 1e-300))[:, None] - np.log(_per_mass_1(quantity, ratio))
            ).ravel()
            step = log_mass[1] - log_mass[0]
            weights = _interpolation((log_mass, ratio), (place, np.tile(ratio, len(grid))), 0)
            inside = abs(place - log_mass.mean()) <= step * len(log_mass) / 2
            rows = np.repeat(np.arange(len(grid)), len(ratio))
            scale = inside / (step * np.maximum(grid, 1e-300)[rows])
            adding = csr_array((scale.astype(np.float32), (rows, np.arange(len(rows)))))
            values = (adding @ weights @ cells.reshape(len(self), -1).T).T
        else:
            if quantity == "mass_ratio":
                axis, cells = ratio, self._passing(where, redshift, quantity).sum(1)
            else:
                axis, spins = (
                    _axes_of(self._table("spin"))[-1],
                    self._spins(quantity, where, redshift),
                )
                cells = self._cells(where, redshift)
                _, masses, ratios, _ = spins.shape
                cells = cells.reshape(len(self), masses, -1, ratios, len(ratio) // ratios).sum(
                    (2, 4)
                )
                cells = (
                    cells.reshape(len(self), 1, -1) @ spins.reshape(len(self), masses * ratios, -1)
                )[:, 0]
            step = axis[1] - axis[0]
            inside = abs(grid - axis.mean()) <= step * (len(axis) / 2 + 1e-6)
            values = np.maximum(_interpolation([axis], [grid], 0.5) @ cells.T, 0).T * inside / step
        low, high = where.get(quantity, _ALL)
        return values * ((low <= grid) & (grid <= high)).astype(float)
