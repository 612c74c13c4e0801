"""The one-dimensional distributions that populations are built from. Arguments broadcast."""

import numpy as np
from scipy.special import exprel, ndtr, ndtri

from vamana_core.points import MAX_SPIN, Array

__all__ = [
    "cut_normal_pdf",
    "cut_normal_quantile",
    "power_law_cdf",
    "power_law_mean",
    "power_law_pdf",
    "power_law_quantile",
    "spin_pdf",
]

Value = Array | float


def cut_normal_pdf(x: Value, mean: Value, std: Value, low: float, high: float) -> Array:
    """Density of a normal cut to [low, high]."""
    area = ndtr((high - mean) / std) - ndtr((low - mean) / std)
    normal = np.exp(-0.5 * ((x - mean) / std) ** 2) / (np.sqrt(2 * np.pi) * std * area)
    return np.where((low <= x) & (x <= high), normal, 0.0)


def cut_normal_quantile(
    probability: Value, mean: Value, std: Value, low: float, high: float
) -> Array:
    """The value below which this much of `cut_normal_pdf` lies. The mean is within the cuts."""
    below, above = ndtr((low - mean) / std), ndtr((high - mean) / std)
    return np.clip(mean + std * ndtri(below + probability * (above - below)), low, high)


def spin_pdf(spin: Value, mean: Value, std: Value) -> Array:
    """Density of one aligned spin: a normal cut at ±0.99."""
    return cut_normal_pdf(spin, mean, std, -MAX_SPIN, MAX_SPIN)


def _power_law_area(slope: Value, low: Value, high: Value) -> Array:
    span = np.log(high / low)
    return low ** (1 - slope) * span * exprel((1 - slope) * span)  # smooth through slope = 1


def power_law_pdf(x: Value, slope: Value, low: Value, high: Value) -> Array:
    """Density ∝ x^(−slope) on [low, high]."""
    density = np.clip(x, low, high) ** -slope / _power_law_area(slope, low, high)
    return np.where((low <= x) & (x <= high), density, 0.0)


def power_law_cdf(x: Value, slope: Value, low: Value, high: Value) -> Array:
    """Probability below x of `power_law_pdf`."""
    return _power_law_area(slope, low, np.clip(x, low, high)) / _power_law_area(slope, low, high)


def power_law_quantile(probability: Value, slope: Value, low: Value, high: Value) -> Array:
    """The inverse of `power_law_cdf`."""
    power = np.where(slope == 1, 1e-100, 1 - slope)  # the limit at slope = 1, to rounding
    growth = np.log1p(probability * np.expm1(power * np.log(high / low))) / power
    return np.minimum(low * np.exp(growth), high)


def power_law_mean(slope: Value, low: Value, high: Value) -> Array:
    """The mean of `power_law_pdf`."""
    return _power_law_area(slope - 1, low, high) / _power_law_area(slope, low, high)
