"""The smoothness r_eff = mean(m)/max(m) of a mixture's bin probabilities m, and the cut prior."""

import numpy as np

from vamana_core.compiled import entry_point, lean
from vamana_core.models.protocol import WEIGHT, Kernel
from vamana_core.points import Array

__all__ = ["draw_prior", "is_smooth", "smoothness"]


@lean
def smoothness(kernel: Kernel, position: Array, bins: Array) -> float:
    """r_eff. ``bins`` is scratch space."""
    for j in range(len(bins)):
        bins[j] = 0.0
    for k in range(len(position)):
        kernel.add_bins(position[k], bins)
    total, largest = 0.0, 1e-300
    for j in range(len(bins)):
        total, largest = total + bins[j], max(largest, bins[j])
    return total / (len(bins) * largest)


@lean
def is_smooth(kernel: Kernel, position: Array, bins: Array) -> bool:
    """Whether the prior keeps this position."""
    return kernel.threshold == 0 or smoothness(kernel, position, bins) > kernel.threshold


@entry_point
def _draw_smooth(
    kernel: Kernel, positions: Array, bins: Array, max_trials: int, rng: np.random.Generator
) -> tuple[int, int]:
    found = trials = 0
    while found < len(positions) and trials < max_trials:
        position, total = positions[found], 0.0
        kernel.draw(position, rng)
        for k in range(len(position)):
            position[k, WEIGHT] = rng.standard_exponential()
            total += position[k, WEIGHT]
        for k in range(len(position)):
            position[k, WEIGHT] /= total
        trials += 1
        found += is_smooth(kernel, position, bins)
    return found, trials


def draw_prior(
    kernel: Kernel, count: int, rng: np.random.Generator, max_trials: int = 2**62
) -> tuple[Array, int]:
    """Up to ``count`` independent prior draws that meet the threshold, and the trials used."""
    positions, bins = np.empty((count, *kernel.shape)), np.empty(len(kernel.bin_edges) - 1)
    found, trials = _draw_smooth(kernel, positions, bins, max_trials, rng)
    return positions[:found], trials
