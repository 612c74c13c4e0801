"""Flat extracts of the GWTC-3 releases: found rows only, with spin magnitudes and tilts."""

import h5py

from vamana_core.cosmology import Cosmology
from vamana_workflow.readers import columns
from vamana_workflow.readers.injections.draws import (
    Exposure,
    Spin,
    compare_with_lvk,
    weigh_draws,
)
from vamana_workflow.readers.injections.found import LVK_FAR, LVK_SNR, O1_START, Run, Thresholds

__all__ = ["DESCRIPTION", "read", "recognises"]

DESCRIPTION = "found injections as a flat extract (prior, and total or total_generated)"

_COLUMNS = {
    "mass_ratio": columns.MASS_RATIO,
    "redshift": columns.REDSHIFT,
    "a_1": columns.MAGNITUDE,
    "a_2": columns.MAGNITUDE,
    "cos_tilt_1": columns.COSINE,
    "cos_tilt_2": columns.COSINE,
    "prior": columns.POSITIVE,
}
_O3_START, _O3_END = 1238166018.0, 1269363618.0


def recognises(file: h5py.File) -> bool:
    """Whether the file is of this layout, complete or not."""
    counted = any(name in file for name in ("total", "total_generated", "analysis_time"))
    return counted or ("time" in file and "prior" in file)


def read(file: h5py.File, cosmology: Cosmology, thresholds: Thresholds) -> Run:
    """The injections, whose ``prior`` is per unit (source m1, q, z, a1, a2, cos θ1, cos θ2)."""
    if "total" in file or "time" in file:
        count, time, cut, start = "total", "time", Thresholds(LVK_FAR), _O3_START
    else:
        count, time, start = "total_generated", "analysis_time", O1_START
        cut = Thresholds(LVK_FAR, LVK_SNR)
    thresholds.require(cut)
    mass = "mass_1_source" if "mass_1_source" in file or count == "total" else "mass_1"
    rows = columns.read_columns(
        file, {mass: columns.MASS} | _COLUMNS, max_rows=columns.MAX_INJECTIONS
    )
    compare_with_lvk(cosmology)
    points = weigh_draws(
        (rows[mass], rows[mass] * rows["mass_ratio"]),
        (
            Spin.tilted(rows["a_1"], rows["cos_tilt_1"]),
            Spin.tilted(rows["a_2"], rows["cos_tilt_2"]),
        ),
        rows["redshift"],
        rows["prior"] / rows[mass],
        Exposure.read(file, count, time),
        cosmology,
    )
    return Run(points, cut, (start, _O3_END))
