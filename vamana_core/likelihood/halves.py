"""Columns in 16 bits, two to a word. Rough sums are bound by memory, and need only three digits."""

import operator
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import overload

from vamana_core.compiled import INLINED_OPTIONS
from vamana_core.points import Array

__all__ = ["Halves", "halve"]


class Halves(NamedTuple):
    """Compiled code reads ``halves[column, point]`` as a float32, within 0.4%.

    Odd columns fall on a grid. Even ones do not, and so suit a quantity with a sharp edge.
    """

    words: Array  # (pair of columns, point), int32


def halve(columns: Array, words: Array) -> Halves:
    """Pack float32 columns into ``words``, which has half as many, rounded up."""
    bits = columns.view(np.int32)
    words[:] = 0
    words[: len(bits) // 2] = (bits[1::2] + 2**15) >> 16 & 0xFFFF
    # The upper half is read without masking the lower, so it is rounded with that in place.
    upper = np.maximum((bits[::2] & 0x7FFFFFFF) - words + 2**15, 2**23) & 0x7FFF0000
    words |= upper | (bits[::2] & -(2**31))
    return Halves(words)


@overload(operator.getitem, jit_options=INLINED_OPTIONS)
def _read(halves: Any, index: Any) -> Any:
    def read(halves: Any, index: Any) -> Any:
        word = halves.words[index[0] >> 1, index[1]]
        return np.int32(word << 16 * (index[0] & 1)).view(np.float32)

    is_ours = getattr(halves, "instance_class", None) is Halves
    return read if is_ours and isinstance(index, numba.types.BaseTuple) else None
