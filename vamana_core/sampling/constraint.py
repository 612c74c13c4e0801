"""The smoothness r_eff = mean(m)/max(m) of a mixture's bin probabilities m, and the cut prior."""

import numpy as np

from vamana_core.compiled import entry_point, lean
from vamana_core.likelihood.total import mix
from vamana_core.models.protocol import WEIGHT, Kernel
from vamana_core.points import Array

__all__ = ["draw_prior", "smoothness"]


@lean
def smoothness(kernel: Kernel, position: Array, slots: Array, bins: Array, binned: Array) -> float:
    """r_eff. ``bins`` caches a row for each slot, where ``binned``; its last row is scratch."""
    for k in range(len(slots)):
        if not binned[slots[k]]:
            kernel.fill_bins(position[k], bins[slots[k]])
            binned[slots[k]] = True
    mixed = bins[-1]
    mix(position, slots, bins, mixed)
    total, largest = 0.0, 1e-300
    for j in range(len(mixed)):
        total, largest = total + mixed[j], max(largest, mixed[j])
    return total / (len(mixed) * largest)


@entry_point
def _draw_smooth(
    kernel: Kernel,
    positions: Array,
    slots: Array,
    bins: Array,
    binned: Array,
    max_trials: int,
    rng: np.random.Generator,
) -> tuple[int, int]:
    found = trials = 0
    while found < len(positions) and trials < max_trials:
        position, total = positions[found], 0.0
        kernel.draw(position, rng)
        for k in range(len(position)):
            position[k, WEIGHT] = rng.standard_exponential()
            total += position[k, WEIGHT]
            binned[k] = False
        for k in range(len(position)):
            position[k, WEIGHT] /= total
        trials += 1
        if kernel.threshold == 0:
            found += 1
        else:
            found += smoothness(kernel, position, slots, bins, binned) > kernel.threshold
    return found, trials


def draw_prior(
    kernel: Kernel, count: int, rng: np.random.Generator, max_trials: int = 2**62
) -> tuple[Array, int]:
    """Up to ``count`` independent prior draws that meet the threshold, and the trials used."""
    n_terms = kernel.shape[0]
    positions = np.empty((count, *kernel.shape))
    bins = np.empty((n_terms + 1, len(kernel.bin_edges) - 1))
    found, trials = _draw_smooth(
        kernel, positions, np.arange(n_terms), bins, np.empty(n_terms, bool), max_trials, rng
    )
    return positions[:found], trials
