"""What every export is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import xarray as xr

__all__ = ["Bundle", "flat_parameters"]


@dataclass(frozen=True)
class Bundle:
    """One fit or average. What a study lacks is None or empty.

    Attributes
    ----------
    labels
        Its ``fit`` and ``marks``, and the ``version`` of this package.
    row
        Its row of ``table``; empty for an average.
    groups
        Every draw, in ArviZ's layout.
    parameters
        The draws behind the ``curves``, over ``draw``.
    curves
        By quantity, a distribution or the rate's evolution.
    rates
        The 5%, 50% and 95% points at z = 0 and z = 0.2.
    significance
        That of this fit if it was tested, and otherwise of another, which it names.
    """

    labels: Mapping[str, str]
    table: xr.Dataset
    row: Mapping[str, Any]
    event_names: Sequence[str]
    groups: Mapping[str, xr.Dataset]
    parameters: xr.Dataset
    curves: Mapping[str, xr.Dataset]
    rates: Mapping[float, Sequence[float]]
    peaks: xr.Dataset | None
    significance: xr.Dataset | None
    events: xr.Dataset | None
    events_by_draw: xr.Dataset | None
    influence: xr.Dataset | None


def flat_parameters(parameters: xr.Dataset) -> xr.Dataset:
    """A variable for each component of each parameter, such as ``weight_0``."""
    columns = {}
    for name, values in parameters.items():
        if "component" not in values.dims:
            columns[name] = values
            continue
        for place in range(values.sizes["component"]):
            columns[f"{name}_{place}"] = values.isel(component=place, drop=True)
    return xr.Dataset(columns)
