"""The normal distribution's CDF for compiled code, several times as fast as erfc."""

import math

import numpy as np
from scipy.special import ndtr

from vamana_core.compiled import lean
from vamana_core.points import MAX_SPIN, Array

__all__ = ["normal_cdf", "spin_area"]

_END, _STEPS = 9, 64  # of the table, in and per standard deviation


def _tabulate_cubics() -> Array:
    x = np.linspace(-_END, _END, 2 * _END * _STEPS + 1)
    pdf = np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi)
    return np.column_stack([x, ndtr(x), pdf, -x * pdf / 2, (x**2 - 1) * pdf / 6])


_CUBICS = _tabulate_cubics()


@lean
def normal_cdf(x: float) -> float:
    """Within 1e-10, by a cubic about the nearest tabulated point."""
    x = min(max(x, -_END), _END)
    row = np.uint64((x + _END) * _STEPS + 0.5)
    d = x - _CUBICS[row, 0]
    return _CUBICS[row, 1] + d * (_CUBICS[row, 2] + d * (_CUBICS[row, 3] + d * _CUBICS[row, 4]))


@lean
def spin_area(mean: float, std: float) -> float:
    """The integral of exp(−χ²/2) over both aligned spins, within ±0.99."""
    inside = normal_cdf((MAX_SPIN - mean) / std) - normal_cdf((-MAX_SPIN - mean) / std)
    return 2 * math.pi * (std * inside) ** 2
