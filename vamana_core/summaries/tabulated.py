"""A channel's stored tables as a `Population`; see `vamana_core.models.tabulation`.

Every sum over the cells of mass is a sparse matrix, made once for all draws.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from vamana_core.isotropic_spins import spins_given_chi_eff
from vamana_core.models.tabulation import centres
from vamana_core.points import MAX_SPIN, Array, Points, component_masses
from vamana_core.summaries.population import MASSES, UNBOUNDED, Ranges
from vamana_core.summaries.spin_cells import (
    RATIO_CELLS,
    SPINS,
    is_linear,
    overlap,
    spin_cells,
    spin_share,
)

__all__ = ["TabulatedChannel"]

_BLOCK = 2**10  # points at a time, whose products then stay in the processor's cache
_SUBCELLS = 4  # of q, across which a cell's chirp and secondary masses spread
_TINY = np.float32(1e-30)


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
    shape = count, math.prod(map(len, axes))
    return csr_array((weights.ravel().astype(np.float32), nodes.ravel(), starts), shape)


def _is_within(axis: Array, values: Array) -> Array:
    """Whether the values lie in the cells about these centres."""
    return abs(values - axis.mean()) <= (axis[1] - axis[0]) * (len(axis) / 2 + 1e-6)


def _curve(axis: Array, cells: Array, grid: Array) -> Array:
    """The density on a grid, with the integral of probabilities over (draw, cell)."""
    half = (axis[1] - axis[0]) / 2
    edges = np.r_[axis[0] - half, axis, axis[-1] + half]
    nodes = np.maximum(_interpolation([axis], [edges], 0.5) @ cells.T, 0).T
    nodes = nodes * (cells.sum(1) / np.maximum(np.trapezoid(nodes, edges), _TINY))[:, None]
    right = np.searchsorted(edges[1:-1], grid) + 1
    above = (grid - edges[right - 1]) / (edges[right] - edges[right - 1])
    values = nodes[:, right - 1] * (1 - above) + nodes[:, right] * above
    return np.maximum(values, 0) * _is_within(axis, grid)


@cache
def _refinement(coarse: tuple[int, ...], fine: tuple[int, ...]) -> csr_array:
    """Linear weights over (fine cell, coarse cell), for equal cells of one region."""
    places = np.meshgrid(*(centres(0, 1, count) for count in fine), indexing="ij")
    weights = _interpolation([centres(0, 1, n) for n in coarse], list(map(np.ravel, places)), 0.5)
    weights.data[abs(weights.data) < 1e-6] = 0
    weights.eliminate_zeros()
    return weights


def _widened(values: Array, shape: Sequence[int]) -> Array:
    """Values over (draw, m1, q, ...), ready to broadcast against finer cells of this shape."""
    for axis, size in enumerate(shape, 1):
        if 1 < values.shape[axis] < size:
            weights = _refinement((values.shape[axis],), (size,)).toarray()
            values = np.maximum(np.moveaxis(np.tensordot(values, weights, (axis, 1)), -1, axis), 0)
    return values


def _log_per_mass_1(quantity: str, ratio: Array) -> Array:
    if quantity == MASSES[0]:
        return -np.log(component_masses(1.0, ratio)[0])
    return np.log(ratio) * (quantity == MASSES[2])


def _log_mass_1_limits(where: Ranges, ratio: Array) -> tuple[Array, Array]:
    """Those that the ranges of all three masses set at each q."""
    low, high = np.full((2, len(ratio)), np.array(UNBOUNDED)[:, None])
    for quantity in set(where) & set(MASSES):
        limits = np.log(np.maximum(where[quantity], 1e-300))[:, None]
        limits = limits - _log_per_mass_1(quantity, ratio)
        low, high = np.maximum(low, limits[0]), np.minimum(high, limits[1])
    return low, high


def _without(where: Ranges, quantity: str) -> Ranges:
    return {name: limits for name, limits in where.items() if name != quantity}


@dataclass(frozen=True, eq=False)
class _Table:
    """Values over (draw, node, ...), and the axes, which are even in ln m1, q, ln(1 + z), spin."""

    values: Array
    axes: list[Array]

    @classmethod
    def of(cls, table: xr.DataArray) -> "_Table":
        axes = [table[dim].to_numpy() for dim in table.dims[1:]]
        redshifts = [np.log1p(axis) for axis in axes[2:3]]
        return cls(table.to_numpy(), [np.log(axes[0]), axes[1], *redshifts, *axes[3:]])

    @cached_property
    def by_node(self) -> Array:
        """Over (flat node, draw)."""
        return np.ascontiguousarray(self.values.reshape(len(self.values), -1).T)

    def at(self, coordinates: Sequence[Array], reach: float) -> Array:
        """Over (point, draw)."""
        return _interpolation(self.axes, coordinates, reach) @ self.by_node

    def at_redshift(self, redshift: float, reach: float) -> Array:
        """Without the axis of redshift."""
        weights = _interpolation(self.axes[2:3], [np.array([np.log1p(redshift)])], reach)
        pairs = [(i, w) for i, w in zip(weights.indices, weights.data, strict=True) if w]
        if len(pairs) == 1:
            return self.values[:, :, :, pairs[0][0]]
        return np.add(*(w * self.values[:, :, :, i] for i, w in pairs))


class TabulatedChannel:
    """One channel's part of a population, whose integral at z = 0 is its weight."""

    def __init__(self, tables: xr.Dataset, name: str) -> None:
        self._weight = tables[f"{name}_weight"].to_numpy().astype(np.float32)
        self._variable = str(tables[f"{name}_spin"].attrs["variable"])
        self._masses, self._spin = (_Table.of(tables[f"{name}_{p}"]) for p in ("masses", "spin"))
        growth = _Table.of(tables[f"{name}_growth"])
        # Growth is a power of 1 + z between its nodes, and beyond them.
        self._log_growth = _Table(np.log(np.maximum(growth.values, _TINY)), growth.axes)

    def __len__(self) -> int:
        return len(self._weight)

    def density(self, points: Points) -> Array:
        ratio, spins = points.mass_ratio, (points.spin_1z, points.spin_2z)
        log_mass = np.log(component_masses(points.chirp_mass_source, ratio)[0])
        place, axes = [log_mass, ratio, np.log1p(points.redshift)], self._masses.axes
        variables = [points.chi_eff] if self._variable == "chi_eff" else spins
        steps = [axis[1] - axis[0] for axis in (*axes, *[self._spin.axes[-1]] * len(variables))]
        inside = _is_within(axes[0], log_mass) & (np.maximum(*map(abs, spins)) <= MAX_SPIN)
        scale = inside / (math.prod(steps) * points.chirp_mass_source)
        if self._variable == "chi_eff":
            scale *= spins_given_chi_eff(*spins, ratio)
        # In logarithms, the product of small factors cannot become subnormal, which is slow.
        log_scale = np.log(np.maximum(scale, 1e-300)).astype(np.float32)[:, None]
        log_weight = np.log(np.maximum(self._weight, _TINY))
        early = np.minimum(place[2], self._spin.axes[2][-1])
        density = np.empty((len(points), len(self)), np.float32)
        for start in range(0, len(points), _BLOCK):
            rows = slice(start, start + _BLOCK)
            at = [coordinate[rows] for coordinate in place]
            total = self._log_growth.at(at, np.inf) + log_scale[rows] + log_weight
            factors = [
                self._spin.at([*at[:2], early[rows], values[rows]], 0.5) for values in variables
            ]
            for factor in (self._masses.at(at[:2], 0.5), *factors):
                total += np.log(np.maximum(factor, np.float32(1e-37), out=factor), out=factor)
            density[rows] = np.exp(np.maximum(total, -75)) * (total > -75)
        return density.T

    def share(self, where: Ranges, redshift: float) -> Array:
        factor = self._factor(where, redshift)
        parts = self._binned(where, factor.shape[1:]) * factor
        return np.maximum(parts.sum((1, 2), dtype=float), 0)

    def marginal(self, quantity: str, grid: Array, where: Ranges, redshift: float) -> Array:
        others = _without(where, quantity)
        if quantity in MASSES:
            values = self._of_mass(quantity, grid, others, redshift)
        elif quantity in SPINS:
            values = _curve(self._spin.axes[-1], self._of_spin(quantity, others, redshift), grid)
        else:
            factor, ratio = self._factor(where, redshift), self._masses.axes[1]
            shape = factor.shape[1], len(ratio)
            cells = (self._binned(others, shape) * _widened(factor, shape)).sum(1)
            values = _curve(ratio, cells, grid)
        low, high = where.get(quantity, UNBOUNDED)
        return values * ((low <= grid) & (grid <= high)).astype(float)

    def _spins_at(self, redshift: float) -> Array:
        return _widened(self._spin.at_redshift(redshift, 0), (1, RATIO_CELLS))

    def _factor(self, where: Ranges, redshift: float) -> Array:
        """Weight, growth and the share within the ranges of spin, over (draw, m1, q)."""
        factors = [self._weight[:, None, None]]
        if redshift:
            factors.append(np.exp(self._log_growth.at_redshift(redshift, np.inf)))
        if set(where) & set(SPINS):
            factors.append(spin_share(self._spins_at(redshift), self._variable, where))
        shape = np.max([factor.shape[1:] for factor in factors], 0)
        return math.prod(_widened(factor, shape) for factor in factors)  # type: ignore[return-value]

    def _binned(self, where: Ranges, shape: tuple[int, ...]) -> Array:
        """The mergers within the ranges of mass and q, as weights of coarser (draw, m1, q)."""
        log_mass, ratio = self._masses.axes
        fine = centres(0, 1, _SUBCELLS * len(ratio))
        inside = overlap(log_mass, *(end[:, None] for end in _log_mass_1_limits(where, fine))).T
        inside = inside * overlap(fine, *where.get("mass_ratio", UNBOUNDED))
        inside = inside.reshape(len(log_mass), len(ratio), -1).mean(-1)
        adding = (_refinement(shape, inside.shape) * inside.reshape(-1, 1)).T.tocsr()
        adding.eliminate_zeros()
        return (adding @ self._masses.by_node).T.reshape(len(self), *shape)

    def _of_mass(self, quantity: str, grid: Array, where: Ranges, redshift: float) -> Array:
        """At each q the quantity is a multiple of m1, so the density is summed along q."""
        log_mass, ratio = self._masses.axes
        fine, grid = centres(0, 1, _SUBCELLS * len(ratio)), np.maximum(grid, 1e-30)
        place = np.log(grid)[:, None] - _log_per_mass_1(quantity, fine)
        low, high = _log_mass_1_limits(where, fine)
        inside = _is_within(log_mass, place) & (low <= place) & (place <= high)
        scale = inside * overlap(fine, *where.get("mass_ratio", UNBOUNDED)) / grid[:, None]
        i, j = np.nonzero(scale)
        entries = (scale[i, j] / (_SUBCELLS * (log_mass[1] - log_mass[0]))).astype(np.float32)
        adding = csr_array((entries, (i, np.arange(len(i)))), (len(grid), len(i)))
        adding = adding @ _interpolation(self._masses.axes, (place[i, j], fine[j]), 0)
        factor = self._factor(where, redshift)
        if factor.shape[1:] == (1, 1):
            return (adding @ self._masses.by_node).T * factor[:, 0]
        cells = self._masses.values * _widened(factor, (len(log_mass), len(ratio)))
        return (adding @ cells.reshape(len(self), -1).T).T

    def _of_spin(self, quantity: str, where: Ranges, redshift: float) -> Array:
        """Over (draw, cell)."""
        table, growth = self._spins_at(redshift), self._factor({}, redshift)
        shape = max(table.shape[1], growth.shape[1]), RATIO_CELLS
        weights = self._binned(where, shape) * _widened(growth, shape)
        weights = _refinement(table.shape[1:2], shape[:1]).toarray().T @ weights
        linear = is_linear(self._variable, quantity, where)
        if not linear:
            table = spin_cells(table, self._variable, quantity, where)
        # In float64, since products of two small probabilities would be subnormal in float32.
        columns = (table[:, :, j % table.shape[2]] for j in range(RATIO_CELLS))
        summed = np.stack(
            [weights[:, None, :, j].astype(float) @ part for j, part in enumerate(columns)], 2
        )
        if linear:
            summed = spin_cells(summed, self._variable, quantity, where)
        return summed.sum((1, 2), dtype=float)
