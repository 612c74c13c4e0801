"""CSV tables, one for each summary."""

from pathlib import Path

import xarray as xr

from vamana_workflow.exports.bundle import Bundle, flat_parameters
from vamana_workflow.feature_tables import labelled_rows
from vamana_workflow.table_formats import as_csv, rows_of

__all__ = ["write_csv"]

_SUFFIXES = {0.5: "", 0.05: "_05", 0.25: "_25", 0.75: "_75", 0.95: "_95"}


def write_csv(bundle: Bundle, folder: Path) -> None:
    """Every row names its fit and that fit's marks. A band's median has no suffix."""
    tables = {"parameters": (flat_parameters(bundle.parameters), "draw")}
    for quantity, curves in bundle.curves.items():
        bands = {kind: curves[f"{kind}_band"] for kind in ("density", "rate") if kind in curves}
        tables[quantity] = _columns(xr.Dataset(bands)), quantity
    if bundle.events is not None:
        sampled = bundle.events[[name for name, v in bundle.events.items() if "sample" in v.dims]]
        tables["events"] = _columns(sampled.quantile([0.5, 0.05, 0.95], "sample")), "event"
    for name, table, dimension in [
        ("peaks", bundle.peaks, "peak"),
        ("significance", bundle.significance, "peak"),
        ("leave_one_out", bundle.influence, "event"),
    ]:
        if table is not None:
            tables[name] = table, dimension
    files = {
        name: labelled_rows(table.assign_attrs(dict(bundle.labels) | table.attrs), dimension)
        for name, (table, dimension) in tables.items()
    }
    for name, rows in (files | {"comparison": rows_of(bundle.table)}).items():
        text = as_csv(rows) if rows else ",".join(map(str, tables[name][0]))
        (folder / f"{name}.csv").write_text(text + "\n", encoding="utf-8")


def _columns(bands: xr.Dataset) -> xr.Dataset:
    return xr.Dataset(
        {
            f"{name}{suffix}": band.sel(quantile=level, drop=True)
            for name, band in bands.items()
            for level, suffix in _SUFFIXES.items()
            if level in band["quantile"]
        }
    )
