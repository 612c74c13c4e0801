"""One term's sums over every group of points: the inner loop of the whole program."""

import math
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import lean, vectorised
from vamana_core.fast_math import FLOOR, exp2, exp2_of_fraction
from vamana_core.likelihood.table import LANES, Table
from vamana_core.models.protocol import Term
from vamana_core.points import Array

__all__ = ["TermSums", "allocate_sums", "sum_group_whole", "sum_term"]

_EXACT_FLOOR = np.float32(-600)  # as the FLOOR, in float64: far below any sum that counts
_RUN = 1024  # points summed in float32 before the sum moves to float64


class TermSums(NamedTuple):
    """Cached sums of t = weight·density, over (slot, group). A slot holds one term."""

    total: Array  # Σt over the window
    norm: Array  # √Σt² over the window
    missed: Array  # an upper bound on the Σt that was left out
    rough: Array  # total + missed as first summed, which depends on the term alone
    unit: Array  # t = unit·values
    window: Array  # (slot, group, 2): the points that were visited
    values: Array  # (slot, point), float32


def allocate_sums(table: Table, n_slots: int) -> TermSums:
    """Room for this many terms."""
    shape = (n_slots, len(table.log_scale))
    total, norm, missed, rough, unit = np.zeros((5, *shape))
    values = np.empty((n_slots, len(table.chirp_mass)), np.float32)
    return TermSums(total, norm, missed, rough, unit, np.zeros((*shape, 2), np.int64), values)


@vectorised
def _sum_exact(term: Term, columns: Array, count: int, total: Array, rough: Array) -> None:
    """The sums of the leading groups of one point, whose weight is 1. None is missed."""
    for i in range(np.uint64(count)):
        x = term.log2_shape(columns, i)
        whole = np.floor(x)
        power = np.int64((np.int32(max(whole, _EXACT_FLOOR)) + 1023) << 52).view(np.float64)
        total[i] = term.peak * power * exp2_of_fraction(x - whole) if x > _EXACT_FLOOR else 0.0
    for i in range(np.uint64(count)):
        rough[i] = total[i] + term.peak * 2.0 ** float(FLOOR)


@vectorised
def _sum_points(
    term: Term, columns: Array, log2_weight: Array, values: Array, start: int, stop: int, top: float
) -> tuple[float, float]:
    """Store weight·shape/2^top for a range of points; return the sum and the sum of squares."""
    total, squares, shift = 0.0, 0.0, np.float32(top)
    for first in range(start, stop, _RUN):
        run_total, run_squares = np.float32(0), np.float32(0)
        low, high = np.uint64(first), np.uint64(min(first + _RUN, stop))
        # Two loops, because one would need more registers than there are.
        for i in range(low, high):
            values[i] = log2_weight[i] + term.log2_shape(columns, i) - shift
        for i in range(low, high):
            value = exp2(values[i])
            values[i] = value
            run_total += value
            run_squares += value * value
        total += float(run_total)
        squares += float(run_squares)
    return total, squares


@lean
def _first_above(sorted_values: Array, start: int, stop: int, value: float) -> int:
    if value < sorted_values[start]:
        return start
    if value >= sorted_values[stop - 1]:
        return stop
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (start, middle) if sorted_values[middle] > value else (middle + 1, stop)
    return start


@lean
def _sum_window(
    term: Term, table: Table, sums: TermSums, slot: int, group: int, low: int, high: int, top: float
) -> None:
    total, squares = _sum_points(
        term, table.columns, table.log2_weight, sums.values[slot], low, high, top
    )
    unit = term.peak if top == 0 else term.peak * 2.0**top
    sums.total[slot, group] = unit * total
    sums.norm[slot, group] = unit * math.sqrt(squares)
    sums.unit[slot, group] = unit
    sums.window[slot, group, 0] = low
    sums.window[slot, group, 1] = high


@lean
def sum_term(term: Term, table: Table, sums: TermSums, slot: int) -> None:
    """Sum a term over the points within its chirp-mass window, and bound what that leaves out."""
    if table.n_exact:
        _sum_exact(term, table.columns, table.n_exact, sums.total[slot], sums.rough[slot])
    for group in range(table.n_exact, len(table.log_scale)):
        start, stop = table.starts[group], table.starts[group + 1]
        low, high = start, stop
        if stop - start > LANES:
            low = _first_above(table.chirp_mass, start, stop, term.window_low)
            high = _first_above(table.chirp_mass, start, stop, term.window_high)
            if low < high:
                low -= (low - start) % LANES
                high = min(stop, high + (low - high) % LANES)
        _sum_window(term, table, sums, slot, group, low, high, 0.0)
        missed = (stop - start) * 2.0 ** float(FLOOR)
        if low > start:
            missed += table.weight_up_to[low - 1] * term.envelope(table.chirp_mass[low - 1])
        if high < stop:
            missed += table.weight_from[high] * term.envelope(table.chirp_mass[high])
        sums.missed[slot, group] = term.peak * missed
        sums.rough[slot, group] = sums.total[slot, group] + term.peak * missed


@vectorised
def _largest_exponent(
    term: Term, columns: Array, log2_weight: Array, start: int, stop: int
) -> float:
    top = np.float32(-2000)  # beyond float64: the sum is zero if nothing exceeds this
    for i in range(np.uint64(start), np.uint64(stop)):
        top = max(top, log2_weight[i] + term.log2_shape(columns, i))
    return float(top)


@lean
def sum_group_whole(term: Term, table: Table, sums: TermSums, slot: int, group: int) -> None:
    """Sum a term over all of one group, accurately however far in its tail the group lies."""
    start, stop = table.starts[group], table.starts[group + 1]
    top = _largest_exponent(term, table.columns, table.log2_weight, start, stop)
    _sum_window(term, table, sums, slot, group, start, stop, top)
    sums.missed[slot, group] = 0.0
