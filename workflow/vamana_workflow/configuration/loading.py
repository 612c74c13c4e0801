"""Reading a TOML file, and the messages for mistakes in it."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import (
    ValidationError,
)

from vamana_core.errors import InputError
from vamana_workflow.configuration.fields import Table
from vamana_workflow.readers.files import naming, read_text

__all__ = ["load_table", "validate_table"]

_Whole = TypeVar("_Whole", bound=Table)
_MAX_ERRORS_SHOWN = 10


def _describe(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors in the words of a study file."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
    key = "".join(parts).removeprefix(".")
    if error["type"] == "missing":
        return f"{key} is missing. Add it."
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    if error["type"] in ("model_type", "dict_type"):
        remedy = "It should be a table of keys and values"
    elif error["type"] == "too_short":
        remedy = "Give at least one"
    elif error["type"] == "too_long":
        remedy = f"Give at most {error['ctx']['max_length']}"
    else:
        remedy = error["msg"].replace("Input", "It", 1)
    return f"{key} is {error['input']!r:.80}. {remedy}."


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"\(at line (\d+),", str(error))
        # Escaped, so that curly quotes and no-break spaces show.
        shown = ascii(text.split("\n")[int(place[1]) - 1][:100]) if place else "the file"
        raise InputError(
            f"is not valid TOML: {error}, in {shown}. Write each line as key = value, with plain "
            "spaces, text in straight quotes, lists in [ ], decimals with a point, / in paths, "
            "and true and false in lower case."
        ) from None


def load_table(path: Path, kind: type[_Whole], overrides: Mapping[str, Any] = {}) -> _Whole:
    """Read a file for `validate_table`, with some of its top keys replaced."""
    with naming(path):
        absolute = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111
        table = _parse(read_text(absolute, max_megabytes=1))
        if "path" in table:
            raise InputError("unknown key 'path'. Remove it: paths are relative to this file.")
        return _validate({**table, **overrides}, absolute, kind)


def validate_table(table: Mapping[str, Any], path: Path, kind: type[_Whole]) -> _Whole:
    """The table of the file at ``path``, which ``kind`` keeps under that name.

    Raises
    ------
    InputError
        With every mistake found, each with its key.
    """
    with naming(path):
        return _validate(table, path, kind)


def _validate(table: Mapping[str, Any], path: Path, kind: type[_Whole]) -> _Whole:
    try:
        return kind.model_validate({**table, "path": path}, context={"folder": path.parent})
    except ValidationError as failure:
        errors = failure.errors()
        # pydantic also calls a list too short when its only item was refused.
        causes = [e for e in errors if e["type"] != "too_short" or not e["input"]] or errors
        raise InputError("\n".join(map(_describe, causes[:_MAX_ERRORS_SHOWN]))) from None
