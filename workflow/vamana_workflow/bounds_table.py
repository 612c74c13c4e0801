"""The limits on primordial black holes as cells of text, for the terminal and the report alike."""

import math

import numpy as np
import xarray as xr

from vamana_core.pbh.abundance import CORE_WIDTHS
from vamana_workflow.feature_tables import Cells, title_of
from vamana_workflow.table_formats import rows_of

__all__ = ["bounds_cells"]


def _fraction(value: float) -> str:
    return "-" if math.isnan(value) else "> 1" if value > 1 else f"{value:.1e}"


def _interval(values: xr.DataArray) -> str:
    median, low, high = np.quantile(values, [0.5, 0.05, 0.95])
    return f"{median:.3g} ({low:.3g}, {high:.3g})"


def bounds_cells(bounds: xr.Dataset) -> Cells:
    """From `pbh_bounds`."""
    rows = []
    for row in rows_of(bounds.drop_dims(set(bounds.dims) - {"probe"})):
        share, error = row["share_excluded"], row["share_excluded_error"]
        limits = (_fraction(row[f"limit_{at}"]) for at in ("median", "05", "95"))
        excluded = "-" if math.isnan(share) else f"{100 * share:.1f} ± {error:.1%}"
        core = "-" if math.isnan(share) else f"{row['share_excluded_by_core']:.1%}"
        rows.append([row["probe"], row["epoch"], *limits, excluded, core])
    notes = [
        "limit: the largest share f of the dark matter, at formation, that the probe allows for a "
        "draw's mass function; median, 5% and 95% over the draws. excluded: the share of the "
        f"{bounds.sizes['draw']:,} draws whose f is above their limit. core: the same, from "
        f"the masses within {CORE_WIDTHS:g} widths of the lognormal's centre alone.",
        f"The fit, as median (5%, 95%): f = {_interval(bounds['fraction'])} and a mean mass of "
        f"{_interval(bounds['mean_mass_initial'])} solar masses at formation.",
    ]
    if not bounds["mass_growth"].isnull().any():
        notes[-1] += (
            f" Today they are {_interval(bounds['fraction_today'])} and "
            f"{_interval(bounds['mean_mass_today'])}."
        )
    notes += bounds.attrs["caveats"].splitlines()
    header = ["probe", "epoch", "limit", "5%", "95%", "excluded", "core"]
    return Cells(f"Limits on primordial black holes, for {title_of(bounds)}", header, rows, notes)
