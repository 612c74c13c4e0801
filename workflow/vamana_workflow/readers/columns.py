"""Columns of numbers from HDF5 and Zarr, checked before anything is computed from them."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vamana_core.cosmology import MAX_REDSHIFT
from vamana_core.errors import InputError
from vamana_core.points import Array

__all__ = [
    "COSINE",
    "DISTANCE",
    "FINITE",
    "MAGNITUDE",
    "MASS",
    "MASS_RATIO",
    "MAX_INJECTIONS",
    "MAX_SAMPLES",
    "NON_NEGATIVE",
    "POSITIVE",
    "REDSHIFT",
    "SPIN",
    "Quantity",
    "count_rows",
    "read_columns",
    "read_fields",
]

MAX_SAMPLES = 10_000_000
MAX_INJECTIONS = 50_000_000
_TINY, _HUGE = 1e-300, 1e300


@dataclass(frozen=True)
class Quantity:
    """The values that a column may hold, ends included, and how to say so."""

    low: float
    high: float
    requirement: str

    def check(self, name: str, values: Array, lines: Sequence[int] | None = None) -> None:
        """Refuse values outside the range, and NaN. A text file gives the line of each row."""
        bad = np.flatnonzero(~((self.low <= values) & (values <= self.high)))
        if len(bad):
            place = f"on line {lines[bad[0]]}" if lines else f"in row {bad[0] + 1}"
            raise InputError(
                f"{name} is {values[bad[0]]:g} {place} ({len(bad)} of {len(values)} "
                f"rows are out of range), but must be {self.requirement}. Correct the file."
            )


MASS = Quantity(1e-3, 1e6, "in solar masses, from 0.001 to 1e6")
MASS_RATIO = Quantity(1e-6, 1.0, "m2/m1, from 1e-6 to 1")
SPIN = Quantity(-1.0, 1.0, "a dimensionless spin, from -1 to 1")
MAGNITUDE = Quantity(0.0, 1.0, "a spin magnitude, from 0 to 1")
COSINE = Quantity(-1.0, 1.0, "a cosine, from -1 to 1")
FINITE = Quantity(-_HUGE, _HUGE, "finite")
DISTANCE = Quantity(1e-6, 1e7, "in Mpc, from 1e-6 to 1e7")
REDSHIFT = Quantity(0.0, MAX_REDSHIFT, f"from 0 to {MAX_REDSHIFT:g}")
POSITIVE = Quantity(_TINY, _HUGE, "positive and finite")
NON_NEGATIVE = Quantity(0.0, _HUGE, "finite and not negative")


def _array(column: Any) -> Any:
    """A list from JSON as an array, in which null is NaN. Anything else stays as it is."""
    try:
        return np.array(column, np.float64) if isinstance(column, list | tuple) else column
    except (TypeError, ValueError, OverflowError):
        return np.array(None)  # which is no column


def count_rows(
    table: Any, names: Collection[str], *, max_rows: int, text: Collection[str] = ()
) -> int:
    """The one length of these columns, of a group or a dataset of records. No value is read.

    Each holds numbers, but for those named in ``text``.
    """
    records = getattr(getattr(table, "dtype", None), "fields", None)
    if records is None and hasattr(table, "dtype"):
        table = {}  # a plain array has no columns
    if missing := [name for name in names if (records or table).get(name) is None]:
        raise InputError(
            f"has no column {' or '.join(missing)}. Give a file with {', '.join(names)}."
        )
    lengths = {}
    for name in names:
        column = table if records else table[name]
        shape = getattr(column, "shape", None)
        if not shape or math.prod(shape) != max(shape):
            raise InputError(f"{name} is not a column of numbers. Store it as a 1-D float array.")
        dtype = records[name][0] if records else column.dtype
        if dtype.kind not in ("SO" if name in text else "fiu"):
            wanted = "text" if name in text else "numbers"
            raise InputError(
                f"{name} is not a column of {wanted}: it has the wrong type ({dtype}). "
                "Correct the file."
            )
        lengths[name] = max(shape)
    rows = max(lengths.values())
    if min(lengths.values()) < rows:
        listed = ", ".join(f"{name} {length}" for name, length in lengths.items())
        raise InputError(f"its columns differ in length ({listed}). Write the file again.")
    if not 0 < rows <= max_rows:
        raise InputError(f"has {rows:,} rows. Give a file of 1 to {max_rows:,}.")
    return rows


def read_columns(
    group: Any, quantities: Mapping[str, Quantity], *, max_rows: int
) -> dict[str, Array]:
    """The named arrays of an HDF5 group, xarray dataset or JSON object, as float64 of one length.

    Shapes and types are checked first, so an oversized file is refused without being read.
    """
    group = {name: _array(group.get(name)) for name in quantities}
    count_rows(group, quantities, max_rows=max_rows)
    columns = {name: np.asarray(group[name][...], np.float64).ravel() for name in quantities}
    for name, quantity in quantities.items():
        quantity.check(name, columns[name])
    return columns


def read_fields(
    table: Any, quantities: Mapping[str, Quantity], *, max_rows: int
) -> dict[str, Array]:
    """`read_columns` for the fields of an HDF5 dataset of records."""
    if table.ndim != 1 or not 0 < len(table) <= max_rows:
        raise InputError(f"has a table of {table.size:,} rows. Give one of 1 to {max_rows:,}.")
    rows = table.fields(list(quantities))[()]
    columns = {name: rows[name] for name in quantities}
    return read_columns(columns, quantities, max_rows=max_rows)
