"""A table of the SNR integral over mass ratio, spins, total mass and noise curve.

Its logarithm is held as Σ_k basis_k(q, s1z, s2z) · coefficient_k(curve, M). All curves share the
basis, so one more curve costs milliseconds and kilobytes. Binaries beyond the table, or where it
is too rough to interpolate, are integrated directly: nothing is extrapolated.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import solve_triangular
from scipy.ndimage import minimum_filter

from vamana_core.detection.integration import (
    mass_at,
    newtonian_power,
    node_weights,
    total_mass,
    waveform_shapes,
)
from vamana_core.detection.lagrange import interpolate, packed
from vamana_core.points import MAX_SPIN, Array, Points

__all__ = ["Interpolant", "build_interpolant", "overhead_power"]

_MIN_MASS_RATIO = 0.05
_GRID = (30, 34, 16)  # nodes in q, s1z and s2z
_N_MASSES = 192
_SPIN_CROWDING = 0.85  # 0 spaces the spin nodes evenly, and 1 as Chebyshev's
_HEAVIEST = 0.07  # M·f at the band's start. Beyond it only the ringdown's steep tail is in band.
_TOLERANCE = 1e-3  # of the basis, in ln SNR²
# The largest fourth difference of ln SNR² to interpolate across. Below q = 0.1 the models have
# features narrower than the grid, of which the nodes show only a part.
_ROUGHNESS, _UNEQUAL_ROUGHNESS, _UNEQUAL = 0.016, 0.005, 0.1
_PROBE_STRIDE = 37
_MASSES_PER_PASS = 32
_MASS_STRIDE = 6


@dataclass(frozen=True, eq=False)
class Interpolant:
    """The table, and the noise for direct integration beyond it.

    Attributes
    ----------
    basis
        Shape (q, s1z, s2z, term).
    coefficients
        Shape (curve, mass, term).
    smooth_below
        For each node (q, s1z, s2z), the position along the mass axis, from 0 to 1, up to which
        the table is used.
    mass_range
        The lightest and the heaviest detector-frame total mass in the table.
    root_frequency, moments
        `noise_moment` of each curve.
    """

    basis: Array
    coefficients: Array
    smooth_below: Array
    mass_range: Array
    root_frequency: Array
    moments: Array


def build_interpolant(
    waveform: str, root_frequency: Array, moments: Array, lightest: float
) -> Interpolant:
    """Tabulate from a total mass of ``lightest`` up, for curves with these noise moments."""
    heaviest = mass_at(_HEAVIEST, root_frequency[0] ** 2)
    masses = np.geomspace(min(lightest, heaviest / 2), heaviest, _N_MASSES)
    basis = _Basis(_grid_shapes(waveform))
    fits = [basis.fit(node_weights(root_frequency, moment, masses)) for moment in moments]
    coefficients = np.zeros((len(fits), _N_MASSES, len(basis.pivots)))
    for padded, fit in zip(coefficients, fits, strict=True):
        padded[:, : len(fit)] = fit.T
    terms = basis.terms.reshape(*_GRID, -1)
    limits = np.min([_smooth_below(basis.shapes, weights) for weights in basis.curves], axis=0)
    return Interpolant(terms, coefficients, limits, masses[[0, -1]], root_frequency, moments)


def overhead_power(table: Interpolant, waveform: str, binaries: Points, curves: Array) -> Array:
    """SNR² of face-on, overhead binaries with their redshifted masses, were they at 1 Gpc.

    ``curves`` has shape (binary, detector), like the result. It holds indices of the table's
    curves, and −1 for a detector that is off.
    """
    chirp_mass = binaries.chirp_mass_source * (1 + binaries.redshift)
    mass = total_mass(chirp_mass, binaries.mass_ratio)
    intrinsic = (binaries.mass_ratio, binaries.spin_1z, binaries.spin_2z)
    lightest, heaviest = table.mass_range
    position = np.column_stack(
        [
            _ratio_position(binaries.mass_ratio),
            _spin_position(binaries.spin_1z),
            _spin_position(binaries.spin_2z),
            np.log(mass / lightest) / np.log(heaviest / lightest),
        ]
    )
    integral, inside = interpolate(*_packed_factors(table), table.smooth_below, position, curves)

    outside = np.flatnonzero(~inside)
    for rows in np.array_split(outside, 1 + len(outside) // 1024):  # to bound the memory
        shapes = waveform_shapes(waveform, *(column[rows] for column in intrinsic))
        for curve in np.setdiff1d(curves[rows], -1):
            row, detector = np.nonzero(curves[rows] == curve)
            weights = node_weights(table.root_frequency, table.moments[curve], mass[rows[row]])
            integral[rows[row], detector] = np.maximum((shapes[row] * weights).sum(1), 0)
    return integral * newtonian_power(chirp_mass)[:, None]


@lru_cache(maxsize=1)
def _packed_factors(table: Interpolant) -> tuple[Array, Array]:
    return packed(table.basis), packed(table.coefficients)


def _ratio_position(mass_ratio: Array) -> Array:
    lowest = np.cbrt(_MIN_MASS_RATIO)
    return (np.cbrt(mass_ratio) - lowest) / (1 - lowest)


def _spin_position(spin: Array) -> Array:
    # Nodes crowd towards +1, where the remnant's spin and ringdown change fastest.
    lowest, highest = (np.sqrt(1 - _SPIN_CROWDING * end) for end in (-MAX_SPIN, MAX_SPIN))
    return (lowest - np.sqrt(1 - _SPIN_CROWDING * spin)) / (lowest - highest)


@lru_cache(maxsize=1)
def _grid_shapes(waveform: str) -> Array:
    """The shape at each node of the grid, which is even in the positions above."""
    ratios = np.linspace(_MIN_MASS_RATIO, 1, 100_000)
    spins = np.linspace(-MAX_SPIN, MAX_SPIN, 100_000)
    axes = [(_ratio_position(ratios), ratios), *2 * [(_spin_position(spins), spins)]]
    nodes = (np.interp(np.linspace(0, 1, n), *axis) for n, axis in zip(_GRID, axes, strict=True))
    return waveform_shapes(waveform, *np.ix_(*nodes)).reshape(np.prod(_GRID), -1)


def _smooth_below(shapes: Array, weights: Array) -> Array:
    """For each node, the position in mass up to which the integral is smooth all around it.

    Waveform models have kinks, and at extreme spins and mass ratios they change abruptly.
    """
    positions = np.linspace(0, 1, _N_MASSES)[_MASS_STRIDE - 1 :: _MASS_STRIDE]
    logs = np.log(shapes @ weights[_MASS_STRIDE - 1 :: _MASS_STRIDE].T).reshape(*_GRID, -1)
    roughness = np.zeros_like(logs)
    for axis in range(3):
        ends = [(2, 2) if other == axis else (0, 0) for other in range(4)]
        roughness += np.pad(abs(np.diff(logs, 4, axis)), ends, "edge")
    unequal = np.linspace(0, 1, _GRID[0]) < _ratio_position(np.array(_UNEQUAL))
    limit = np.where(unequal, _UNEQUAL_ROUGHNESS, _ROUGHNESS).reshape(-1, 1, 1, 1)
    n_smooth = np.logical_and.accumulate(roughness < limit, axis=-1).sum(-1)
    return minimum_filter(np.r_[-1, positions][n_smooth], 3)


class _Basis:
    """Empirical interpolation: terms are added until they describe every curve at every mass.

    Each term is one at its own pivot node and zero at the earlier ones, so the integrals at the
    pivots fix the coefficients.
    """

    def __init__(self, shapes: Array) -> None:
        self.shapes = shapes
        self.terms = np.ones((len(shapes), 1))
        self.pivots = [0]
        self.curves: list[Array] = []  # the weights of those unlike any before them

    def fit(self, weights: Array) -> Array:
        """Coefficients of shape (term, mass) for one curve's weights."""
        probes = slice(None, None, _PROBE_STRIDE)
        while True:
            errors = abs(self._residual(probes, weights)).max(0)
            missed = np.flatnonzero(errors > _TOLERANCE)
            if not len(missed):
                return self._coefficients(weights)
            if not self.curves or self.curves[-1] is not weights:
                self.curves.append(weights)
            some = missed[:: -(1 + len(missed) // _MASSES_PER_PASS)]
            self._extend(self._residual(slice(None), weights[some]))

    def _coefficients(self, weights: Array) -> Array:
        at_pivots = np.log(self.shapes[self.pivots] @ weights.T)
        return solve_triangular(self.terms[self.pivots], at_pivots, lower=True)

    def _residual(self, nodes: slice, weights: Array) -> Array:
        exact = np.log(self.shapes[nodes] @ weights.T)
        return exact - self.terms[nodes] @ self._coefficients(weights)

    def _extend(self, residual: Array) -> None:
        terms = [self.terms]
        while True:
            node, mass = divmod(int(abs(residual).argmax()), residual.shape[1])
            # A margin, for the nodes that are not probed and for curves much like this one.
            if not abs(residual[node, mass]) > _TOLERANCE / 3:
                break
            terms.append(residual[:, [mass]] / residual[node, mass])
            self.pivots.append(node)
            residual -= terms[-1] * residual[node]
        self.terms = np.hstack(terms)
