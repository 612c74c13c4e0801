"""Prior ranges: a model's own, with those that a study replaces or fixes."""

from collections.abc import Mapping
from math import inf

from vamana_core.errors import InputError, suggestion

__all__ = ["Range", "resolve_ranges"]

Range = tuple[float, float]
"""The ends of a prior. Equal ends fix the parameter."""


def resolve_ranges(
    defaults: Mapping[str, Range], overrides: Mapping[str, Range], limits: Mapping[str, Range]
) -> dict[str, Range]:
    """The defaults with some of them replaced, each within its limits if it has any."""
    for name in overrides:
        if name not in defaults:
            raise InputError(f"priors has the unknown key {name!r}. {suggestion(name, defaults)}")
    ranges = {name: (float(a), float(b)) for name, (a, b) in {**defaults, **overrides}.items()}
    for name, (low, high) in ranges.items():
        if not low <= high:
            raise InputError(
                f"the prior range of {name}, {low:g} to {high:g}, is empty. "
                "Give [low, high] with low below high, or one number to fix it."
            )
        least, most = limits.get(name, (-inf, inf))
        if low < least or high > most:
            raise InputError(
                f"the prior range of {name} is {low:g} to {high:g}. "
                f"Keep it within {least:g} to {most:g}."
            )
    return ranges
