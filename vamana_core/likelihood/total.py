"""ln L from the cached sums of the terms."""

import math

from vamana_core.compiled import lean
from vamana_core.likelihood.table import Table
from vamana_core.likelihood.term_sums import TermSums, sum_group_whole
from vamana_core.models.protocol import WEIGHT, Kernel
from vamana_core.points import Array

__all__ = ["log_likelihood", "log_likelihood_of", "mix"]

# Points that were not visited may move the events' half of ln L by this much, and VT's half too.
_TOLERANCE = 2e-4
# A group's sum below this, relative to its largest weight, is zero.
_SMALLEST_SUM = 1e-150


@lean
def mix(position: Array, slots: Array, per_slot: Array, per_group: Array) -> None:
    """Set ``per_group`` to the weighted sum of the terms' rows of ``per_slot``."""
    for group in range(len(per_group)):
        per_group[group] = 0.0
    for k in range(len(slots)):
        weight, row = position[k, WEIGHT], per_slot[slots[k]]
        for group in range(len(per_group)):
            per_group[group] += weight * row[group]


@lean
def log_likelihood_of(totals: Array, log_scale: Array, n_events: int) -> float:
    """Σ ln L_i − n·ln VT from each group's sum; −inf if any sum is zero."""
    result, product = 0.0, 1.0
    for group in range(len(totals)):
        if totals[group] < _SMALLEST_SUM:
            return -math.inf
        if group == n_events:
            result -= n_events * (math.log(totals[group]) + log_scale[group])
        else:
            result += log_scale[group]
            product *= totals[group]  # one logarithm serves many events
            if not 1e-100 < product < 1e100:
                result, product = result + math.log(product), 1.0
    return result + math.log(product)


@lean
def log_likelihood(
    kernel: Kernel,
    table: Table,
    sums: TermSums,
    position: Array,
    slots: Array,
    totals: Array,
    spare: Array,
    needed: float,
) -> float:
    """ln L, with each group's sum left in ``totals``; or −inf if it surely is below ``needed``.

    Where a group is reached only by far tails, the terms that could matter are summed again over
    all its points. ``spare`` is scratch space of the same size as ``totals``.
    """
    n_events = table.n_events
    mix(position, slots, sums.total, totals)
    mix(position, slots, sums.missed, spare)
    for event in range(n_events):
        spare[event] += totals[event]
    if len(totals) > n_events:
        spare[-1] = max(totals[-1], _SMALLEST_SUM)
    if log_likelihood_of(spare, table.log_scale, n_events) < needed:
        return -math.inf

    mix(position, slots, sums.missed, spare)
    for group in range(len(totals)):
        while spare[group] * n_events > _TOLERANCE * totals[group]:
            worst, largest = 0, 0.0
            for k in range(len(slots)):
                missed = position[k, WEIGHT] * sums.missed[slots[k], group]
                if missed > largest:
                    worst, largest = k, missed
            term = kernel.term(position[worst], table.max_log_redshift)
            sum_group_whole(term, table, sums, slots[worst], group)
            totals[group], spare[group] = 0.0, 0.0
            for k in range(len(slots)):
                totals[group] += position[k, WEIGHT] * sums.total[slots[k], group]
                spare[group] += position[k, WEIGHT] * sums.missed[slots[k], group]
    return log_likelihood_of(totals, table.log_scale, n_events)
