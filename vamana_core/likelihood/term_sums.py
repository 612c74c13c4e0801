"""One term's sums over every group of points: the inner loop of the whole program."""

import math
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import inlined, lean
from vamana_core.fast_math import FLOOR, LOG2_E, exp2, exp2_of_fraction, rough_exp2
from vamana_core.likelihood.table import BLOCK, Table, aligned
from vamana_core.models.protocol import Term
from vamana_core.points import Array

__all__ = [
    "TermSums",
    "allocate_sums",
    "sum_further",
    "sum_group",
    "sum_points",
    "sum_roughly",
    "sum_term",
]

_WINDOW, _WIDE_WINDOW, _ROUGH_WINDOW = 6.5, 9.5, 4.0  # in units of a term's reach
_EXACT_FLOOR = np.float32(-600)  # as the FLOOR, in float64: far below any sum that counts
_LEAST = 2.0 ** float(FLOOR)
_RUN = 1024  # points summed in float32 before the sum moves to float64
_FEW_BLOCKS = 8  # which are quicker to sum than to search
_TAIL_SHARE = np.float32(0.1)  # of the envelope that a group outside the window typically reaches


class TermSums(NamedTuple):
    """Cached sums of t = weight·density, over (slot, group). A slot holds one term."""

    total: Array  # Σt over the window
    norm: Array  # √Σt² over the window
    missed: Array  # an upper bound on the Σt that was left out
    rough: Array  # total + missed as first summed, which depends on the term alone
    top: Array  # t was summed in units of peak·2^top
    window: Array  # (slot, group, 2): the blocks that were visited
    injections: Array  # (slot, injection), float32: t in those units
    scratch: Array  # float32


def allocate_sums(table: Table, n_slots: int) -> TermSums:
    """Room for this many terms."""
    shape = (n_slots, len(table.log_scale))
    total, norm, missed, rough, top = np.zeros((5, *shape))
    injections = aligned(n_slots, BLOCK * int(table.starts[-1] - table.starts[table.n_events]))
    window = np.zeros((*shape, 2), np.int64)
    return TermSums(total, norm, missed, rough, top, window, injections, aligned(_RUN))


@inlined
def _envelope(term: Term, chirp_mass: np.float32) -> np.float32:
    """An upper bound on density/peak at this chirp mass and all farther from the centre."""
    offset = chirp_mass - np.float32(term.centre)
    distance = offset / np.float32(term.reach_above if offset > 0 else term.reach_below)
    return exp2(np.float32(-LOG2_E / 2) * distance * distance)


@inlined
def _sum_exact(term: Term, columns: Array, count: int, total: Array, rough: Array) -> None:
    """The sums of the leading groups of one point, whose weight is 1. None is missed."""
    for i in range(np.uint64(count)):
        x = term.log2_shape(columns, i)
        whole = np.floor(x)
        power = np.int64((np.int32(max(whole, _EXACT_FLOOR)) + 1023) << 52).view(np.float64)
        total[i] = term.peak * power * exp2_of_fraction(x - whole) if x > _EXACT_FLOOR else 0.0
    for i in range(np.uint64(count)):
        rough[i] = total[i] + term.peak * _LEAST


@inlined
def sum_points(
    term: Term, table: Table, start: int, stop: int, top: float, values: Array
) -> tuple[float, float]:
    """Set ``values`` to weight·shape/2^top for a short range; return Σ and the sum of squares."""
    columns, log2_weight, first = table.columns, table.log2_weight, np.uint64(start)
    total, squares, shift = np.float32(0), np.float32(0), np.float32(top)
    # Two loops, because one would need more registers than there are.
    for i in range(np.uint64(stop - start)):
        values[i] = log2_weight[first + i] + term.log2_shape(columns, first + i) - shift
    for i in range(np.uint64(stop - start)):
        value = exp2(values[i])
        values[i] = value
        total += value
        squares += value * value
    return float(total), float(squares)


@inlined
def _first_above(ascending: Array, start: int, stop: int, value: float) -> int:
    if value < ascending[start]:
        return start
    if value >= ascending[stop - 1]:
        return stop
    while start < stop:
        middle = (start + stop) >> 1
        start, stop = (start, middle) if ascending[middle] > value else (middle + 1, stop)
    return start


@inlined
def _blocks_within(term: Term, table: Table, group: int, reach: float) -> tuple[int, int]:
    start, stop = table.starts[group], table.starts[group + 1]
    low = _first_above(table.blocks[1], start, stop, term.centre - reach * term.reach_below)
    high = _first_above(table.blocks[0], start, stop, term.centre + reach * term.reach_above)
    return low, high


@inlined
def _add_blocks(
    term: Term, table: Table, sums: TermSums, slot: int, group: int, low: int, high: int
) -> None:
    total, squares, top = 0.0, 0.0, sums.top[slot, group]
    for first in range(BLOCK * low, BLOCK * high, _RUN):
        values, last = sums.scratch, min(first + _RUN, BLOCK * high)
        if group == table.n_events:  # the variance needs these often, and the events' seldom
            values = sums.injections[slot, first - BLOCK * table.starts[group] :]
        part, part_squares = sum_points(term, table, first, last, top, values)
        total, squares = total + part, squares + part_squares
    unit = term.peak if top == 0 else term.peak * 2.0**top
    sums.total[slot, group] += unit * total
    sums.norm[slot, group] = math.hypot(sums.norm[slot, group], unit * math.sqrt(squares))


@lean
def _sum_window(
    term: Term, table: Table, sums: TermSums, slot: int, group: int, low: int, high: int
) -> None:
    """Widen the blocks that were visited to these, and bound what is still left out."""
    window, blocks = sums.window[slot, group], table.blocks
    visited = (window[0], window[1]) if window[0] < window[1] else (high, high)
    for first, last in ((low, visited[0]), (visited[1], high)):
        if first < last:
            _add_blocks(term, table, sums, slot, group, first, last)
    window[0], window[1] = low, high
    start, stop = table.starts[group], table.starts[group + 1]
    missed = BLOCK * (stop - start) * _LEAST
    if low > start:
        missed += blocks[2, low - 1] * _envelope(term, np.float32(blocks[1, low - 1]))
    if high < stop:
        missed += blocks[3, high] * _envelope(term, np.float32(blocks[0, high]))
    sums.missed[slot, group] = term.peak * missed


@inlined
def _clear(sums: TermSums, slot: int, group: int, top: float) -> None:
    sums.total[slot, group] = sums.norm[slot, group] = 0.0
    sums.window[slot, group, 0] = sums.window[slot, group, 1] = 0
    sums.top[slot, group] = top


@inlined
def sum_group(term: Term, table: Table, sums: TermSums, slot: int, group: int) -> None:
    """Sum a term over the points within its chirp-mass window, and bound what that leaves out."""
    _clear(sums, slot, group, 0.0)
    low, high = _blocks_within(term, table, group, _WINDOW)
    _sum_window(term, table, sums, slot, group, low, high)
    sums.rough[slot, group] = sums.total[slot, group] + sums.missed[slot, group]


@lean
def sum_term(term: Term, table: Table, sums: TermSums, slot: int) -> None:
    """Likewise for every group."""
    _sum_exact(term, table.columns, table.n_exact, sums.total[slot], sums.rough[slot])
    for group in range(table.n_exact, len(table.log_scale)):
        sum_group(term, table, sums, slot, group)


@inlined
def sum_roughly(term: Term, table: Table, rough: Array) -> None:
    """A term's sum over each group, above zero and to a few per cent, for the thinned table."""
    columns, log2_weight, groups = table.columns, table.log2_weight, table.groups
    _sum_exact(term, columns, table.n_exact, rough, rough)
    for index in range(np.uint64(table.n_exact), np.uint64(len(rough))):
        nearest = min(max(np.float32(term.centre), groups[0, index]), groups[1, index])
        tail = _TAIL_SHARE * groups[2, index] * _envelope(term, nearest)
        rough[index] = term.peak * (tail + np.float32(_LEAST))
    lightest = np.float32(term.centre - _ROUGH_WINDOW * term.reach_below)
    heaviest = np.float32(term.centre + _ROUGH_WINDOW * term.reach_above)
    for group in range(table.n_exact, len(rough)):
        if groups[0, group] < heaviest and groups[1, group] > lightest:
            low, high = table.starts[group], table.starts[group + 1]
            if high - low > _FEW_BLOCKS:
                low, high = _blocks_within(term, table, group, _ROUGH_WINDOW)
            total = np.float32(_LEAST)
            for i in range(np.uint64(BLOCK * low), np.uint64(BLOCK * high)):
                total += rough_exp2(log2_weight[i] + term.log2_shape(columns, i))
            rough[group] = term.peak * total


@inlined
def _largest_exponent(term: Term, table: Table, start: int, stop: int) -> float:
    top = np.float32(-2000)  # beyond float64: the sum is zero if nothing exceeds this
    for i in range(np.uint64(start), np.uint64(stop)):
        top = max(top, table.log2_weight[i] + term.log2_shape(table.columns, i))
    return float(top)


@lean
def sum_further(term: Term, table: Table, sums: TermSums, slot: int, group: int) -> None:
    """Miss less of one group: by a wider window, and the next time by all of it, in any tail."""
    low, high = _blocks_within(term, table, group, _WIDE_WINDOW)
    if high - low > sums.window[slot, group, 1] - sums.window[slot, group, 0]:
        _sum_window(term, table, sums, slot, group, low, high)
        return
    low, high = table.starts[group], table.starts[group + 1]
    _clear(sums, slot, group, _largest_exponent(term, table, BLOCK * low, BLOCK * high))
    _sum_window(term, table, sums, slot, group, low, high)
    sums.missed[slot, group] = 0.0
