"""The compiled inner loop of the SNR table: four-point Lagrange interpolation on even grids."""

import numpy as np

from vamana_core.compiled import compiled, entry_point, vectorised
from vamana_core.points import Array

__all__ = ["interpolate", "packed"]

_LANES = 16  # terms are padded to a multiple of this, so that the vector loops have no remainder
_CACHE_LINE = 64  # bytes
# An unsigned index needs no check for wrapping round, which would stop the vectorisation.
_ONE, _TWO, _THREE = np.arange(1, 4, dtype=np.uint64)
_Weights = tuple[np.float32, ...]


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
        Shape (point, 4): x, y, z and m, each running from 0 to 1 over its axis.
    curves
        Shape (point, slot), like the values. A negative index gives zero.
    """
    node = np.empty(len(position), dtype=np.uint16)  # 16-bit keys sort in linear time
    _find_nodes(np.array(limits, order="C"), position, node)
    inside = node < limits.size
    # Neighbours share rows of the basis, which then stay in the cache.
    rows = np.argsort(node, kind="stable")[: np.count_nonzero(inside)]
    in_order = np.zeros((len(rows), curves.shape[1]))
    _fill(basis, coefficients, position.take(rows, 0), curves.take(rows, 0), in_order)
    values = np.zeros(curves.shape)
    values[rows] = in_order
    return values, inside


def packed(factor: Array) -> Array:
    """A factor in the form that `interpolate` takes: float32, in whole cache lines."""
    *shape, n_terms = factor.shape
    shape.append(n_terms + -n_terms % _LANES)
    n_bytes = 4 * int(np.prod(shape))
    memory = np.zeros(n_bytes + _CACHE_LINE, dtype=np.uint8)
    aligned = memory[-memory.ctypes.data % _CACHE_LINE :][:n_bytes]
    padded = aligned.view(np.float32).reshape(shape)
    padded[..., :n_terms] = factor
    return padded


@entry_point
def _find_nodes(limits: Array, position: Array, node: Array) -> None:
    """The flat index of the node nearest to each point, or their number where it is undefined."""
    flat = limits.ravel()
    for row in range(len(position)):
        index, within = 0, True
        for axis in range(3):
            within &= 0 <= position[row, axis] <= 1
            length = limits.shape[axis]
            index = index * length + int(position[row, axis] * (length - 1) + 0.5)
        node[row] = index if within and 0 <= position[row, 3] <= flat[index] else len(flat)


@compiled
def _stencil(position: float, n_nodes: int) -> tuple[np.uint64, _Weights]:
    """The first of the four nearest nodes, and their weights."""
    index = position * (n_nodes - 1)
    first = min(max(int(index) - 1, 0), n_nodes - 4)
    a = index - first
    b, c, d = a - 1, a - 2, a - 3
    return np.uint64(first), (
        np.float32(-b * c * d / 6),
        np.float32(a * c * d / 2),
        np.float32(-a * b * d / 2),
        np.float32(a * b * c / 6),
    )


@vectorised
def _along(array: Array, row: np.uint64, first: np.uint64, weights: _Weights, term: int) -> float:
    """Interpolate one term along the middle axis."""
    return (
        weights[0] * array[row, first, term]
        + weights[1] * array[row, first + _ONE, term]
        + weights[2] * array[row, first + _TWO, term]
        + weights[3] * array[row, first + _THREE, term]
    )


@vectorised
def _evaluate(
    basis: Array, coefficients: Array, position: Array, curves: Array, values: Array
) -> None:
    terms = np.empty(basis.shape[3], dtype=np.float32)
    for row in range(len(position)):
        x, by_x = _stencil(position[row, 0], basis.shape[0])
        y, by_y = _stencil(position[row, 1], basis.shape[1])
        z, by_z = _stencil(position[row, 2], basis.shape[2])
        m, by_m = _stencil(position[row, 3], coefficients.shape[1])
        terms[:] = 0
        for i in range(4):
            plane = basis[x + np.uint64(i)]
            for k in range(len(terms)):
                terms[k] += by_x[i] * (
                    by_y[0] * _along(plane, y, z, by_z, k)
                    + by_y[1] * _along(plane, y + _ONE, z, by_z, k)
                    + by_y[2] * _along(plane, y + _TWO, z, by_z, k)
                    + by_y[3] * _along(plane, y + _THREE, z, by_z, k)
                )
        for slot in range(curves.shape[1]):
            if curves[row, slot] >= 0:
                curve, total = np.uint64(curves[row, slot]), np.float32(0)
                for k in range(len(terms)):
                    total += terms[k] * _along(coefficients, curve, m, by_m, k)
                values[row, slot] = np.exp(np.float64(total))


@entry_point
def _fill(basis: Array, coefficients: Array, position: Array, curves: Array, values: Array) -> None:
    _evaluate(basis, coefficients, position, curves, values)
