"""The headline numbers as LaTeX macros, so that a paper never holds a stale one."""

import math
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import xarray as xr

from vamana_core.summaries.peaks import clear_peaks
from vamana_workflow.exports.bundle import Bundle
from vamana_workflow.feature_tables import title_of
from vamana_workflow.fit_names import has_components, titled
from vamana_workflow.table_formats import LATEX_ESCAPES, figures_of, format_table, rows_of

__all__ = ["write_latex"]

_DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")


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


def _interval(
    name: str, low: float, median: float, high: float, scale: float | None = None
) -> Iterator[tuple[str, str]]:
    """To three figures of ``scale``, which by default is the median."""
    decimals = max(0, 2 - math.floor(math.log10(scale or median)))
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


def _parameters(draws: xr.Dataset) -> dict[str, str]:
    """``min_mass`` is ``ParameterMinMass``. A name that is taken already gains an X."""
    macros: dict[str, str] = {}
    for parameter in draws.attrs["parameters"]:
        words = re.findall(r"[a-zA-Z]+|[0-9]", parameter)
        spelt = (_DIGITS[int(w)] if w.isdigit() else w[0].upper() + w[1:] for w in words)
        name, (low, median, high) = "".join(spelt), np.quantile(draws[parameter], [0.05, 0.5, 0.95])
        while f"Parameter{name}" in macros:
            name += "X"
        text = _maths(f"{median:g}")
        if low < high:
            _, text = next(_interval(name, low, median, high, scale=5 * (high - low)))
        macros[f"Parameter{name}"] = text
    return macros


def _macros(bundle: Bundle) -> Iterator[tuple[str, str]]:
    marks = bundle.labels["marks"]
    yield "Fit", titled(bundle.labels["fit"], marks).translate(LATEX_ESCAPES)
    yield "Marks", marks
    yield "Events", str(len(bundle.event_names))
    for name, rate in zip(("Rate", "RateAtPointTwo"), bundle.rates.values(), strict=False):
        yield from _interval(name, *rate)
    if row := bundle.row:
        if has_components(row):
            yield "Components", str(row["n_components"])
        else:
            yield from _parameters(next(iter(bundle.groups.values()))).items()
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
