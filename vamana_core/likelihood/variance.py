"""Var(ln L) = Σ_i [Σt²/(Σt)² − 1/n_i] + n²·Σt²/(Σt)², the last sums over the injections."""

import numpy as np

from vamana_core.compiled import lean, vectorised
from vamana_core.likelihood.table import Table
from vamana_core.likelihood.term_sums import TermSums
from vamana_core.models.protocol import WEIGHT
from vamana_core.points import Array

__all__ = ["RUN", "variance_parts", "variance_within"]

RUN = 2048
"""Length of the float32 scratch array, which stays in the first-level cache."""

_NEGLIGIBLE = 1e-8  # of a term's √Σt² relative to the group's sum


@vectorised
def _add_scaled(target: Array, values: Array, factor: np.float32) -> None:
    for i in range(len(values)):
        target[i] += factor * values[i]


@vectorised
def _drain_squares(values: Array) -> float:
    """The sum of squares; the values are reset to a size whose square is tiny but normal."""
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i] * values[i]
        values[i] = np.float32(1e-15)
    return float(total)


@lean
def _exact(
    table: Table,
    sums: TermSums,
    position: Array,
    slots: Array,
    total: float,
    group: int,
    run: Array,
) -> float:
    """Σt²/(Σt)² of one group. ``run`` starts and ends as zeros, in effect."""
    if len(slots) == 1:
        return (sums.norm[slots[0], group] / total) ** 2
    result, stop = 0.0, table.starts[group + 1]
    for first in range(table.starts[group], stop, RUN):
        last = min(first + RUN, stop)
        for k in range(len(slots)):
            slot, share = slots[k], position[k, WEIGHT] / total
            low, high = (
                max(first, sums.window[slot, group, 0]),
                min(last, sums.window[slot, group, 1]),
            )
            if low < high and share * sums.norm[slot, group] > _NEGLIGIBLE:
                factor = np.float32(share * sums.unit[slot, group])
                _add_scaled(run[low - first :], sums.values[slot, low:high], factor)
        result += _drain_squares(run[: last - first])
    return result


@lean
def _bounds(
    sums: TermSums, position: Array, slots: Array, total: float, group: int
) -> tuple[float, float]:
    """Σt²/(Σt)² if the terms shared no point, and if they were proportional on all."""
    apart, together = 0.0, 0.0
    for k in range(len(slots)):
        norm = position[k, WEIGHT] * sums.norm[slots[k], group] / total
        apart += norm * norm
        together += norm
    return apart, min(1.0, together * together)


@lean
def variance_parts(
    table: Table, sums: TermSums, position: Array, slots: Array, totals: Array, run: Array
) -> tuple[float, float]:
    """The variance of ln L due to the events' samples, and that due to the injections."""
    n_events = table.n_events
    events = table.n_exact - table.inverse_samples
    for event in range(table.n_exact, n_events):
        events += _exact(table, sums, position, slots, totals[event], event, run)
    injections = 0.0
    if len(totals) > n_events:
        injections = _exact(table, sums, position, slots, totals[n_events], n_events, run)
    return max(events, 0.0), n_events**2 * injections


@lean
def variance_within(
    table: Table,
    sums: TermSums,
    position: Array,
    slots: Array,
    totals: Array,
    run: Array,
    limit: float,
) -> bool:
    """Whether the variance is at most ``limit``. Points are visited only until bounds decide."""
    n_events = table.n_events
    least = most = table.n_exact - table.inverse_samples
    for group in range(table.n_exact, len(totals)):
        low, high = _bounds(sums, position, slots, totals[group], group)
        factor = n_events**2 if group == n_events else 1
        least, most = least + factor * low, most + factor * high
    for group in range(len(totals) - 1, table.n_exact - 1, -1):  # the injections usually decide
        if most <= limit or least > limit:
            break
        low, high = _bounds(sums, position, slots, totals[group], group)
        exact = _exact(table, sums, position, slots, totals[group], group, run)
        factor = n_events**2 if group == n_events else 1
        least, most = least + factor * (exact - low), most + factor * (exact - high)
    return most <= limit
