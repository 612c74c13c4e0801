"""Text tables with named columns, as programs, spreadsheets and people write them."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import numpy as np

from vamana_core.errors import InputError
from vamana_core.points import Array
from vamana_workflow.readers.columns import Quantity
from vamana_workflow.readers.files import read_text

__all__ = ["TextTable", "parse_table", "plain_name", "read_table"]

_MAX_TITLE_LINES = 200
_SEPARATORS = ("\t", ",", ";", "|", None)  # None is any run of white space
# A row that starts with a spreadsheet's error, such as #N/A or #DIV/0!, is no comment.
_NO_CONTENT = re.compile(r"""\s*(?:#(?!N/A|[A-Z/0]+[!?])|%|//|```|[\s,;|:"'=+-]*$)""")
_USUAL_UNIT = re.compile(r"[(\[]\s*(?:m_?sun|m☉|mpc|rad|1/yr|/yr|yr\^?-1|per year)\s*[)\]]")
_MAY_MARK_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+")
# Only a decimal mark of the other kind shows that a point or a comma marks thousands.
_GROUPED = re.compile(
    r"(?m)^ *[+-]?[1-9]\d{0,2}(?:(?:,\d{3})+(?=\.\d)|(?:\.\d{3})+(?=,\d)|(?:[ \xa0\u202f]\d{3})+\b)"
)
_BLANKS = ("", "-", "--", "na", "n/a", "nan", "none", "null")
_SPELLINGS = str.maketrans({"−": "-", "D": "e", "d": "e", "_": "?"})  # float() takes 1_0 for 10


@dataclass(frozen=True, eq=False)
class TextTable:
    """The wanted columns that a table has, as text, and the line of the file for each row."""

    cells: dict[str, tuple[str, ...]]
    lines: list[int]

    def require(self, names: Collection[str]) -> None:
        """Refuse a table that lacks any of these columns."""
        if missing := [name for name in names if name not in self.cells]:
            raise InputError(
                f"has no column {' or '.join(missing)}. Give it the columns {', '.join(names)}."
            )

    def words(self, name: str) -> list[str]:
        """A column of text that has no empty cell."""
        words = [cell.strip() for cell in self.cells[name]]
        for word, line in zip(words, self.lines, strict=True):
            if not word or re.search(r"[\x00-\x1f\x7f]", word):
                raise InputError(f"line {line} has {word[:40]!r} for {name}. Give it plain text.")
        return words

    def numbers(self, name: str, quantity: Quantity, *, may_be_blank: bool = False) -> Array:
        """A column of numbers in the range of ``quantity``. Blank cells, if allowed, are NaN."""
        cells = self.cells[name]
        if may_be_blank:
            rows = [row for row, cell in enumerate(cells) if cell.strip().casefold() not in _BLANKS]
            filled = {key: tuple(column[row] for row in rows) for key, column in self.cells.items()}
            values = np.full(len(cells), np.nan)
            if rows:
                values[rows] = TextTable(filled, [self.lines[r] for r in rows]).numbers(
                    name, quantity
                )
            return values
        spelled = "\n".join(cells).translate(_SPELLINGS)
        spelled = _GROUPED.sub(lambda digits: re.sub(r"[^\d+-]", "", digits[0]), spelled)
        if "," in spelled and "." not in spelled and self._has_decimal_commas():
            spelled = spelled.replace(",", ".")
        values = np.empty(len(cells))
        try:
            for row, cell in enumerate(spelled.split("\n")):
                values[row] = float(cell)
        except ValueError:
            raise InputError(
                f"line {self.lines[row]} has {cells[row].strip()[:40]!r} for {name}. Give a plain "
                "number, such as 1234.5, with no unit or thousands separator."
            ) from None
        quantity.check(name, values, self.lines)
        return values

    def _has_decimal_commas(self) -> bool:
        """Whether the table has a comma that cannot mark thousands."""
        return any(
            re.fullmatch(r"\W?\d*,\d+(?:[eE].*)?", cell) and not _MAY_MARK_THOUSANDS.fullmatch(cell)
            for column in self.cells.values()
            for cell in map(str.strip, column)
        )


def _split(line: str, separator: str | None) -> list[str]:
    if '"' not in line:
        return line.split(separator)
    if separator is None:
        line = " ".join(line.split())
    try:
        return next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    except csv.Error:
        return [line]


def _column_names(line: str, separator: str | None) -> list[str]:
    line = _USUAL_UNIT.sub("", line.casefold().lstrip("#% "))
    return [re.sub(r"[\W_]+", "_", cell).strip("_") for cell in _split(line, separator)]


def plain_name(name: str) -> str:
    """A column's name as a header's are read: in lower case with underscores, and no usual unit."""
    return _column_names(name, "\0")[0]


def _header(lines: list[str], wanted: Collection[str]) -> tuple[int, str | None]:
    """The line and the separator that give the most wanted names. A title may hold a few."""

    def score(candidate: tuple[int, str | None]) -> tuple[int, bool]:
        line = lines[candidate[0]]
        names = set(_column_names(line[:100_000], candidate[1]))
        return len(names.intersection(wanted)), not _NO_CONTENT.match(line)

    titles = (n for n, line in enumerate(lines[:_MAX_TITLE_LINES]) if re.search("[a-zA-Z]", line))
    candidates = [(n, separator) for n in titles for separator in _SEPARATORS]
    if not candidates or not score(best := max(candidates, key=score))[0]:
        raise InputError(
            f"has no header line that names its columns, such as {', '.join(list(wanted)[:5])}. "
            "Add one, or check that it is the right file."
        )
    return best


def _rows(
    lines: list[str], start: int, separator: str | None, names: list[str]
) -> Iterator[tuple[int, list[str]]]:
    width = max(place for place, name in enumerate(names, start=1) if name)
    for place, line in enumerate(lines[start + 1 :], start=start + 2):
        if _NO_CONTENT.match(line) or line.lstrip("\ufeff") == lines[start]:
            continue
        cells = _split(line, separator)
        if len(cells) < width or "".join(cells[len(names) :]).strip():
            cause = "The file may be truncated: save" if len(cells) < width else "Save"
            raise InputError(
                f"line {place} has {len(cells)} fields, but the header has {width}. {cause} it "
                "again with one field for each column, or start the line with #."
            )
        yield place, cells


def parse_table(text: str, wanted: Collection[str], *, max_rows: int) -> TextTable:
    """The ``wanted`` columns, whose names are in lower case with underscores, of a table.

    Titles above the header, empty rows and comment lines are skipped. No other line is.
    """
    lines = text.split("\n")
    start, separator = _header(lines, wanted)
    names = _column_names(lines[start], separator)
    found = [name for name in names if name in wanted]
    if repeated := [name for name in found if found.count(name) > 1]:
        raise InputError(f"has two columns called {repeated[0]}. Remove or rename one.")
    pick = itemgetter(*map(names.index, found), 0)  # with the 0, one column is a tuple too
    places, rows = [], []
    for place, cells in _rows(lines, start, separator, names):
        places.append(place)
        rows.append(pick(cells))
        if len(rows) > max_rows:
            raise InputError(f"has over {max_rows:,} rows, the limit. Give fewer.")
    if not rows:
        raise InputError("has a header but no rows. Save it again.")
    return TextTable(dict(zip(found, zip(*rows, strict=True), strict=False)), places)


def read_table(
    path: Path, wanted: Collection[str], *, max_rows: int, max_megabytes: int = 100
) -> TextTable:
    """`parse_table` for a UTF-8 file, plain or gzipped."""
    return parse_table(read_text(path, max_megabytes=max_megabytes), wanted, max_rows=max_rows)
