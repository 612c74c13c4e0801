"""Detector noise as text: a column of frequencies and one of spectral densities."""

import re
from pathlib import Path
from typing import Literal

import numpy as np

from vamana_core.detection.noise import NoiseCurve
from vamana_core.errors import InputError
from vamana_core.points import Array
from vamana_workflow.readers.files import naming, read_text

__all__ = ["read_noise"]

_MAX_MEGABYTES = 100
_MAX_HEADER_LINES = 1000
_BELOW_ANY_FREQUENCY = 1e-10  # and above any strain noise

_COMMENT = re.compile(r"(?:[#%]|//|```).*")
_FIELDS = re.compile(r"""[^\s,;|"']+""")
_FIELDS_WITH_COMMAS = re.compile(r"""[^\s;|"']*[^\s,;|"']""")
_SPELLINGS = str.maketrans({"−": "-", "D": "e", "d": "e"})  # typeset minus, Fortran exponent


def _numbers(line: str, decimal_comma: bool) -> list[float] | None:
    """A line's numbers, or None where it is text."""
    if decimal_comma:
        fields = [
            field.lstrip(",").replace(",", ".") for field in _FIELDS_WITH_COMMAS.findall(line)
        ]
    else:
        fields = _FIELDS.findall(line)
    numbers = []
    for field in fields:
        try:  # noqa: SIM105 (contextlib.suppress would double the time to read a file)
            numbers.append(float(field))
        except ValueError:
            pass
    # Among words, as in a column of labels, only a strain tells a row from a title.
    has_strain = len(numbers) > 1 and 0 < numbers[1] < _BELOW_ANY_FREQUENCY
    return numbers if len(numbers) == len(fields) or has_strain else None


def _has_decimal_commas(lines: list[str]) -> bool:
    """Whether the densities hold commas, which in numbers so small cannot mark thousands."""
    rows = (_FIELDS_WITH_COMMAS.findall(line) for line in lines[: 2 * _MAX_HEADER_LINES])
    return any(len(row) == 2 and re.fullmatch(r"\d,\d+[eE]-\d+", row[1]) for row in rows)


def _table(text: str) -> tuple[Array, Array]:
    """The rows of numbers, and the line of each. Text before the first row is a header."""
    original = text.split("\n")
    lines = _COMMENT.sub("", text).translate(_SPELLINGS).split("\n")
    decimal_comma = _has_decimal_commas(lines)
    rows: list[list[float]] = []
    places = []
    for place, line in enumerate(lines, start=1):
        numbers = _numbers(line, decimal_comma) if line else []
        if numbers and len(numbers) == 2:
            rows.append(numbers)
            places.append(place)
        elif numbers != [] and (rows or len(numbers or ()) > 2):
            raise InputError(
                f"line {place}, {original[place - 1].strip()[:60]!r}, is not two numbers. Give "
                "only a frequency and a density on each line, with no thousands separators, "
                "or start the line with #."
            )
        if not rows and place > _MAX_HEADER_LINES:
            break
    if len(rows) < 2:
        raise InputError(
            "holds no table of numbers. Give two columns: frequency in Hz and spectral density."
        )
    return np.array(rows), np.array(places)


def read_noise(path: Path, kind: Literal["asd", "psd"], band: tuple[float, float]) -> NoiseCurve:
    """A noise curve from amplitude (Hz^-1/2) or power (1/Hz) spectral densities.

    Rows may come in any order. The curve must pass `NoiseCurve.check` in the ``band``, in Hz.
    """
    with naming(path):
        # Only a title or a comment can hold more than ASCII, and neither is used.
        rows, places = _table(read_text(path, max_megabytes=_MAX_MEGABYTES, errors="replace"))
        if np.median(rows[:, 0]) < _BELOW_ANY_FREQUENCY:
            rows = rows[:, ::-1]
        if (bad := (rows < 0).any(axis=1) | ~np.isfinite(rows[:, 0])).any():
            raise InputError(
                f"line {places[bad][0]} holds a negative number or no finite frequency. "
                "Correct or remove it."
            )
        ordered = (np.diff(rows[:, 0]) > 0).all()  # as most files are, and sorting rows is slow
        frequency, density = (rows if ordered else np.unique(rows, axis=0)).T
        if len(repeated := frequency[1:][np.diff(frequency) == 0]):
            first, *_, last = places[rows[:, 0] == repeated[0]]
            raise InputError(
                f"lines {first} and {last} give two densities at {repeated[0]:g} Hz. "
                "Keep one curve in the file, with frequencies to enough digits."
            )
        with np.errstate(over="ignore"):  # a huge placeholder becomes inf, which means the same
            curve = NoiseCurve(frequency.copy(), density ** (2 if kind == "asd" else 1))
        curve.check(*band)
        return curve
