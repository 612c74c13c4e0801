"""The headline numbers as LaTeX macros, so that a paper never holds a stale one."""

import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from string import ascii_uppercase

import xarray as xr

from vamana_core.summaries.peaks import clear_peaks
from vamana_workflow.exports.bundle import Bundle
from vamana_workflow.feature_tables import figures_of, title_of
from vamana_workflow.table_formats import LATEX_ESCAPES, format_table, rows_of

__all__ = ["write_latex"]


def write_latex(bundle: Bundle, folder: Path, prefix: str) -> None:
    """``numbers.tex``, whose macros start with ``prefix``, and the table ``comparison.tex``."""
    marks = bundle.labels["marks"]
    lines = [f"% From vamana-dask {bundle.labels['version']}. Intervals hold 90% of the posterior."]
    if marks:
        lines.append(rf"\typeout{{Warning: the fit behind the {prefix} numbers is {marks}.}}")
    if bundle.significance is not None and (doubts := bundle.significance.attrs["marks"]):
        lines.append(rf"\typeout{{Warning: the {prefix} false-alarm probabilities: {doubts}.}}")
    lines += [rf"\newcommand{{\{prefix}{name}}}{{{text}}}" for name, text in _macros(bundle)]
    (folder / "numbers.tex").write_text("\n".join(lines) + "\n", encoding="utf-8")
    table = format_table(bundle.table, "latex")
    (folder / "comparison.tex").write_text(table + "\n", encoding="utf-8")


def _maths(text: str) -> str:
    return rf"\ensuremath{{{text}}}"


def _interval(name: str, low: float, median: float, high: float) -> Iterator[tuple[str, str]]:
    decimals = max(0, 2 - math.floor(math.log10(median)))
    low, median, high = (round(value, decimals) for value in (low, median, high))
    above, below = f"{high - median:.{decimals}f}", f"{median - low:.{decimals}f}"
    yield name, _maths(f"{median:.{decimals}f}^{{+{above}}}_{{-{below}}}")
    for part, value in {"Low": low, "Median": median, "High": high}.items():
        yield name + part, _maths(f"{value:.{decimals}f}")


def _peaks(name: str, peaks: xr.Dataset) -> Iterator[tuple[str, str]]:
    letters = map("".join, product(["", *ascii_uppercase], ascii_uppercase))
    rows = rows_of(clear_peaks(peaks).drop_dims("catalogue", errors="ignore"))
    for letter, row in zip(letters, rows, strict=False):
        yield from _interval(
            name + letter, *(row[f"position_{at}"] for at in ("05", "median", "95"))
        )
        yield f"{name}{letter}Score", _maths(f"{row['score']:.1f}")
        if "false_alarm_probability" in row:
            yield f"{name}{letter}FalseAlarm", _maths(figures_of(row["false_alarm_probability"]))


def _macros(bundle: Bundle) -> Iterator[tuple[str, str]]:
    fit, marks = bundle.labels["fit"], bundle.labels["marks"]
    yield "Fit", (f"{fit} ({marks})" if marks else fit).translate(LATEX_ESCAPES)
    yield "Marks", marks
    yield "Events", str(len(bundle.event_names))
    for name, rate in zip(("Rate", "RateAtPointTwo"), bundle.rates, strict=False):
        yield from _interval(name, *rate["rate_band"].values[::2])
    if row := bundle.row:
        yield "Components", str(row["n_components"])
        yield "Ess", f"{row['ess']:.0f}"
        yield "Rhat", f"{row['r_hat']:.3f}"
        if math.isfinite(evidence := row["log_evidence"]):
            yield "LogEvidence", _maths(rf"{evidence:.2f}\pm{row['log_evidence_error']:.2f}")
    if bundle.peaks is not None:
        yield from _peaks("Peak", bundle.peaks)
    if bundle.significance is not None:
        yield "TestedFit", title_of(bundle.significance).translate(LATEX_ESCAPES)
        yield "NullCatalogues", str(bundle.significance.sizes["catalogue"])
        yield from _peaks("TestedPeak", bundle.significance)
