"""The LVK's releases of GWTC-4 and GWTC-5: the mixtures of several runs, and O4 alone."""

import warnings
from collections.abc import Sequence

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

DESCRIPTION = "found injections of GWTC-4 or GWTC-5 (a compound dataset events)"

_CARTESIAN = [f"spin{body}{axis}" for body in "12" for axis in "xyz"]
_POLAR = [
    f"spin{body}_{part}"
    for body in "12"
    for part in ("magnitude", "polar_angle", "azimuthal_angle")
]
_JOINT_CARTESIAN, _JOINT_POLAR = (
    "_".join(["lnpdraw_mass1_source_mass2_source_redshift", *spins])
    for spins in (_CARTESIAN, _POLAR)
)
# The other lnpdraw columns are of angles and times, which every population has as they were drawn.
_FACTORS = [
    f"lnpdraw_{name}" for name in ("mass1_source", "mass2_source_GIVEN_mass1_source", "z", *_POLAR)
]
_ANGLE = columns.Quantity(0.0, np.pi + 1e-6, "a polar angle in radians, from 0 to π")
_SNR = "semianalytic_observed_phase_maximized_snr_net"
# The GPS times of the engineering run before O4a, and of the break between O4a and O4b.
_NOT_OBSERVING = ((1366933504, 1368975618), (1389456018, 1396796418))


def recognises(file: h5py.File) -> bool:
    """Whether the file is of this layout, complete or not."""
    events = file.get("events")
    return isinstance(events, h5py.Dataset) and events.dtype.names is not None


def _significance(file: h5py.File) -> Significance:
    names = file["events"].dtype.names
    searches = np.ravel(file.attrs.get("searches", [])).astype(str)
    rates = [f"{search}_far" for search in searches] or [n for n in names if n.endswith("_far")]
    if not rates:
        raise InputError("has no column <search>_far. Give a set on which searches were run.")

    def far(rows: Rows) -> Array:
        return smallest(rows[name] for name in rates)

    if _SNR in names:
        return Significance([*rates, _SNR], far, lambda rows: rows[_SNR])
    return Significance(rates, far)


def _densities(names: Sequence[str]) -> list[str]:
    """The columns whose sum is the log density; where they are missing, those that should be."""
    if joint := [name for name in (_JOINT_CARTESIAN, _JOINT_POLAR) if name in names]:
        return joint[:1]
    if any(name in names for name in _FACTORS):
        return _FACTORS
    return [_JOINT_CARTESIAN if "spin1x" in names else _JOINT_POLAR]


def _spin(rows: Rows, body: int) -> Spin:
    if _JOINT_CARTESIAN in rows:
        return Spin.cartesian(*(rows[f"spin{body}{axis}"] for axis in "xyz"))
    return Spin.polar(rows[f"spin{body}_magnitude"], rows[f"spin{body}_polar_angle"])


def _while_observing(rows: Rows) -> Rows:
    """Draws are spread over the stored time, so leaving rows out leaves their time out too."""
    time = rows["time_geocenter"]
    outside = np.any([(start <= time) & (time < end) for start, end in _NOT_OBSERVING], axis=0)
    if outside.all():
        raise InputError("has no found injection within O4a or O4b. Give a set that spans them.")
    if outside.any():
        warnings.warn(
            f"{outside.sum():,} of {len(time):,} found injections of O4 lie outside the observing "
            "runs, and are left out. Leave out any event of an engineering run too.",
            stacklevel=2,
        )
    return {name: column[~outside] for name, column in rows.items()}


def read(file: h5py.File, cosmology: Cosmology, thresholds: Thresholds) -> Run:
    """The found injections. The density is per unit (source m1, m2, z) and three of each spin."""
    events = file["events"]
    densities = _densities(events.dtype.names)
    alone, cartesian = densities == _FACTORS, densities == [_JOINT_CARTESIAN]
    redshift = "z" if alone else "redshift"
    quantities = {
        "mass1_source": columns.MASS,
        "mass2_source": columns.MASS,
        redshift: columns.REDSHIFT,
        "weights": columns.NON_NEGATIVE,
        "time_geocenter": columns.FINITE,
    } | dict.fromkeys(densities, columns.FINITE)
    if cartesian:
        quantities |= dict.fromkeys(_CARTESIAN, columns.SPIN)
    else:
        for body in "12":
            quantities |= {
                f"spin{body}_magnitude": columns.MAGNITUDE,
                f"spin{body}_polar_angle": _ANGLE,
            }
    exposure = Exposure.read(file.attrs, "total_generated", "total_analysis_time", in_seconds=True)
    found, cut = found_rows(events, quantities, _significance(file), thresholds)
    rows = _while_observing(found) if alone else found
    compare_with_lvk(cosmology)
    points = weigh_draws(
        (rows["mass1_source"], rows["mass2_source"]),
        (_spin(rows, 1), _spin(rows, 2)),
        rows[redshift],
        np.exp(sum(rows[name] for name in densities)),
        exposure,
        cosmology,
        mixture_weight=rows["weights"],
    )
    return Run(points, cut, span_of(rows["time_geocenter"]))
