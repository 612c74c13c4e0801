"""The limits on primordial black holes against their mean mass, with a fit."""

from itertools import cycle, product
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vamana_core.pbh.abundance import CORE_WIDTHS, RUNAWAY_SHARE
from vamana_workflow.report.style import (
    COLOURS,
    GREY,
    legend,
    log_axis,
    new_figure,
    short,
    stamp,
    styled,
)

__all__ = ["bounds_figure"]

_MASSES = (0.1, 1000.0)
_LOWEST_FRACTION = 1e-5
_MAX_NAMED = 18


def _draw_panel(axes: Axes, bounds: xr.Dataset, *, today: bool) -> list[tuple[Any, str]]:
    when, suffix = ("today", "_today") if today else ("initial", "")
    mass, limits = bounds[f"scan_mean_mass_{when}"], bounds[f"scan_limit{suffix}"]
    limits = limits.where(limits < 10, 10).where(limits.notnull())
    entries: list[tuple[Any, str]] = []
    looks = cycle(product(("-", "--", ":"), COLOURS[:-1]))  # black is the fit's
    for limit, (line, colour) in zip(limits[:-1], looks, strict=False):
        if limit.notnull().any():
            name = f"{short(limit['probe'].item(), 20)} ({limit['epoch'].item()})"
            entries.append((axes.plot(mass, limit, line, color=colour)[0], name))
    del entries[_MAX_NAMED:]
    for name, grey, label in (
        ("limit", "0.96", f"Excluded by tails (>{CORE_WIDTHS:g}σ)"),
        ("core_limit", "0.87", "Excluded"),
    ):
        lowest = bounds[f"scan_{name}{suffix}"].min("probe").clip(max=10)
        entries.append((axes.fill_between(mass, lowest, 10, color=grey, linewidth=0), label))
    if today and (ran_away := bounds["scan_runaway_share"] > RUNAWAY_SHARE).any():
        span = axes.axvspan(
            float(mass[ran_away].min()), 1e30, facecolor="none", edgecolor="0.7", hatch="//", lw=0
        )
        entries.append((span, "Runaway growth"))

    draws = bounds[f"mean_mass_{when}"], bounds[f"fraction{suffix}"]
    axes.plot(*draws, ".", color=GREY, alpha=0.15, markersize=1.5, mew=0, rasterized=True)
    x, y = (np.quantile(values, [0.05, 0.5, 0.95]) for values in draws)
    bars = np.diff(y)[:, None], np.diff(x)[:, None]
    fit = axes.errorbar(x[1], y[1], *bars, "o", color="black", markersize=2.5, lw=0.9, zorder=5)
    log_axis(axes, "x", min(_MASSES[0], x[0] / 3), max(_MASSES[1], 3 * x[2]))
    axes.set_xlabel(f"Mean mass {'today' if today else 'at formation'} " + r"[$M_\odot$]")
    axes.set_ylabel(r"$f_\mathrm{PBH}$ " + ("today" if today else "at formation"))
    return [*entries, (fit, "Fit (90%)")]


@styled
def bounds_figure(bounds: xr.Dataset) -> Figure:
    """Each probe's limit at the fit's median σ and z_c, at formation and today, from `pbh_bounds`.

    Without the accretion law there is only the first panel, with the early probes.
    """
    has_today = bool(bounds["mass_growth"].notnull().all())
    figure, panels = new_figure(1 + has_today, wide=True)
    lowest = min(_LOWEST_FRACTION, float(bounds["fraction"].quantile(0.05)) / 3)
    for axes, today in zip(panels, (False, True), strict=False):
        entries = _draw_panel(axes, bounds, today=today)
        log_axis(axes, "y", lowest, 1)
    width, cutoff = bounds.attrs["scan_mass_width"], bounds.attrs["scan_cutoff_redshift"]
    title = rf"$\sigma = {width:.2f}$, $z_\mathrm{{c}} = {cutoff:.1f}$"
    legend(figure, entries, loc="outside right center", title=title, title_fontsize=8)
    stamp(figure, bounds)
    return figure
