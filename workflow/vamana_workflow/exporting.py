"""Exporting a fit for other programs and for a paper."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from vamana_core.errors import InputError
from vamana_workflow.destinations import destination, staged
from vamana_workflow.exports.bundle import Bundle, flat_parameters
from vamana_workflow.exports.latex import write_latex
from vamana_workflow.exports.netcdf import write_netcdf
from vamana_workflow.exports.popsummary_file import write_popsummary
from vamana_workflow.exports.tables import write_csv
from vamana_workflow.leaving_out import stored_influence
from vamana_workflow.posterior import Posterior
from vamana_workflow.results import Results, open_results
from vamana_workflow.significance import stored_significance

__all__ = ["FORMATS", "export"]

FORMATS = ("popsummary", "netcdf", "csv", "latex")
_EVENT_SAMPLES = 2_000_000  # in all


def export(
    store: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    fit: str | None = None,
    formats: Sequence[str] = FORMATS,
    prefix: str = "vamana",
) -> list[Path]:
    """Write a fit's results, and return the files' paths.

    Parameters
    ----------
    output
        A folder, in which an earlier export is replaced; by default ``<store>-export``.
    fit
        As for `Results.fit`; by default that of highest evidence.
    formats
        Any of ``popsummary``, ``netcdf``, ``csv`` and ``latex``.
    prefix
        The letters that start each LaTeX macro's name.
    """
    if unknown := set(formats) - set(FORMATS):
        raise InputError(f"unknown format {min(unknown)!r}. Use any of {', '.join(FORMATS)}.")
    if not re.fullmatch("[a-zA-Z]+", prefix) or prefix.startswith("end"):
        raise InputError(
            f"the prefix {prefix!r} cannot start a LaTeX macro. Use the letters a to z only, and "
            "do not start with end."
        )
    results = open_results(store)
    posterior, folder = results.fit(fit), destination(results.store.path, output, "export")
    with staged(folder, results.state_of(posterior)) as staging:
        bundle = _bundle(results, posterior)
        writers = {"popsummary": write_popsummary, "netcdf": write_netcdf, "csv": write_csv}
        for form in set(formats) & set(writers):
            writers[form](bundle, staging)
        if "latex" in formats:
            write_latex(bundle, staging, prefix)
        return sorted(folder / file.name for file in staging.iterdir())


def _pooled(parts: list[xr.Dataset]) -> xr.Dataset:
    """One after another, with NaN for the components and parameters that a fit lacks."""
    kinds = sorted({part.attrs["kind"] for part in parts})
    if len(kinds) > 1:  # one name may then be a component's in one fit and not in another
        parts = [flat_parameters(part).assign_attrs(kind=", ".join(kinds)) for part in parts]
    return xr.concat(parts, "draw", data_vars="all", join="outer", combine_attrs="override")


def _bundle(results: Results, posterior: Posterior) -> Bundle:
    rows, names = results.rows_behind(posterior), [event.name for event in results.dataset.events]
    parameters = _pooled(posterior.parameters())
    has_data, is_single = not results.is_prior, len(rows) == 1
    groups = {"posterior": parameters.expand_dims(chain=[0])}
    if is_single:
        ((chains, _),) = posterior.parts
        groups = {"posterior": chains.posterior, "sample_stats": chains.sample_stats}
        if has_data:
            groups["log_likelihood"] = chains.sample_stats[["event_log_likelihood"]]
            groups["sample_stats"] = chains.sample_stats.drop_dims("event")
    if not has_data:  # ArviZ's names
        renamed = {"posterior": "prior", "sample_stats": "sample_stats_prior"}
        groups = {renamed[name]: group for name, group in groups.items()}
    tested = max(
        stored_significance(results),
        key=lambda each: (each.attrs["fit"] == posterior.name, each.sizes["catalogue"]),
        default=None,
    )
    samples = int(np.clip(_EVENT_SAMPLES // len(names), 20, 1000))
    can_leave_out = has_data and is_single and len(names) > 1
    return Bundle(
        labels={
            "fit": posterior.name,
            "marks": ", ".join(posterior.marks),
            "version": version("vamana-dask"),
        },
        table=results.table,
        row=rows[0] if is_single else {},
        event_names=names,
        groups=groups,
        parameters=parameters,
        curves=posterior.distributions(),
        rates=results.headline_rates(posterior),
        peaks=posterior.peaks(simpler=results.simpler(rows[0])) if has_data else None,
        significance=tested,
        events=posterior.reweighted_events(samples) if has_data else None,
        events_by_draw=posterior.events_by_draw() if has_data else None,
        influence=stored_influence(results, rows[0]) if can_leave_out else None,
    )
