"""netCDF files for ArviZ and xarray."""

from collections.abc import Mapping
from pathlib import Path

import xarray as xr

from vamana_workflow.exports.bundle import Bundle

__all__ = ["write_netcdf"]


def write_netcdf(bundle: Bundle, folder: Path) -> None:
    """``posterior.nc`` in ArviZ's layout, and ``summaries.nc`` with a group for each summary."""
    summaries: dict[str, xr.Dataset | None] = {
        **bundle.curves,
        "comparison": bundle.table,
        "peaks": bundle.peaks,
        "significance": bundle.significance,
        "events": bundle.events,
        "leave_one_out": bundle.influence,
    }
    draws = {name: group.assign_attrs(bundle.labels) for name, group in bundle.groups.items()}
    files: dict[str, Mapping[str, xr.Dataset | None]] = {
        "posterior.nc": draws,
        "summaries.nc": summaries,
    }
    for file, groups in files.items():
        nodes = {name: group.drop_encoding() for name, group in groups.items() if group is not None}
        tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=bundle.labels), **nodes})
        tree.map_over_datasets(_with_plain_text).to_netcdf(folder / file, engine="h5netcdf")


def _with_plain_text(group: xr.Dataset) -> xr.Dataset:
    """Zarr gives text as NumPy's variable-width type, which netCDF writers do not take."""
    text = {name: item for name, item in group.variables.items() if item.dtype.kind == "T"}
    return group.assign({name: item.astype(object) for name, item in text.items()})
