"""Exact observations: a text table with a row for each event."""

from pathlib import Path

import numpy as np

from vamana_core.cosmology import MAX_REDSHIFT
from vamana_core.errors import InputError
from vamana_core.points import Points
from vamana_workflow.readers.columns import MASS, MASS_RATIO, SPIN, Quantity
from vamana_workflow.readers.files import naming
from vamana_workflow.readers.text_table import read_table

__all__ = ["read_observations"]

_MAX_OBSERVATIONS = 100_000
_COLUMNS = {"chirp_mass_source": MASS, "mass_ratio": MASS_RATIO, "spin_1z": SPIN, "spin_2z": SPIN}
_REDSHIFT = Quantity(1e-9, MAX_REDSHIFT, f"above 0 and at most {MAX_REDSHIFT:g}")


def read_observations(path: Path, *, with_redshift: bool) -> tuple[list[str], Points]:
    """The events' names, and one point of unit weight for each.

    Rows without names are numbered from 1, with zeros in front so that they sort in order.
    Without ``with_redshift``, redshifts are 0.
    """
    quantities = _COLUMNS | ({"redshift": _REDSHIFT} if with_redshift else {})
    with naming(path):
        table = read_table(path, [*quantities, "event"], max_rows=_MAX_OBSERVATIONS)
        table.require(quantities)
        size = len(table.lines)
        columns = {name: table.numbers(name, quantity) for name, quantity in quantities.items()}
        named = "event" in table.cells
        names = (
            table.words("event") if named else [f"{n + 1:0{len(str(size))}}" for n in range(size)]
        )
        keys = map(str.casefold, names) if named else zip(*columns.values(), strict=True)
        first: dict[object, int] = {}
        for key, name, line in zip(keys, names, table.lines, strict=True):
            if first.setdefault(key, line) != line:
                raise InputError(
                    f"{name if named else 'an event'} is given twice, on lines {first[key]} and "
                    f"{line}. Remove one, or give each its own name in the column event."
                )
    return names, Points(**{"redshift": np.zeros(size), "weight": np.ones(size)} | columns)
