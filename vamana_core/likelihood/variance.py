"""Var(ln L) = Σ_i [Σt²/(Σt)² − 1/n_i] + n²·Σt²/(Σt)², the last sums over the injections."""

from typing import NamedTuple

import numpy as np

from vamana_core.compiled import inlined, lean
from vamana_core.likelihood.table import BLOCK, Table, aligned
from vamana_core.likelihood.term_sums import TermSums, sum_group, sum_points
from vamana_core.models.protocol import WEIGHT, Kernel
from vamana_core.points import Array

__all__ = ["Mixed", "allocate_run", "injections_exceed", "variance_parts", "variance_within"]

_RUN = 8192  # points added up at a time, in an array that stays in the first-level cache
_TINY = np.float32(1e-15)  # stands for zero; its square is still a normal number
_NEGLIGIBLE = 1e-6  # of a term's √Σt² relative to the group's sum


class Mixed(NamedTuple):
    """A position whose terms are summed in these slots, and each group's weighted total."""

    position: Array
    slots: Array
    totals: Array


def allocate_run() -> Array:
    """The scratch array that the functions here take."""
    run = aligned(_RUN)
    run[:] = _TINY
    return run


@inlined
def _add_scaled(target: Array, values: Array, count: int, factor: np.float32) -> None:
    for i in range(count):
        target[i] += factor * values[i]


@inlined
def _drain_squares(values: Array) -> float:
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i] * values[i]
        values[i] = _TINY
    return float(total)


@lean
def _exact(
    kernel: Kernel, table: Table, sums: TermSums, mixed: Mixed, group: int, run: Array
) -> float:
    """Σt²/(Σt)² of one group."""
    position, slots, total = mixed.position, mixed.slots, mixed.totals[group]
    if len(slots) == 1:
        return (sums.norm[slots[0], group] / total) ** 2
    result, start, stop = 0.0, BLOCK * table.starts[group], BLOCK * table.starts[group + 1]
    for first in range(start, stop, _RUN):
        last = min(first + _RUN, stop)
        for k in range(len(slots)):
            slot, share = slots[k], position[k, WEIGHT] / total
            low = max(first, BLOCK * sums.window[slot, group, 0])
            high = min(last, BLOCK * sums.window[slot, group, 1])
            if low < high and share * sums.norm[slot, group] > _NEGLIGIBLE:
                term, top = kernel.term(position[k], table), sums.top[slot, group]
                factor = np.float32(share * term.peak * (2.0**top if top else 1.0))
                for at in range(low, high, len(sums.scratch)):
                    count, values = min(len(sums.scratch), high - at), sums.scratch
                    if group == table.n_events:
                        values = sums.injections[slot, at - start :]
                    else:
                        sum_points(term, table, at, at + count, top, values)
                    _add_scaled(run[at - first :], values, count, factor)
        result += _drain_squares(run[: last - first])
    return result


@inlined
def _bounds(sums: TermSums, mixed: Mixed, group: int) -> tuple[float, float]:
    """Σt²/(Σt)² if the terms shared no point, and if they were proportional on all."""
    apart, together, per_total = 0.0, 0.0, 1 / mixed.totals[group]
    for k in range(len(mixed.slots)):
        norm = mixed.position[k, WEIGHT] * sums.norm[mixed.slots[k], group] * per_total
        apart += norm * norm
        together += norm
    return apart, min(1.0, together * together)


@lean
def variance_parts(
    kernel: Kernel, table: Table, sums: TermSums, mixed: Mixed, run: Array
) -> tuple[float, float]:
    """The variance of ln L due to the events' samples, and that due to the injections."""
    events, injections = table.n_exact - table.inverse_samples, 0.0
    for group in range(table.n_exact, len(mixed.totals)):
        exact = _exact(kernel, table, sums, mixed, group, run)
        if group < table.n_events:
            events += exact
        else:
            injections = table.n_events**2 * exact
    return max(events, 0.0), injections


@lean
def injections_exceed(
    kernel: Kernel, table: Table, sums: TermSums, mixed: Mixed, run: Array, limit: float
) -> bool:
    """Whether the injections alone surely put the variance above ``limit``. It sums them anew."""
    group, missed = table.n_events, 0.0
    if len(mixed.totals) == group:
        return False
    mixed.totals[group] = 0.0
    for k, slot in enumerate(mixed.slots):
        sum_group(kernel.term(mixed.position[k], table), table, sums, slot, group)
        mixed.totals[group] += mixed.position[k, WEIGHT] * sums.total[slot, group]
        missed += mixed.position[k, WEIGHT] * sums.missed[slot, group]
    visited = mixed.totals[group] / (mixed.totals[group] + missed)
    return (group * visited) ** 2 * _exact(kernel, table, sums, mixed, group, run) > 1.001 * limit


@lean
def variance_within(
    kernel: Kernel, table: Table, sums: TermSums, mixed: Mixed, run: Array, limit: float
) -> bool:
    """Whether the variance is at most ``limit``. Points are visited only until bounds decide."""
    n_events, n_groups = table.n_events, len(mixed.totals)
    least = most = table.n_exact - table.inverse_samples
    widest = 0.0
    for group in range(table.n_exact, n_groups):
        low, high = _bounds(sums, mixed, group)
        factor = n_events**2 if group == n_events else 1
        least, most = least + factor * low, most + factor * high
        widest = max(widest, factor * (high - low))
    # The loosest bounds first: usually the injections', and then a few events'.
    ceiling, floor = np.inf, widest / 4
    while ceiling > -np.inf:
        for group in range(n_groups - 1, table.n_exact - 1, -1):
            if most <= limit or least > limit:
                return most <= limit
            low, high = _bounds(sums, mixed, group)
            factor = n_events**2 if group == n_events else 1
            if floor < factor * (high - low) <= ceiling:
                exact = _exact(kernel, table, sums, mixed, group, run)
                least, most = least + factor * (exact - low), most + factor * (exact - high)
        ceiling, floor = floor, floor / 4 if floor > 1e-5 else -np.inf
    return most <= limit
