"""Found injections in the layout published with arXiv:2006.15047."""

import h5py
import numpy as np

from vamana_core.cosmology import Cosmology
from vamana_core.errors import InputError
from vamana_core.points import Points
from vamana_workflow.readers import columns

__all__ = ["DESCRIPTION", "read", "recognises"]

# In the order of the fields of Points, with the draw density where the weight goes.
_COLUMNS = {
    "mch_rec": columns.MASS,
    "q_rec": columns.MASS_RATIO,
    "s1z_rec": columns.SPIN,
    "s2z_rec": columns.SPIN,
    "z_rec": columns.REDSHIFT,
    "rec_pdf": columns.POSITIVE,
}

DESCRIPTION = f"found injections (a group injections/ with {', '.join(_COLUMNS)})"


def recognises(file: h5py.File) -> bool:
    """Whether the file is of this layout, complete or not."""
    return any(f"injections/{name}" in file for name in _COLUMNS)


def _positive_attribute(file: h5py.File, name: str, meaning: str) -> float:
    value = np.ravel(file.attrs.get(name, []))
    if value.size != 1 or value.dtype.kind not in "fiu" or not 0 < value[0] < np.inf:
        found = f"is {file.attrs[name]}" if name in file.attrs else "is missing"
        raise InputError(f"the root attribute {name} {found}. Set it to {meaning}, as a number.")
    return float(value[0])


def read(file: h5py.File, cosmology: Cosmology) -> Points:
    """The injections, each of weight v(z)·T/(p_draw·N_drawn)."""
    found = columns.read_columns(file["injections"], _COLUMNS, max_rows=columns.MAX_INJECTIONS)
    n_drawn = _positive_attribute(file, "ndraw", "the count of injections drawn, found or not")
    years = _positive_attribute(file, "analysis_time_yr", "the observing time in years")
    density = found.pop("rec_pdf")
    if n_drawn < len(density):
        raise InputError(
            f"ndraw is {n_drawn:g}, below its {len(density)} found injections. "
            "Set it to the count drawn, found or not."
        )
    weight = cosmology.merger_volume(found["z_rec"]) * years / (density * n_drawn)
    return Points(*[*found.values(), weight])
