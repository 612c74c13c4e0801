"""The likelihood and its variance, in one pass over a table.

With t = weight·density at a point, and n events of n_i samples each,

    Var(ln L) = Σ_i [Σt²/(Σt)² − 1/n_i] + n²·Σt²/(Σt)²

where the last sums run over the injections. A model that predicts more than n events has that
number in place of the last n.
"""

import math
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import inlined, lean
from vamana_core.fast_math import EXP2_CONSTANTS, LEAST, floored_exp2
from vamana_core.likelihood.table import BLOCK, Table, aligned
from vamana_core.likelihood.terms import add_exact, blocks_within, envelope
from vamana_core.likelihood.total import log_likelihood_of
from vamana_core.models.protocol import N_CONSTANTS, PEAK, WEIGHT, Kernel, Term
from vamana_core.points import Array

__all__ = ["Likelihood", "Sums", "allocate_sums", "evaluate"]

# Points that were not visited may move each half of ln L, the events' and VT's, by the tolerance.
_WINDOWS, _TOLERANCE = (7.2, 10.0, math.inf), 2e-4  # the former in units of a term's reach
_THINNED_WINDOWS, _THINNED_TOLERANCE = (4.5, 7.2, math.inf), 100.0
_RUN = 1024  # points that stay in the first-level cache while every term is added to them
_NOTHING = -2000.0  # a power of two beyond float64
_ONE = np.float32(1)


class Likelihood(NamedTuple):
    """ln L, and its variance due to the events' samples and to the injections."""

    value: float
    event_variance: float
    injection_variance: float


class Sums(NamedTuple):
    """Scratch space, and each group's Σt as last evaluated."""

    totals: Array
    constants: Array  # (term, constant), with the weight in the peak
    log2_peaks: Array
    windows: Array  # (term, 2): the blocks to visit in the present group
    values: Array  # float32: t at a run of points, or else at every point, up to a group's factor
    exp2_constants: tuple[np.float32, ...] = EXP2_CONSTANTS


def allocate_sums(table: Table, n_terms: int, *, keeps_values: bool = False) -> Sums:
    """Room for this many terms."""
    return Sums(
        totals=np.empty(len(table.log_scale)),
        constants=np.zeros((n_terms, N_CONSTANTS)),
        log2_peaks=np.empty(n_terms),
        windows=np.empty((n_terms, 2), np.int64),
        values=aligned(len(table.log2_weight) + _RUN if keeps_values else _RUN),
    )


@inlined
def _set_windows(table: Table, sums: Sums, group: int, reach: float) -> float:
    """Return an upper bound on the Σt that they leave out."""
    blocks, start, stop, missed = table.blocks, table.starts[group], table.starts[group + 1], 0.0
    for k in range(len(sums.windows)):
        constants, tails = sums.constants[k], 0.0
        low, high = blocks_within(constants, table, group, reach)
        sums.windows[k, 0], sums.windows[k, 1] = low, high
        if low > start:
            tails += blocks[2, low - 1] * envelope(constants, np.float32(blocks[1, low - 1]))
        if high < stop:
            tails += blocks[3, high] * envelope(constants, np.float32(blocks[0, high]))
        missed += constants[PEAK] * tails
    return missed


@inlined
def _largest_exponent(kernel: Kernel, table: Table, sums: Sums, group: int) -> float:
    """About the largest log2 t of any one term within a group."""
    start, stop, top = table.starts[group], table.starts[group + 1], _NOTHING
    for k in range(len(sums.windows)):
        term, largest = kernel.term(sums.constants[k], table), np.int32(_NOTHING)
        for i in range(np.uint64(BLOCK * start), np.uint64(BLOCK * stop)):
            exponent = term.log2_shape(table.columns, i, table.log2_weight[i])
            largest = max(
                largest, np.int32(max(exponent, np.float32(_NOTHING)))
            )  # which vectorises
        top = max(top, float(largest) + sums.log2_peaks[k])
    return top


@inlined
def _add_term(
    term: Term,
    table: Table,
    start: int,
    stop: int,
    shift: float,
    values: Array,
    constants: tuple[np.float32, ...],
) -> None:
    columns, log2_weight = table.columns, table.log2_weight
    first, offset = np.uint64(start), np.float32(shift)
    for i in range(np.uint64(stop - start)):
        values[i] += floored_exp2(
            term.log2_shape(columns, first + i, log2_weight[first + i] + offset), constants
        )


@inlined
def _sum_windows(
    kernel: Kernel, table: Table, sums: Sums, group: int, top: float
) -> tuple[float, float]:
    """Σt and Σt² in units of 2^top. A subset's points stand for those of the whole."""
    total, squares, stop = 0.0, 0.0, BLOCK * table.starts[group + 1]
    for first in range(BLOCK * table.starts[group], stop, _RUN):
        last = min(first + _RUN, stop)
        values = sums.values[first if len(sums.values) > _RUN else 0 :][: last - first]
        for i in range(len(values)):
            values[i] = 0
        for k in range(len(sums.windows)):
            low = max(first, BLOCK * sums.windows[k, 0])
            high = min(last, BLOCK * sums.windows[k, 1])
            if low < high:
                term = kernel.term(sums.constants[k], table)
                shift, into = sums.log2_peaks[k] - top, values[low - first :]
                _add_term(term, table, low, high, shift, into, sums.exp2_constants)
        part, part_squares, inclusion = np.float32(0), np.float32(0), table.inclusion[first:]
        for i in range(len(values)):
            part += values[i]
            part_squares += values[i] * values[i] * (inclusion[i] if len(inclusion) else _ONE)
        total, squares = total + float(part), squares + float(part_squares)
    return total, squares


@lean
def evaluate(kernel: Kernel, table: Table, sums: Sums, position: Array, limit: float) -> Likelihood:
    """The likelihood at a position; or zero at once, if the injections exceed a variance limit.

    Each term is summed within its window. Where a group is reached only by far tails, so that the
    rest could matter, all of it is summed.
    """
    totals, n_events, highest = sums.totals, table.n_events, _NOTHING
    for group in range(table.n_exact):
        totals[group] = 0.0
    for k in range(len(position)):
        constants = sums.constants[k]
        kernel.prepare(position[k], table, constants)
        constants[PEAK] *= position[k, WEIGHT]
        if not constants[PEAK] < math.inf:  # a fault of the model, which must not pass for zero
            return Likelihood(math.nan, math.nan, math.nan)
        sums.log2_peaks[k] = max(np.log2(constants[PEAK]), _NOTHING)
        highest = max(highest, sums.log2_peaks[k])
        add_exact(kernel.term(constants, table), table, constants[PEAK], totals)

    events, injections, highest_peak = table.n_exact - table.inverse_samples, 0.0, 2.0**highest
    reaches, tolerance = _WINDOWS, _TOLERANCE
    if len(table.inclusion):
        reaches, tolerance = _THINNED_WINDOWS, _THINNED_TOLERANCE
    for group in range(len(totals) - 1, table.n_exact - 1, -1):
        top, unit = highest, highest_peak
        size = BLOCK * (table.starts[group + 1] - table.starts[group])
        floor = len(position) * size * LEAST * unit
        for reach in reaches:
            missed = floor + _set_windows(table, sums, group, reach)
            if reach == math.inf:
                top = _largest_exponent(kernel, table, sums, group)
                unit = 2.0**top
            total, squares = _sum_windows(kernel, table, sums, group, top)
            if missed * n_events <= tolerance * total * unit:
                break
        totals[group] = total * unit
        if group < n_events:
            events += squares / total**2
        else:
            # Not below n, or a population could hide between the injections by expecting none.
            expected = totals[group] * math.exp(table.log_scale[group])
            count = max(expected, n_events) if table.predicts_rate else n_events
            injections = count**2 * squares / total**2
            if injections > limit:
                return Likelihood(-math.inf, math.inf, injections)
    value = log_likelihood_of(totals, table)
    if value == -math.inf:
        return Likelihood(value, math.inf, math.inf)
    return Likelihood(value, max(events, 0.0), injections)
