"""Found injections in the layout published with arXiv:2006.15047."""

import h5py

from vamana_core.cosmology import Cosmology
from vamana_core.points import Points
from vamana_workflow.readers import columns
from vamana_workflow.readers.injections.draws import Exposure
from vamana_workflow.readers.injections.found import O1_START, Run, Thresholds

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

_PUBLISHED_DRAWS = 27_559_056  # tells the paper's own file, which records no dates
_O2_END = 1187733618.0

DESCRIPTION = "found injections in the paper's layout (injections/rec_pdf)"


def recognises(file: h5py.File) -> bool:
    """Whether the file is of this layout, complete or not."""
    return any(f"injections/{name}" in file for name in _COLUMNS)


def read(file: h5py.File, cosmology: Cosmology, thresholds: Thresholds) -> Run:
    """The injections, each of weight v(z)·T/(p_draw·N_drawn). Their cut is not recorded."""
    found = columns.read_columns(file["injections"], _COLUMNS, max_rows=columns.MAX_INJECTIONS)
    exposure = Exposure.read(file.attrs, "ndraw", "analysis_time_yr")
    weight = exposure.weight(found["z_rec"], found.pop("rec_pdf"), cosmology)
    span = (O1_START, _O2_END) if exposure.n_drawn == _PUBLISHED_DRAWS else None
    return Run(Points(*[*found.values(), weight]), span=span)
