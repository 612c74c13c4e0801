"""Tables as text for a terminal, for a paper, or for another program."""

import csv
import io
import json
import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import xarray as xr

from vamana_workflow.comparison import comparable_sets, is_flagged
from vamana_workflow.fit_names import has_components, has_r_eff

__all__ = [
    "HEADER",
    "LATEX_ESCAPES",
    "WIDTH",
    "aligned",
    "as_csv",
    "as_json",
    "cells_of",
    "figures_of",
    "format_table",
    "interval_of",
    "notes_of",
    "rows_of",
]

WIDTH = 80
Row = dict[str, Any]
Cells = Sequence[Sequence[str]]

HEADER = ("model", "N", "r_eff", "ln Z", "ln B", "rate (5%, 95%)", "ESS", "R-hat", "")
_LATEX_HEADER = (
    r"Model & $N$ & $r_\mathrm{eff}$ & $\ln Z$ & $\ln B$ & "
    r"$R$ (5\%, 95\%) [Gpc$^{-3}$\,yr$^{-1}$] & ESS & $\hat{R}$ & \\"
)
LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {"[": "{[}", "*": "{*}"}  # at the start of a row, the \\ before would take them
)


def rows_of(table: xr.Dataset) -> list[Row]:
    """A dataset of one dimension, as a dict of plain values for each row."""
    columns = {str(name): table[name].values.tolist() for name in (*table.coords, *table)}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _csv_cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return "" if value != value else value


def as_csv(rows: Sequence[Row]) -> str:
    """Every column at full precision. A missing number is an empty field."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows(map(_csv_cell, row.values()) for row in rows)
    return text.getvalue().removesuffix("\n")


def as_json(rows: Sequence[Row]) -> str:
    """A list of objects. A number that is not finite is null, as JSON has no other way."""

    def finite(value: object) -> object:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps([{key: finite(row[key]) for key in row} for row in rows], indent=2)


def aligned(cells: Cells, *, gap: int = 2) -> list[str]:
    """Lines with the first column set to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [
        (" " * gap).join([label.ljust(first), *map(str.rjust, rest, widths)]).rstrip()
        for label, *rest in cells
    ]


def _with_error(value: float, error: float) -> str:
    if not math.isfinite(value):
        return "-"
    digits = 3 if 0 < error < 0.01 else 2
    return f"{value:.{digits}f}±{error:.{digits}f}" if error else f"{value:.{digits}f}"


def figures_of(value: float) -> str:
    """Three significant figures, with no exponent where that can be helped."""
    return f"{value:.0f}" if 99.95 <= abs(value) < 1e6 else f"{value:#.3g}"


def interval_of(low: float, median: float, high: float) -> str:
    """Such as ``22.3 (18.4 to 29.2)``."""
    return f"{figures_of(median)} ({figures_of(low)} to {figures_of(high)})"


def _rate(row: Row) -> str:
    if not math.isfinite(row["rate_median"]):
        return "-"
    rates = (row[f"rate_{name}"] for name in ("median", "05", "95"))
    return "{} ({}, {})".format(*map(figures_of, rates))


def _marks(row: Row) -> str:
    marks = {"*": row["preferred"], "U": not row["converged"], "V": row["variance_limited"]}
    return "".join(mark for mark in marks if marks[mark]) + ("" if row["current"] else "o")


def cells_of(row: Row) -> list[str]:
    return [
        row["model"],
        str(row["n_components"]) if has_components(row) else "-",
        f"{row['r_eff']:g}" if has_r_eff(row) else "-",
        _with_error(row["log_evidence"], row["log_evidence_error"]),
        _with_error(row["log_bayes_factor"], row["log_bayes_factor_error"]),
        _rate(row),
        f"{row['ess']:.0f}",
        f"{row['r_hat']:.3f}",
        _marks(row),
    ]


def notes_of(rows: Sequence[Row]) -> list[str]:
    """What the columns and marks mean, and what to do about a flagged fit."""
    legend = {
        "rate_median": "Rates are per Gpc^3 per year at z = 0.",
        "log_evidence": "ln B is against the highest ln Z.",
    }
    shown = [legend[name] for name in legend if any(math.isfinite(row[name]) for row in rows)]
    notes = [" ".join(shown)] if shown else []
    if any(row["preferred"] for row in rows):
        rivals = {
            row["group"]
            for row in rows
            if 0 < -row["log_bayes_factor"] < 1 + 2 * row["log_bayes_factor_error"]
        }
        close = f" {len(rivals)} more may lie within 1 in ln B, which is no real preference."
        notes.append("*: the highest evidence." + (close if rivals else ""))
    elif any(row["log_bayes_factor"] == 0 and is_flagged(row) for row in rows):
        notes.append("The highest ln Z is that of a marked fit, so no fit is preferred.")
    if not all(row["converged"] for row in rows):
        notes.append(
            "U: not converged; do not rely on it. Raise max_updates under [sampler] and run "
            "again, which goes on from here."
        )
    if limited := [row for row in rows if row["variance_limited"]]:
        worst = max(limited, key=lambda row: row["variance_factor"])
        notes.append(
            "V: variance-limited; max_variance shapes this fit, not the data alone. At least "
            f"{worst['variance_factor']:.1f} times as many {worst['variance_source']} are needed "
            "to free it; or raise the smallest widths of the prior."
        )
    if not all(row["current"] for row in rows):
        notes.append("o: from an earlier version of the study.")
    return notes


def _text(rows: Sequence[Row]) -> list[str]:
    cells = [list(HEADER), *map(cells_of, rows)]
    lines = aligned(cells)
    if max(map(len, lines)) > WIDTH:
        # Each label gets a line of its own above its rows.
        header, *body = aligned([["", *row[1:]] for row in cells])
        if max(map(len, [header, *body])) > WIDTH:
            header, *body = aligned([["", *row[1:]] for row in cells], gap=1)
        lines, label = [header], None
        for row, line in zip(rows, body, strict=True):
            if row["model"] != label:
                lines += textwrap.wrap(label := row["model"], WIDTH)
            lines.append(line)
    wrapped = (textwrap.fill(note, WIDTH, subsequent_indent="   ") for note in notes_of(rows))
    return [*lines, "", *wrapped]


def _markdown(rows: Sequence[Row]) -> list[str]:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*|<\[\]$~&]|\b_|_\b)", r"\\\1", text)

    rule = [":--", *["--:"] * (len(HEADER) - 2), ":--"]
    cells = [HEADER, rule, *([escaped(cell) for cell in cells_of(row)] for row in rows)]
    notes = [f"- {escaped(note)}" for note in notes_of(rows)]
    return [*(f"| {' | '.join(row)} |" for row in cells), "", *notes]


def _latex(rows: Sequence[Row]) -> list[str]:
    def line(label: str, *numbers: str) -> str:
        signed = (cell.translate(LATEX_ESCAPES).replace("-", "$-$") for cell in numbers)
        return " & ".join([label.translate(LATEX_ESCAPES), *signed]) + r" \\"

    return [
        r"\begin{tabular}{l" + "r" * (len(HEADER) - 2) + "l}",
        r"\hline",
        _LATEX_HEADER,
        r"\hline",
        *(line(*cells_of(row)) for row in rows),
        r"\hline",
        r"\end{tabular}",
        *(f"% {note}" for note in notes_of(rows)),
    ]


def format_table(table: xr.Dataset, form: str = "text") -> str:
    """A model comparison as ``text``, ``csv``, ``json``, ``markdown`` or ``latex``.

    The forms for people have one table for each set of fits that can be compared.
    """
    rows = rows_of(table)
    if form in ("csv", "json"):
        return as_csv(rows) if form == "csv" else as_json(rows)
    render = {"text": _text, "markdown": _markdown, "latex": _latex}[form]
    sets = comparable_sets(rows)
    blocks = []
    for part in sets:
        if len(sets) > 1:
            title = f"Dataset {part[0]['dataset']}, max_variance {part[0]['max_variance']:g}:"
            blocks.append(f"% {title}" if form == "latex" else title)
        blocks.append("\n".join(render(part)))
    if missing := table.attrs.get("unfinished_fits"):
        note = f"Unfinished fits left out: {missing}. Until they finish, no fit is preferred."
        blocks.append(f"% {note}" if form == "latex" else note)
    return "\n\n".join(blocks)
