"""ln L from each group's sum."""

import math

import numpy as np

from vamana_core.compiled import inlined
from vamana_core.likelihood.table import Table
from vamana_core.points import Array

__all__ = ["log_likelihood_of"]

# A group's sum below this, relative to its largest weight, is zero.
_SMALLEST_SUM = 1e-150
# Positive floats are ordered as their bits are.
_SMALLEST_BITS, _ONE_BITS, _INF_BITS = np.array([_SMALLEST_SUM, 1, np.inf]).view(np.int64).tolist()
_MANTISSA = 2**52 - 1
_FACTORS = 512  # below 2 each, whose product cannot overflow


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
