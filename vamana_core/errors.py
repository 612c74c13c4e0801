"""The error that a user can put right."""

import difflib
from collections.abc import Iterable
from itertools import islice

__all__ = ["InputError", "suggestion"]

_MAX_LISTED = 12


class InputError(ValueError):
    """Bad input. The message names the input, the cause and the remedy."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, or else lists them."""
    names = {other.casefold(): other for other in known}
    if nearest := difflib.get_close_matches(name.casefold(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    more = ", ..." if len(names) > _MAX_LISTED else ""
    return f"Use one of {', '.join(islice(names.values(), _MAX_LISTED))}{more}."
