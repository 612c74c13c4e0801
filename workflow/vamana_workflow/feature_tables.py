"""Peaks and events' influence as cells of text, for the terminal and the report alike."""

import math
import textwrap
from dataclasses import dataclass

import numpy as np
import xarray as xr

from vamana_workflow.fit_names import titled
from vamana_workflow.table_formats import WIDTH, aligned, as_csv, as_json, figures_of, rows_of

__all__ = [
    "Cells",
    "format_cells",
    "influence_cells",
    "labelled_rows",
    "peak_cells",
    "title_of",
]

_SHIFTS = {
    "shift_chirp_mass_source": "p(Mc)",
    "shift_mass_ratio": "p(q)",
    "shift_aligned_spin": "p(s_z)",
    "shift_rate": "ln R",
}


@dataclass(frozen=True)
class Cells:
    """A table for people: what it is of, its text, and what the text means."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def title_of(result: xr.Dataset | xr.DataArray) -> str:
    """The fit that a summary is of, with its marks."""
    return titled(result.attrs["fit"], result.attrs["marks"])


def labelled_rows(result: xr.Dataset, dimension: str) -> list[dict[str, object]]:
    """The variables over one dimension alone, each row naming its fit and that fit's marks."""
    table = result.drop_dims(set(result.dims) - {dimension})
    return [row | {key: result.attrs[key] for key in ("fit", "marks")} for row in rows_of(table)]


def _score(value: float) -> str:
    return f"{value:.1f}" if math.isfinite(value) else "-"


def peak_cells(peaks: xr.Dataset) -> Cells:
    """From `Posterior.peaks` or `peak_significance`."""
    extra = {"score_parametric": "power law", "score_simpler": "simpler"}
    extra = {name: label for name, label in extra.items() if name in peaks}
    tested = "null_score" in peaks
    rows = [
        [
            "{} ({}, {})".format(
                *(figures_of(row[f"position_{at}"]) for at in ("median", "05", "95"))
            ),
            f"{figures_of(row['window_low'])} to {figures_of(row['window_high'])}",
            str(row["n_events"]),
            f"{row['probability']:.0%}",
            *(_score(row[name]) for name in ("score", *extra)),
            *([f"{row['false_alarm_probability']:.2g}"] if tested else []),
        ]
        for row in rows_of(peaks.drop_dims("catalogue", errors="ignore"))
    ]
    notes = [
        "peak: the chirp mass of the maximum in solar masses, median (5%, 95%). draws: the share "
        "with a maximum in the window.",
        "score: the ln L that the catalogue loses when the best power law replaces the peak.",
        "power law: the gain in ln L of the window's events alone over one power law for the "
        "whole catalogue"
        + (f"; simpler: likewise over {peaks.attrs['simpler']}" if "simpler" in peaks.attrs else "")
        + ". Such sums overstate a peak.",
        *(
            _null_notes(peaks)
            if tested
            else ["No score is a significance; see `vamana significance`."]
        ),
    ]
    header = ["peak (5%, 95%)", "window", "events", "draws", "score", *extra.values()]
    if not rows:
        notes = ["The chirp-mass distribution nowhere stands out from a power law."]
    return Cells(f"Peaks of {title_of(peaks)}", header + ["FAP"] * tested, rows, notes)


def _null_notes(peaks: xr.Dataset) -> list[str]:
    count = peaks.sizes["catalogue"]
    notes = [
        f"FAP: the false-alarm probability (k + 1)/(M + 1), where k of M = {count} catalogues "
        "drawn from a power law have a peak anywhere that scores as high. Its standard error is "
        f"about sqrt(FAP/{count + 1}), and it cannot be below {1 / (count + 1):.2g}."
    ]
    if unconverged := int((~peaks["null_converged"]).sum()):
        notes.append(f"{unconverged} of the null fits did not converge; raise max_updates.")
    if limited := int(peaks["null_variance_limited"].sum()):
        notes.append(f"{limited} of the null fits are variance-limited.")
    return notes


def influence_cells(influence: xr.Dataset, limit: int | None = None) -> Cells:
    """From `leave_one_out`: the events that move the fit most, and all that are in doubt."""
    shifts = {name: label for name, label in _SHIFTS.items() if name in influence}
    rows = rows_of(influence.drop_dims(set(influence.dims) - {"event"}))
    rows.sort(key=lambda row: (row["reliable"], -max(abs(row[name]) for name in shifts)))
    cells = [
        [
            row["event"],
            *(f"{row[name]:.2f}" for name in shifts),
            f"{1 / np.sqrt(row['ess']):.2f}",
            *([figures_of(row["rate_median"])] if "rate_median" in row else []),
            f"{row['pareto_k']:.2f}",
            ("refit" if row["refitted"] else "reweighting") + "?" * (not row["reliable"]),
        ]
        for row in rows[:limit]
    ]
    notes = [
        "Each column is the largest change without the event, in standard deviations of the full "
        "fit, and error is their Monte Carlo error: a largest change below about 3 errors is "
        "noise. k is the Pareto k of the reweighting."
    ]
    if "rate_median" in influence:
        notes.append("R: the median rate without the event, per Gpc^3 per year.")
    if doubtful := sum(not row["reliable"] for row in rows):
        notes.append(
            f"?: {doubtful} of {len(rows)} cannot be relied on. `vamana leave-one-out` refits "
            "them; a refit in doubt needs a higher max_updates."
        )
    if len(cells) < len(rows):
        notes.append(f"{len(rows) - len(cells)} events that change less are not listed.")
    header = ["event", *shifts.values(), "error", *["R"] * ("rate_median" in influence), "k", "by"]
    return Cells(f"Leaving each event out of {title_of(influence)}", header, cells, notes)


def format_cells(cells: Cells, result: xr.Dataset, dimension: str, form: str) -> str:
    """The cells as ``text``, or every column of their result as ``csv`` or ``json``."""
    if form != "text":
        rows = labelled_rows(result, dimension)
        return as_json(rows) if form == "json" else as_csv(rows) if rows else ""
    notes = (textwrap.fill(note, WIDTH, subsequent_indent="   ") for note in cells.notes)
    table = [*aligned([cells.header, *cells.rows]), ""] if cells.rows else []
    return "\n".join([cells.title, "", *table, *notes])
