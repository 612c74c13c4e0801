"""Where a term reaches within a table."""

import numpy as np

from vamana_core.compiled import inlined
from vamana_core.fast_math import LOG2_E, exp2, exp2_of_fraction
from vamana_core.likelihood.table import Table
from vamana_core.models.protocol import CENTRE, REACH_ABOVE, REACH_BELOW, Term
from vamana_core.points import Array

__all__ = ["add_exact", "blocks_within", "envelope"]

_EXACT_FLOOR = np.float32(-600)  # a power of two far below any sum that counts
_FEW_BLOCKS = 8  # which are quicker to sum than to search


@inlined
def envelope(constants: Array, chirp_mass: np.float32) -> np.float32:
    """An upper bound on density/peak at this chirp mass and all farther from the centre."""
    offset = chirp_mass - np.float32(constants[CENTRE])
    below, above = np.float32(constants[REACH_BELOW]), np.float32(constants[REACH_ABOVE])
    distance = offset / (above if offset > 0 else below)
    return exp2(np.float32(-LOG2_E / 2) * distance * distance)


@inlined
def _first_above(ascending: Array, start: int, stop: int, value: float) -> int:
    count = stop - start
    while count > 1:  # with no branch, since none could be predicted
        half = count >> 1
        start += half * (ascending[np.uint64(start + half - 1)] <= value)
        count -= half
    return start + int(ascending[np.uint64(start)] <= value)


@inlined
def blocks_within(constants: Array, table: Table, group: int, reach: float) -> tuple[int, int]:
    """Blocks that hold all of a group's points within so many times a term's reach."""
    start, stop = table.starts[group], table.starts[group + 1]
    lightest = constants[CENTRE] - reach * constants[REACH_BELOW]
    heaviest = constants[CENTRE] + reach * constants[REACH_ABOVE]
    if table.groups[1, group] <= lightest:
        return stop, stop
    if table.groups[0, group] > heaviest:
        return start, start
    if stop - start <= _FEW_BLOCKS:
        return start, stop
    low = _first_above(table.blocks[1], start, stop, lightest)
    return low, _first_above(table.blocks[0], start, stop, heaviest)


@inlined
def add_exact(term: Term, table: Table, peak: float, totals: Array) -> None:
    """Add a term to the sums of the leading groups of one point, whose weight is 1."""
    columns = table.columns
    for i in range(np.uint64(table.n_exact)):
        x = term.log2_shape(columns, i, np.float32(0))
        whole = np.floor(x)
        power = np.int64((np.int32(max(whole, _EXACT_FLOOR)) + 1023) << 52).view(np.float64)
        totals[i] += peak * power * exp2_of_fraction(x - whole) if x > _EXACT_FLOOR else 0.0
