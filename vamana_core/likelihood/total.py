"""ln L from the cached sums of the terms."""

import math

import numpy as np

from vamana_core.compiled import inlined, lean
from vamana_core.likelihood.table import Table
from vamana_core.likelihood.term_sums import TermSums, sum_further
from vamana_core.models.protocol import WEIGHT, Kernel
from vamana_core.points import Array

__all__ = ["log_likelihood", "log_likelihood_of", "mix"]

# Points that were not visited may move the events' half of ln L by this much, and VT's half too.
_TOLERANCE = 2e-4
# A group's sum below this, relative to its largest weight, is zero.
_SMALLEST_SUM = 1e-150
# Positive floats are ordered as their bits are.
_SMALLEST_BITS, _ONE_BITS, _INF_BITS = np.array([_SMALLEST_SUM, 1, np.inf]).view(np.int64).tolist()
_MANTISSA = 2**52 - 1
_FACTORS = 512  # below 2 each, whose product cannot overflow


@inlined
def mix(position: Array, slots: Array, per_slot: Array, per_group: Array) -> None:
    """Set ``per_group`` to the weighted sum of the terms' rows of ``per_slot``."""
    for group in range(len(per_group)):
        per_group[group] = 0.0
    for k in range(len(slots)):
        weight, row = position[k, WEIGHT], per_slot[slots[k]]
        for group in range(len(per_group)):
            per_group[group] += weight * row[group]


@inlined
def _sum_logs(values: Array, log_scale: Array, count: int) -> tuple[float, int, int]:
    """Σ [ln value + log_scale] by mantissa and exponent, and bounds on the values' bits."""
    result, powers, least, most = 0.0, 0, _ONE_BITS, _ONE_BITS
    for first in range(0, count, _FACTORS):
        product = 1.0
        for i in range(np.uint64(first), np.uint64(min(first + _FACTORS, count))):
            bits = int(np.float64(values[i]).view(np.int64))
            least, most = min(least, bits), max(most, bits)
            powers += (bits >> 52) - 1023
            product *= np.int64((bits & _MANTISSA) | _ONE_BITS).view(np.float64)
            result += log_scale[i]
        result += math.log(product)
    return result + powers * math.log(2), least, most


@inlined
def log_likelihood_of(totals: Array, table: Table) -> float:
    """Σ ln L_i − n·ln VT from each group's sum; −inf if any sum is zero.

    Where the sums include a predicted rate, the last is the expected number of events, and this is
    the Poisson likelihood.
    """
    log_scale, n_events = table.log_scale, table.n_events
    result, least, most = _sum_logs(totals, log_scale, n_events)
    if least < 0 or most >= _INF_BITS:
        return math.nan
    if least < _SMALLEST_BITS:
        return -math.inf
    if len(totals) == n_events:
        return result
    if totals[n_events] < _SMALLEST_SUM:
        return -math.inf
    if table.predicts_rate:
        return result - totals[n_events] * math.exp(log_scale[n_events]) + table.rate_offset
    return result - n_events * (math.log(totals[n_events]) + log_scale[n_events])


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

    Where a group is reached only by far tails, the terms that could matter are summed over more of
    its points. ``spare`` is scratch space of the same size as ``totals``.
    """
    n_events = table.n_events
    mix(position, slots, sums.total, totals)
    if table.n_exact == len(totals):
        return log_likelihood_of(totals, table)
    mix(position, slots, sums.missed, spare)
    for event in range(n_events):
        spare[event] += totals[event]
    if len(totals) > n_events:
        spare[-1] = max(totals[-1], _SMALLEST_SUM)
    if log_likelihood_of(spare, table) < needed:
        return -math.inf

    mix(position, slots, sums.missed, spare)
    for group in range(table.n_exact, len(totals)):
        while spare[group] * n_events > _TOLERANCE * totals[group]:
            worst, largest = 0, 0.0
            for k in range(len(slots)):
                missed = position[k, WEIGHT] * sums.missed[slots[k], group]
                if missed > largest:
                    worst, largest = k, missed
            term = kernel.term(position[worst], table)
            sum_further(term, table, sums, slots[worst], group)
            totals[group], spare[group] = 0.0, 0.0
            for k in range(len(slots)):
                totals[group] += position[k, WEIGHT] * sums.total[slots[k], group]
                spare[group] += position[k, WEIGHT] * sums.missed[slots[k], group]
    return log_likelihood_of(totals, table)
