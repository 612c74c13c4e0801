"""Events' false-alarm rates per year: a table of our own, or GWOSC's CSV export."""

import math
import re
from pathlib import Path

import numpy as np

from vamana_core.errors import InputError
from vamana_workflow.readers.columns import NON_NEGATIVE
from vamana_workflow.readers.event_names import event_key
from vamana_workflow.readers.files import naming
from vamana_workflow.readers.text_table import read_table

__all__ = ["read_far_table"]

_NAME_COLUMNS = ("event", "commonname", "name")
_MAX_ROWS = 1_000_000


def read_far_table(path: Path) -> dict[str, tuple[str, float]]:
    """The name and the rate of each event that has one, by its `event_key`.

    GWOSC lists every version of an event, and gives some of them no rate. The latest that has one
    counts, as it comes from the search that the latest injections went through.
    """
    with naming(path):
        table = read_table(path, ("far", *_NAME_COLUMNS, "version"), max_rows=_MAX_ROWS)
        column = next((name for name in _NAME_COLUMNS if name in table.cells), "event")
        table.require([column, "far"])
        rates = table.numbers("far", NON_NEGATIVE, may_be_blank=True)
        versions = np.zeros(len(rates))
        if "version" in table.cells:
            versions = table.numbers("version", NON_NEGATIVE)
        names = [re.sub(r"-v\d+$", "", name) for name in table.words(column)]
        latest: dict[str, int] = {}
        for row in np.argsort(versions, kind="stable"):
            if math.isnan(rates[row]):
                continue
            earlier = latest.get(key := event_key(names[row]), row)
            if versions[earlier] == versions[row] and rates[earlier] != rates[row]:
                raise InputError(
                    f"gives {names[row]} two rates, on lines {table.lines[earlier]} and "
                    f"{table.lines[row]}. Keep one: the least of all searches."
                )
            latest[key] = row
    return {key: (names[row], float(rates[row])) for key, row in latest.items()}
