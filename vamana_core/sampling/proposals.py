"""Proposals. Each returns or includes the log Hastings ratio, ln q(old | new)/q(new | old)."""

import math

import numpy as np

from vamana_core.compiled import lean
from vamana_core.models.protocol import WEIGHT
from vamana_core.points import Array

__all__ = [
    "chi_square_step",
    "choose_subset",
    "dirichlet_step",
    "guide_cdf",
    "guided_step",
    "reflected_step",
]


def guide_cdf(density: Array) -> Array:
    """The CDF for `guided_step` at the edges of equal cells, from a density at their centres.

    Half of it is flat, or a chain could not leave a place where the density is tiny.
    """
    cdf = np.concatenate([[0], np.cumsum(density / density.sum() + 1 / len(density))])
    return cdf / cdf[-1]


@lean
def guided_step(
    fraction: float, cdf: Array, reach: float, rng: np.random.Generator
) -> tuple[float, float]:
    """Move a number in [0, 1] so that its CDF changes uniformly by up to ``reach``."""
    cells = len(cdf) - 1
    cell = min(max(int(fraction * cells), 0), cells - 1)
    mass = cdf[cell + 1] - cdf[cell]
    before = cdf[cell] + (fraction * cells - cell) * mass
    low, high = max(0.0, before - reach), min(1.0, before + reach)
    after = low + (high - low) * rng.random()
    while cell > 0 and cdf[cell] > after:
        cell -= 1
    while cell < cells - 1 and cdf[cell + 1] <= after:
        cell += 1
    new_mass = cdf[cell + 1] - cdf[cell]
    way_back = min(1.0, after + reach) - max(0.0, after - reach)
    log_ratio = math.log(mass * (high - low) / (new_mass * way_back))
    return (cell + (after - cdf[cell]) / new_mass) / cells, log_ratio


@lean
def chi_square_step(width: float, step: float, rng: np.random.Generator) -> tuple[float, float]:
    """Multiply a width by χ²_ν/ν, with ν drawn afresh so that the change is about ``step``."""
    half_freedom = (1 + 2 * rng.random()) / step**2
    factor = rng.standard_gamma(half_freedom) / half_freedom
    log_ratio = half_freedom * (factor - 1 / factor) - (2 * half_freedom - 1) * math.log(factor)
    return width * factor, log_ratio


@lean
def reflected_step(
    value: float, low: float, high: float, scale: float, rng: np.random.Generator
) -> float:
    """A normal step that bounces off the ends of a range, and so is symmetric."""
    turns = (value - low + scale * rng.standard_normal()) / (2 * (high - low))
    return high - (high - low) * abs(2 * (turns - math.floor(turns)) - 1)


@lean
def choose_subset(count: int, rng: np.random.Generator) -> tuple[int, int]:
    """From one to all of so many parameters, as the bits of a number, and how many they are."""
    surely, share = int(count * rng.random()), rng.random()
    chosen = size = 0
    for index in range(count):
        if index == surely or rng.random() < share:
            chosen, size = chosen | 1 << index, size + 1
    return chosen, max(size, 1)


@lean
def dirichlet_step(position: Array, spare: Array, step: float, rng: np.random.Generator) -> float:
    """Draw the weights from a Dirichlet distribution about their present values."""
    concentration, total = 2 * len(position) / step**2, 0.0
    for k in range(len(position)):
        spare[k] = rng.standard_gamma(1 + concentration * position[k, WEIGHT])
        total += spare[k]
    log_ratio = 0.0
    for k in range(len(position)):
        old, new = position[k, WEIGHT], spare[k] / total
        log_ratio += concentration * (new * math.log(old) - old * math.log(new))
        log_ratio += math.lgamma(1 + concentration * old) - math.lgamma(1 + concentration * new)
        position[k, WEIGHT] = new
    return log_ratio
