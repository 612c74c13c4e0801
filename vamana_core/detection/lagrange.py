"""The compiled inner loop of the SNR table: four-point Lagrange interpolation on even grids."""

import numpy as np

from vamana_core.compiled import compiled, entry_point, vectorised
from vamana_core.points import Array

__all__ = ["interpolate", "packed"]

_LANES = 16  # terms are padded to a multiple of this, so that the vector loops have no remainder


def interpolate(
    basis: Array, coefficients: Array, limits: Array, position: Array, curves: Array
) -> tuple[Array, Array]:
    """exp Σ_k basis[x, y, z, k]·coefficients[curve, m, k], and where it is defined.

    Parameters
    ----------
    basis, coefficients
        Both `packed`.
    limits
        For each node (x, y, z), the greatest m at which points nearest to it are defined.
    position
        Shape (4, point): x, y, z and m, each running from 0 to 1 over its axis.
    curves
        Shape (point, slot), like the values. A negative index gives zero.
    """
    inside: Array = np.logical_and.reduce((position >= 0) & (position <= 1))
    rows = np.flatnonzero(inside)
    nearest = np.rint(position[:3, rows].T * (np.array(limits.shape) - 1)).astype(np.intp)
    node = np.ravel_multi_index(tuple(nearest.T), limits.shape)
    inside[rows] = position[3, rows] <= limits.ravel()[node]
    # Neighbours share rows of the basis, which stay in the cache. 16-bit keys sort in linear time.
    rows = rows[np.argsort(node.astype(np.uint16), kind="stable")]
    values = np.zeros(curves.shape)
    _fill(basis, coefficients, position, rows[inside[rows]], curves, values)
    return values, inside


def packed(factor: Array) -> Array:
    """A factor in the form that `interpolate` takes: float32, with padded terms."""
    *shape, n_terms = factor.shape
    padded = np.zeros((*shape, n_terms + -n_terms % _LANES), dtype=np.float32)
    padded[..., :n_terms] = factor
    return padded


@compiled
def _stencil(position: float, n_nodes: int) -> tuple[np.uint64, tuple[np.float32, ...]]:
    """The first of the four nearest nodes, and their weights."""
    index = position * (n_nodes - 1)
    first = min(max(int(index) - 1, 0), n_nodes - 4)
    a = index - first
    b, c, d = a - 1, a - 2, a - 3
    # An unsigned index needs no check for wrapping round, which would stop the vectorisation.
    return np.uint64(first), (
        np.float32(-b * c * d / 6),
        np.float32(a * c * d / 2),
        np.float32(-a * b * d / 2),
        np.float32(a * b * c / 6),
    )


@vectorised
def _evaluate(
    basis: Array, coefficients: Array, position: Array, rows: Array, curves: Array, values: Array
) -> None:
    terms = np.empty(basis.shape[3], dtype=np.float32)
    steps = np.arange(4).astype(np.uint64)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for row in rows:
        x, by_x = _stencil(position[0, row], basis.shape[0])
        y, by_y = _stencil(position[1, row], basis.shape[1])
        z, by_z = _stencil(position[2, row], basis.shape[2])
        m, by_m = _stencil(position[3, row], coefficients.shape[1])
        terms[:] = 0
        for i in steps:
            for j in steps:
                scale = by_x[i] * by_y[j]
                for k in range(len(terms)):
                    terms[k] += scale * (
                        by_z[0] * basis[x + i, y + j, z, k]
                        + by_z[1] * basis[x + i, y + j, z + one, k]
                        + by_z[2] * basis[x + i, y + j, z + two, k]
                        + by_z[3] * basis[x + i, y + j, z + three, k]
                    )
        for slot in range(curves.shape[1]):
            if curves[row, slot] >= 0:
                curve, total = np.uint64(curves[row, slot]), np.float32(0)
                for k in range(len(terms)):
                    total += terms[k] * (
                        by_m[0] * coefficients[curve, m, k]
                        + by_m[1] * coefficients[curve, m + one, k]
                        + by_m[2] * coefficients[curve, m + two, k]
                        + by_m[3] * coefficients[curve, m + three, k]
                    )
                values[row, slot] = np.exp(np.float64(total))


@entry_point
def _fill(
    basis: Array, coefficients: Array, position: Array, rows: Array, curves: Array, values: Array
) -> None:
    _evaluate(basis, coefficients, position, rows, curves, values)
