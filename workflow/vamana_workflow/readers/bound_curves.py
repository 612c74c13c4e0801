"""A folder of limits on primordial black holes: in each file, masses and the largest fractions."""

import re
import warnings
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from vamana_core.errors import InputError
from vamana_core.pbh.abundance import Bound
from vamana_workflow.readers.columns import POSITIVE, Quantity
from vamana_workflow.readers.files import naming, read_text
from vamana_workflow.readers.text_table import TextTable

__all__ = ["read_bound", "read_bounds"]

_MAX_FILES = 100
_MAX_MEGABYTES = 1
_MASS = Quantity(1e-30, 1e22, "in solar masses, and no logarithm")
_FRACTION = Quantity(POSITIVE.low, POSITIVE.high, "a positive fraction, and no logarithm")

# The files of `vamana fetch pbh-bounds`, which do not say what they probe.
_KNOWN: dict[str, tuple[str, Literal["early", "late"]]] = {
    "cmb": ("CMB", "early"),
    "nanograv": ("NANOGrav", "early"),
    "eros": ("EROS", "late"),
    "icarus": ("Icarus", "late"),
    "leot": ("Leo T", "late"),
    "m": ("MACHO", "late"),
    "ogle-2019": ("OGLE", "late"),
    "radio": ("Radio", "late"),
    "x-ray": ("X-ray", "late"),
}
_SUFFIX = re.compile(r"\.(?:txt|dat|csv|tsv)(?:\.gz)?$", re.IGNORECASE)
_NO_CURVE = re.compile(r"\.|readme|licen[cs]e|sources\.json$|replaced$", re.IGNORECASE)
_EPOCH = re.compile(r"^\W*epoch\W+(early|late)\b", re.IGNORECASE | re.MULTILINE)
_COMMENT = re.compile(r"(?:#(?!N/A|[A-Z/0]+[!?])|(?<!\d)%|//|```).*")
_FIELDS = re.compile(r"""[^\s,;|"'](?:[^\s;|"']*[^\s,;|"'])?""")  # a comma may be a decimal mark
_NUMBER = re.compile(r"[+−-]?\.?\d")
_DECIMAL = re.compile(r"[\d.,]*[.,]\d+|[\d.,]+[eE][+−-]?\d+")
_FRACTION_FIRST = re.compile(r"\W*f(?:_?max|_?pbh|raction)?\W+m", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"\b(?:log|ln)_?(?:10)?\W*[mf]|[(\[](?:k?g|grams?|%)[)\]]", re.IGNORECASE)


def _fields(line: str) -> list[str]:
    fields = _FIELDS.findall(_COMMENT.sub("", line))
    return fields[0].split(",") if len(fields) == 1 else fields


def _is_title(fields: list[str]) -> bool:
    """Whether this is text, and not a row with a mistake, which must not be skipped."""
    numbers = [bool(_NUMBER.match(field)) for field in fields]
    is_short_row = len(fields) <= 3 and (numbers[0] or _DECIMAL.fullmatch(fields[-1]))
    return not (all(numbers[:2]) or is_short_row)


def _table(lines: list[str]) -> TextTable:
    """The rows of numbers. Text before the first of them is a title or a header."""
    rows: dict[int, list[str]] = {}
    for place, line in enumerate(lines, start=1):
        fields = _fields(line)
        if not re.search(r"\w", "".join(fields)) or (not rows and _is_title(fields)):
            continue
        if len(fields) != 2:
            raise InputError(
                f"line {place}, {line.strip()[:60]!r}, is not two numbers. Give only a mass and a "
                "fraction on each line, with no thousands separators, or start the line with #."
            )
        rows[place] = fields
    if len(rows) < 2:
        raise InputError("holds no curve. Give two columns: mass in solar masses, and f_max.")
    header = next((line for line in lines[: min(rows) - 1][::-1] if re.search(r"\w", line)), "")
    if _OTHER_UNIT.search(header):
        raise InputError(
            f"has the header {header.strip()[:60]!r}. Give the mass in solar masses and f_max as "
            "a fraction, neither as a logarithm."
        )
    names = ("f_max", "mass") if _FRACTION_FIRST.match(header) else ("mass", "f_max")
    return TextTable(dict(zip(names, zip(*rows.values(), strict=True), strict=True)), list(rows))


def read_bound(path: Path) -> Bound:
    """One curve, named after its file. A line ``# epoch: early`` or ``late`` says what it sees."""
    with naming(path):
        # Only a title or a comment can hold more than ASCII, and neither is used.
        text = read_text(path, max_megabytes=_MAX_MEGABYTES, errors="replace")
        table = _table(text.split("\n"))
        mass, fraction = table.numbers("mass", _MASS), table.numbers("f_max", _FRACTION)
        order = 1 if mass[0] < mass[-1] else -1
        if len(turns := np.flatnonzero(order * np.diff(mass) < 0)) or mass[0] == mass[-1]:
            line = table.lines[turns[0] + 1 if len(turns) else -1]
            raise InputError(
                f"its masses are out of order at line {line}. Give one limit for each mass, in "
                "order of mass; of a closed contour, keep the lower edge."
            )
        stem = _SUFFIX.sub("", path.name)
        name, epoch = _KNOWN.get(stem.lower(), (stem, None))
        if stated := _EPOCH.search(text):
            epoch = "early" if stated[1].lower() == "early" else "late"
        if epoch is None:
            raise InputError(
                "does not say when it probes the black holes. Add the line `# epoch: early` if it "
                "sees them before accretion, as the CMB does, or else `# epoch: late`."
            )
        return Bound(name, epoch, mass[::order], fraction[::order])


def read_bounds(folder: Path) -> tuple[Bound, ...]:
    """The curves of a folder, or that of one file: early probes first, and then by name."""
    if folder.is_file():
        return (read_bound(folder),)
    with naming(folder):
        if not folder.is_dir():
            raise InputError("no such folder. `vamana fetch pbh-bounds` makes one.")
        entries = (path for path in folder.iterdir() if not _NO_CURVE.match(path.name))
        paths = sorted(islice(entries, _MAX_FILES + 1))
        if len(paths) > _MAX_FILES:
            raise InputError(f"holds over {_MAX_FILES} files, the limit. Keep only the curves.")
        others = [path.name for path in paths if not _SUFFIX.search(path.name)]
        if len(others) == len(paths):
            raise InputError(
                "holds no .txt, .dat, .csv or .tsv file. `vamana fetch pbh-bounds` gets some."
            )
    if others:
        warnings.warn(
            f"{folder}: left out, as no .txt, .dat, .csv or .tsv file: {', '.join(others)}.",
            stacklevel=2,
        )
    bounds: dict[str, Bound] = {}
    for path in (path for path in paths if path.name not in others):
        bound = read_bound(path)
        if bounds.setdefault(bound.name, bound) is not bound:
            raise InputError(f"{path}: is a second curve called {bound.name}. Rename or remove it.")
    return tuple(sorted(bounds.values(), key=lambda bound: (bound.epoch, bound.name.casefold())))
