"""One term's sums over a thinned table, to a few per cent: the sampler's inner loop."""

import math
from typing import Any

import numpy as np

from vamana_core.compiled import inlined
from vamana_core.fast_math import LEAST, rough_exp2
from vamana_core.likelihood.halves import Halves, halve
from vamana_core.likelihood.table import BLOCK, N_COLUMNS, Table, aligned
from vamana_core.likelihood.terms import add_exact, blocks_within, envelope
from vamana_core.models.protocol import CENTRE, PEAK, REACH_ABOVE, REACH_BELOW, Term
from vamana_core.points import Array

__all__ = ["halves_of", "sum_roughly"]

_FAR = 2.0  # reaches beyond the window
_TAIL_SHARE = np.float32(0.003)  # of the envelope, that a group which is far typically reaches


def halves_of(table: Table) -> Halves:
    """The table's columns and then its weights, as `sum_roughly` reads them."""
    words = aligned(N_COLUMNS // 2 + 1, len(table.log2_weight)).view(np.int32)
    return halve(np.vstack([table.columns, table.log2_weight]), words)


@inlined
def sum_roughly(term: Term, constants: Array, table: Table, halves: Halves, totals: Array) -> None:
    """Set ``totals`` to the term's sum over each group, which is above zero."""
    groups = table.groups
    columns: Any = halves  # which compiled code indexes as an array
    peak, centre = constants[PEAK], np.float32(constants[CENTRE])
    for index in range(np.uint64(table.n_exact)):
        totals[index] = peak * LEAST
    add_exact(term, table, peak, totals)
    for index in range(np.uint64(table.n_exact), np.uint64(len(totals))):
        nearest = min(max(centre, groups[0, index]), groups[1, index])
        tail = _TAIL_SHARE * groups[2, index] * envelope(constants, nearest)
        totals[index] = peak * (tail + np.float32(LEAST))
    # In units of the term's reach. What it leaves out of VT counts once for each event.
    window = math.sqrt(3 + 2 * math.log1p(table.n_events))
    lightest = np.float32(centre - (window + _FAR) * constants[REACH_BELOW])
    heaviest = np.float32(centre + (window + _FAR) * constants[REACH_ABOVE])
    for group in range(table.n_exact, len(totals)):
        if groups[0, group] < heaviest and groups[1, group] > lightest:
            low, high = blocks_within(constants, table, group, window)
            low = min(low, table.starts[group + 1] - 1)  # at least the nearest block
            high, total = max(high, low + 1), np.float32(LEAST)
            for i in range(np.uint64(BLOCK * low), np.uint64(BLOCK * high)):
                total += rough_exp2(term.log2_shape(columns, i, columns[N_COLUMNS, i]))
            totals[group] = peak * total
