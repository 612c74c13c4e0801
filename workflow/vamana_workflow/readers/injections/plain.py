"""Our own layout, for injections with aligned spins: HDF5 with a root dataset for each column."""

from operator import itemgetter

import h5py

from vamana_core.cosmology import Cosmology
from vamana_workflow.readers import columns
from vamana_workflow.readers.injections.cutting import Significance, found_rows
from vamana_workflow.readers.injections.draws import Exposure, Spin, positive_number, weigh_draws
from vamana_workflow.readers.injections.found import Run, Thresholds

__all__ = ["DESCRIPTION", "read", "recognises"]

DESCRIPTION = "found injections in the plain layout (draw_density)"

_COLUMNS = {
    "mass_1_source": columns.MASS,
    "mass_2_source": columns.MASS,
    "redshift": columns.REDSHIFT,
    "spin_1z": columns.SPIN,
    "spin_2z": columns.SPIN,
    "draw_density": columns.POSITIVE,
}


def recognises(file: h5py.File) -> bool:
    """Whether the file is of this layout, complete or not."""
    return "draw_density" in file or ("n_drawn" in file.attrs and "spin_1z" in file)


def _declared(file: h5py.File, kind: str) -> float | None:
    name = f"{kind}_threshold"
    if kind in file or name not in file.attrs:
        return None
    return positive_number(file.attrs, name, "the cut that chose the rows")


def read(file: h5py.File, cosmology: Cosmology, thresholds: Thresholds) -> Run:
    """The found injections, whose density is per unit (source m1, m2, z, s1z, s2z)."""
    declared = Thresholds(_declared(file, "far"), _declared(file, "snr"))
    thresholds.require(declared)
    exposure = Exposure.read(file.attrs, "n_drawn", "analysis_time_yr")
    ranks = {kind: itemgetter(kind) for kind in ("far", "snr") if kind in file}
    weights = {"mixture_weight": columns.NON_NEGATIVE} if "mixture_weight" in file else {}
    significance = Significance(list(ranks), ranks.get("far"), ranks.get("snr"))
    rows, cut = found_rows(file, _COLUMNS | weights, significance, thresholds)
    points = weigh_draws(
        (rows["mass_1_source"], rows["mass_2_source"]),
        (Spin(rows["spin_1z"]), Spin(rows["spin_2z"])),
        rows["redshift"],
        rows["draw_density"],
        exposure,
        cosmology,
        mixture_weight=rows.get("mixture_weight", 1.0),
    )
    return Run(points, Thresholds(cut.far or declared.far, cut.snr or declared.snr))
