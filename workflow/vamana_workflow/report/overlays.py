"""Curves of a user's own, read from text tables."""

from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from vamana_core.errors import InputError
from vamana_core.summaries.population import MASSES, QUANTITIES
from vamana_workflow.readers.columns import NON_NEGATIVE, REDSHIFT, SPIN, Quantity
from vamana_workflow.readers.files import naming
from vamana_workflow.readers.text_table import read_table

__all__ = ["AXES", "read_overlay"]

AXES = (*QUANTITIES, "redshift")
"""The quantities that have a figure."""

_RANGES = dict.fromkeys(MASSES, NON_NEGATIVE) | {
    "mass_ratio": Quantity(0.0, 1.0, "m2/m1, from 0 to 1"),
    "aligned_spin": SPIN,
    "chi_eff": SPIN,
    "redshift": REDSHIFT,
}
_VALUES = [f"{kind}{edge}" for kind in ("density", "rate") for edge in ("", "_05", "_95")]
_MAX_ROWS = 100_000


def read_overlay(path: str | PathLike[str]) -> xr.Dataset:
    """A table of one quantity and its ``density`` or ``rate``, labelled with the file's name."""
    path = Path(path).expanduser()
    with naming(path):
        table = read_table(path, [*AXES, *_VALUES], max_rows=_MAX_ROWS)
        axes = [name for name in AXES if name in table.cells]
        if len(axes) != 1 or not {"density", "rate"} & set(table.cells):
            raise InputError(
                f"has the columns {', '.join(table.cells)}. Give it density or rate, and exactly "
                f"one of {', '.join(AXES)}."
            )
        x = table.numbers(axes[0], _RANGES[axes[0]])
        if len(x) < 2:
            raise InputError("has one row, which makes no curve. Give two or more.")
        order = np.argsort(x, kind="stable")
        values = {
            name: (axes, table.numbers(name, NON_NEGATIVE)[order])
            for name in _VALUES
            if name in table.cells
        }
    return xr.Dataset(
        values,
        {axes[0]: x[order]},
        {"label": path.name.removesuffix(".gz").rpartition(".")[0] or path.name},
    )
