"""The LVK's releases of GWTC-2 and GWTC-3: O3a, O3, and O1+O2+O3."""

import h5py
import numpy as np

from vamana_core.cosmology import Cosmology
from vamana_core.errors import InputError
from vamana_core.points import Array
from vamana_workflow.readers import columns
from vamana_workflow.readers.injections.cutting import Rows, Significance, found_rows, smallest
from vamana_workflow.readers.injections.draws import (
    Exposure,
    Spin,
    compare_with_lvk,
    weigh_draws,
)
from vamana_workflow.readers.injections.found import Run, Thresholds, span_of

__all__ = ["DESCRIPTION", "read", "recognises"]

DESCRIPTION = "found injections of O3 or O1+O2+O3 (injections/sampling_pdf)"

_COLUMNS = {
    "mass1_source": columns.MASS,
    "mass2_source": columns.MASS,
    "redshift": columns.REDSHIFT,
    "spin1z": columns.SPIN,
    "spin2z": columns.SPIN,
    "sampling_pdf": columns.POSITIVE,
}
_IN_PLANE = dict.fromkeys(("spin1x", "spin1y", "spin2x", "spin2y"), columns.SPIN)
_OPTIONAL = {"mixture_weight": columns.NON_NEGATIVE, "gps_time": columns.FINITE}


def recognises(file: h5py.File) -> bool:
    """Whether the file is of this layout, complete or not."""
    return any(f"injections/{name}" in file for name in _COLUMNS)


def _semi_analytic(rows: Rows) -> Array:
    return np.isin(rows["name"].astype("S"), (b"o1", b"o2", b"O1", b"O2"))


def _significance(group: h5py.Group) -> Significance:
    inverse = [name for name in group if name.startswith("ifar_")]
    rates = inverse or [name for name in group if name.startswith("far_")]
    if not rates:
        raise InputError("has no column ifar_<search> or far_<search>. Give the file as released.")

    def far(rows: Rows) -> Array:
        least = smallest(np.asarray(rows[name], np.float64) ** power for name in rates)
        return np.where(_semi_analytic(rows), np.inf, least) if "name" in rows else least

    def snr(rows: Rows) -> Array:
        return np.where(_semi_analytic(rows), rows["optimal_snr_net"], 0.0)

    power = -1.0 if inverse else 1.0
    if "name" in group:
        return Significance([*rates, "name", "optimal_snr_net"], far, snr)
    return Significance(rates, far)


def _spin(rows: Rows, body: int) -> Spin:
    x, y, z = (rows.get(f"spin{body}{axis}", np.zeros(1)) for axis in "xyz")
    return Spin.cartesian(x, y, z) if x.any() or y.any() else Spin(z)


def read(file: h5py.File, cosmology: Cosmology, thresholds: Thresholds) -> Run:
    """The found injections. ``sampling_pdf`` is per unit (source m1, m2, z, spin components).

    O3a's spins are aligned, so its density has one component for each body. The others have three.
    """
    group = file["injections"]
    quantities = _COLUMNS | {name: kind for name, kind in _OPTIONAL.items() if name in group}
    # A precessing set that has lost its in-plane columns must not pass for an aligned one.
    signs = (*_IN_PLANE, "name", "ifar_pycbc_hyperbank", "spin1x_spin1y_spin1z_sampling_pdf")
    if any(name in group for name in signs):
        quantities |= _IN_PLANE
    attributes = file.attrs if "total_generated" in file.attrs else group.attrs
    exposure = Exposure.read(attributes, "total_generated", "analysis_time_s", in_seconds=True)
    rows, cut = found_rows(group, quantities, _significance(group), thresholds)
    compare_with_lvk(cosmology)
    points = weigh_draws(
        (rows["mass1_source"], rows["mass2_source"]),
        (_spin(rows, 1), _spin(rows, 2)),
        rows["redshift"],
        rows["sampling_pdf"],
        exposure,
        cosmology,
        mixture_weight=rows.get("mixture_weight", 1.0),
    )
    return Run(points, cut, span_of(rows.get("gps_time")))
