"""From the cells of one spin variable to those of the other, χ_eff = (s1z + q·s2z)/(1 + q)."""

import numpy as np

from vamana_core.distributions import MAX_SPIN
from vamana_core.isotropic_spins import aligned_spin_cdf
from vamana_core.models.tabulation import centres
from vamana_core.points import Array
from vamana_core.summaries.population import Ranges

__all__ = ["SPINS", "overlap", "spin_cells"]

SPINS = ("aligned_spin", "chi_eff")

_RATIOS = centres(0, 1, 10)
_ALL = (-np.inf, np.inf)
_SUBCELLS = 8


def overlap(axis: Array, low: Array | float, high: Array | float) -> Array:
    """The share of each cell about these even centres that lies between the limits."""
    step = axis[1] - axis[0]
    inside = np.minimum(high, axis + step / 2) - np.maximum(low, axis - step / 2)
    return np.maximum(inside / step, 0)


def spin_cells(table: Array, variable: str, quantity: str, where: Ranges) -> Array:
    """The probabilities of a quantity's cells, with the other spin quantity within its range.

    ``table`` has those of ``variable`` over (draw, m1, q, cell), with ten cells of q or one.
    """
    (other,) = set(SPINS) - {quantity}
    if quantity == variable and other not in where:
        return table
    axis = centres(-MAX_SPIN, MAX_SPIN, table.shape[-1])
    convert = _from_chi_eff if variable == "chi_eff" else _from_aligned_spin
    parts = [
        convert(table[:, :, j % table.shape[2]], axis, ratio, quantity, where.get(other, _ALL))
        for j, ratio in enumerate(_RATIOS)
    ]
    return np.stack(parts, 2)


def _from_chi_eff(
    cells: Array, axis: Array, ratio: float, quantity: str, limits: tuple[float, float]
) -> Array:
    edges = np.linspace(-MAX_SPIN, MAX_SPIN, len(axis) + 1)
    fine = np.linspace(-MAX_SPIN, MAX_SPIN, _SUBCELLS * len(axis) + 1)
    second = ((1 + ratio) * edges[:, None] - (fine[1:] + fine[:-1]) / 2) / ratio
    joint = np.diff(aligned_spin_cdf(second), axis=0) * np.diff(aligned_spin_cdf(fine))
    joint = np.maximum(joint, 0).reshape(len(axis), len(axis), -1).sum(-1)
    first_given_chi_eff = (joint / joint.sum(1, keepdims=True)).astype(np.float32)
    inside = overlap(axis, *limits).astype(np.float32)
    if quantity == "chi_eff":
        return cells * (first_given_chi_eff @ inside)
    return (cells * inside) @ first_given_chi_eff


def _from_aligned_spin(
    cells: Array, axis: Array, ratio: float, quantity: str, limits: tuple[float, float]
) -> Array:
    if quantity == "aligned_spin":
        low, high = (((1 + ratio) * limit - axis[:, None]) / ratio for limit in limits)
        return cells * (cells @ overlap(axis, low, high).T.astype(np.float32))
    # The characteristic function of a sum is a product. No cell is rebinned, which would blur it.
    period = 2 * len(axis) * (axis[1] - axis[0])
    frequencies = 2 * np.pi * np.arange(len(axis)) / period
    shares = 1 / (1 + ratio), ratio / (1 + ratio)
    waves = [np.exp(1j * np.outer(axis * share, frequencies)) for share in shares]
    first = (cells * overlap(axis, *limits).astype(np.float32)) @ waves[0].astype(np.complex64)
    product = first * (cells @ waves[1].astype(np.complex64))
    product[..., 0] /= 2
    back = np.exp(-1j * np.outer(frequencies, axis)).astype(np.complex64) / np.float32(len(axis))
    return np.maximum((product @ back).real, 0)
