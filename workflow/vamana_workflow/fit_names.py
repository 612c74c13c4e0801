"""What a row of the table is called. Only some kinds of model have an N or an r_eff."""

from collections.abc import Mapping, Sequence
from typing import Any

__all__ = ["fit_name", "has_components", "has_r_eff", "titled"]

Row = Mapping[str, Any]


def has_r_eff(row: Row) -> bool:
    """Whether the row's model can be smoothed."""
    return bool(row["kind"] == "chirp_mass_mixture")


def has_components(row: Row) -> bool:
    """Whether the row's model is a mixture."""
    return has_r_eff(row) or row["kind"] == "component_mass_mixture"


def titled(name: str, marks: str | Sequence[str]) -> str:
    """A fit's name, with its marks if it has any."""
    marks = marks if isinstance(marks, str) else ", ".join(marks)
    return f"{name} ({marks})" if marks else name


def fit_name(row: Row) -> str:
    """Its label, with its N and r_eff."""
    count, smoothing = f" N={row['n_components']}", f" r_eff={row['r_eff']:g}"
    return f"{row['model']}{count * has_components(row)}{smoothing * has_r_eff(row)}"
