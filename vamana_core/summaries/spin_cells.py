"""From the cells of one spin variable to those of the other, χ_eff = (s1z + q·s2z)/(1 + q)."""

from functools import cache

import numpy as np

from vamana_core.isotropic_spins import aligned_spin_cdf
from vamana_core.models.tabulation import centres
from vamana_core.points import MAX_SPIN, Array
from vamana_core.summaries.population import UNBOUNDED, Ranges

__all__ = ["RATIO_CELLS", "SPINS", "is_linear", "overlap", "spin_cells", "spin_share"]

SPINS = ("aligned_spin", "chi_eff")
RATIO_CELLS = 10
"""The equal cells of q, at whose centres one spin quantity is turned into the other."""

_RATIOS = centres(0, 1, RATIO_CELLS).tolist()
_SUBCELLS = 8


def overlap(axis: Array, low: Array | float, high: Array | float) -> Array:
    """The share of each cell about these even centres that lies between the limits."""
    step = axis[1] - axis[0]
    inside = np.minimum(high, axis + step / 2) - np.maximum(low, axis - step / 2)
    return np.maximum(inside / step, 0).astype(np.float32)


def is_linear(variable: str, quantity: str, where: Ranges) -> bool:
    """Whether `spin_cells` of a weighted sum of tables is the same sum of each one's."""
    return variable == "chi_eff" or "chi_eff" not in (quantity, *where)


def spin_cells(table: Array, variable: str, quantity: str, where: Ranges) -> Array:
    """The probabilities of a quantity's cells, with the other spin quantity within its range.

    ``table`` has those of ``variable`` over (draw, m1, q, cell), with `RATIO_CELLS` of q or one.
    """
    (other,) = set(SPINS) - {quantity}
    if quantity == variable and other not in where:
        return table
    convert = _from_chi_eff if variable == "chi_eff" else _from_aligned_spin
    cells = np.empty((*table.shape[:2], RATIO_CELLS, table.shape[-1]), np.float32)
    for j, ratio in enumerate(_RATIOS):
        part = table[:, :, j % table.shape[2]]
        converted = convert(
            part.reshape(-1, part.shape[-1]), ratio, quantity, where.get(other, UNBOUNDED)
        )
        cells[:, :, j] = converted.reshape(part.shape)
    return cells


def spin_share(table: Array, variable: str, where: Ranges) -> Array:
    """The probability of lying within the ranges of both spin quantities, over (draw, m1, q)."""
    inside = overlap(_axis(table), *where.get(variable, UNBOUNDED))
    return spin_cells(table, variable, variable, where) @ inside


def _axis(cells: Array) -> Array:
    return centres(-MAX_SPIN, MAX_SPIN, cells.shape[-1])


@cache
def _first_given_chi_eff(count: int, ratio: float) -> Array:
    """Over (cell of χ_eff, cell of s1z), for isotropic spins."""
    edges = np.linspace(-MAX_SPIN, MAX_SPIN, count + 1)
    fine = np.linspace(-MAX_SPIN, MAX_SPIN, _SUBCELLS * count + 1)
    second = ((1 + ratio) * edges[:, None] - (fine[1:] + fine[:-1]) / 2) / ratio
    joint = np.diff(aligned_spin_cdf(second), axis=0) * np.diff(aligned_spin_cdf(fine))
    joint = np.maximum(joint, 0).reshape(count, count, -1).sum(-1)
    return (joint / joint.sum(1, keepdims=True)).astype(np.float32)


def _from_chi_eff(cells: Array, ratio: float, quantity: str, limits: tuple[float, float]) -> Array:
    first, inside = _first_given_chi_eff(cells.shape[-1], ratio), overlap(_axis(cells), *limits)
    return cells * (first @ inside) if quantity == "chi_eff" else _flushed(cells * inside) @ first


def _from_aligned_spin(
    cells: Array, ratio: float, quantity: str, limits: tuple[float, float]
) -> Array:
    axis, cells = _axis(cells), _flushed(cells)
    if quantity == "aligned_spin":
        low, high = (((1 + ratio) * limit - axis[:, None]) / ratio for limit in limits)
        return cells * (cells @ overlap(axis, low, high).T)
    # The characteristic function of a sum is a product. No cell is rebinned, which would blur it.
    frequencies = np.pi / MAX_SPIN * np.arange((len(axis) + 1) // 2)

    def waves(share: float) -> Array:
        """Real and imaginary parts side by side, so that the products are real."""
        return (
            np.exp(1j * np.outer(axis * share, frequencies)).astype(np.complex64).view(np.float32)
        )

    first = cells * overlap(axis, *limits)
    product = (first @ waves(1 / (1 + ratio))).view(np.complex64)
    product *= (cells @ waves(ratio / (1 + ratio))).view(np.complex64)
    product[:, 0] /= 2
    found = np.maximum(product.view(np.float32) @ waves(1).T, 0)
    # A distribution as narrow as a cell rings, and cutting off what is negative adds to it.
    return found * (first.sum(1) / np.maximum(found.sum(1), 1e-30))[:, None]


def _flushed(cells: Array) -> Array:
    """Without the far tails, whose products would be subnormal and so very slow."""
    return cells * (cells > 1e-15 * cells.max(1, keepdims=True))
