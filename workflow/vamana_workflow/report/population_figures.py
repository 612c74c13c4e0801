"""Figures of the population: its distributions, its rate, and the events within it."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vamana_core.errors import InputError
from vamana_core.summaries.peaks import clear_peaks
from vamana_workflow.report.style import (
    BLUE,
    COLOURS,
    GREY,
    ORANGE,
    axis_label,
    draw_band,
    legend,
    log_axis,
    new_figure,
    short,
    stamp,
    styled,
    value_label,
)

__all__ = [
    "frame",
    "kind_shown",
    "plot_distribution",
    "plot_events",
    "plot_histogram",
    "plot_trends",
]

_MASS = "chirp_mass_source"
_DECADES = 4.5  # of a mass distribution, below its top
_MAX_ERROR_BARS = 120


def kind_shown(quantity: str, has_rate: bool, overlays: Sequence[xr.Dataset]) -> str:
    """``rate`` or ``density``: whichever the fit and every overlay have, the usual one first."""
    kinds = ["rate", "density"] if quantity.endswith("_source") else ["density", "rate"]
    kinds = ["rate"] if quantity == "redshift" else kinds
    for kind in kinds:
        if (has_rate or kind == "density") and all(kind in overlay for overlay in overlays):
            return kind
    labels = ", ".join(str(overlay.attrs.get("label", "a curve")) for overlay in overlays)
    wanted = [kind for kind in kinds if has_rate or kind == "density"]
    remedy = f"Give each curve the same one of the columns {' or '.join(wanted)}."
    raise InputError(
        f"{labels} cannot be laid over {quantity}. "
        + (remedy if wanted else "This fit has no rate; leave the curve out.")
    )


@styled
def plot_distribution(
    distribution: xr.Dataset,
    *,
    overlays: Sequence[xr.Dataset] = (),
    reference: xr.DataArray | None = None,
    peaks: xr.Dataset | None = None,
    events: xr.DataArray | None = None,
    wide: bool = False,
) -> Figure:
    """The median and the 50% and 90% bands of `Posterior.distribution` or `rate_evolution`.

    Parameters
    ----------
    overlays
        Curves of your own: a ``density`` or a ``rate`` over the same quantity, each perhaps with
        a band from ``<name>_05`` to ``<name>_95``, and with the attribute ``label``.
    reference
        A density to draw dashed, scaled to the median rate.
    peaks
        From `Posterior.peaks`. Those that most draws have, and that beat a power law, are marked.
    events
        The events' values, for ticks along the bottom.
    wide
        Whether to span two columns.
    """
    quantity = distribution.attrs["quantity"]
    kind = kind_shown(quantity, "rate" in distribution, overlays)
    band, (figure, (axes,)) = distribution[f"{kind}_band"], new_figure(wide=wide)
    entries: list[tuple[Any, str]] = [(draw_band(axes, band, BLUE), "Median, 50% and 90%")]
    if reference is not None:
        total = float(distribution[kind].integrate(quantity).median())
        (line,) = axes.plot(reference[quantity], total * reference, "--", color=GREY, lw=0.8)
        entries.append((line, "Reference power law"))
    for overlay, colour in zip(overlays, cycle(COLOURS[1:])):
        x = overlay[quantity]
        if f"{kind}_05" in overlay and f"{kind}_95" in overlay:
            edges = overlay[f"{kind}_05"], overlay[f"{kind}_95"]
            axes.fill_between(x, *edges, color=colour, alpha=0.18, linewidth=0)
        (line,) = axes.plot(x, overlay[kind], color=colour)
        entries.append((line, short(str(overlay.attrs.get("label", "Overlay")), 32)))
    axes.set(xlabel=axis_label(quantity), ylabel=value_label(quantity, kind))
    frame(axes, [band], quantity, [overlay[kind] for overlay in overlays])
    if peaks is not None and (marker := _mark_peaks(axes, peaks, band)):
        entries.append((marker, "Peak, 90% interval"))
    if events is not None:
        along = axes.get_xaxis_transform()
        height, faint = np.full(events.size, 0.045), min(0.7, 8 / np.sqrt(events.size))
        axes.plot(events, height, "k|", transform=along, ms=4, mew=0.5, alpha=faint)
    if shaded := _shade_extrapolation(axes, distribution.attrs.get("covered")):
        entries.append((shaded, "No injections"))
    place = {"mass_ratio": "upper center", "redshift": "upper left"}.get(quantity, "upper right")
    legend(axes, entries, loc=place)
    stamp(figure, distribution)
    return figure


def frame(
    axes: Axes, bands: Sequence[xr.DataArray], quantity: str, others: Sequence[xr.DataArray] = ()
) -> None:
    """Set the scales and limits that show these bands, and the tops of any other curves."""
    curves = [(b[quantity].values, *b.sel(quantile=[0.05, 0.5, 0.95]).values) for b in bands]
    x, low, median, high = map(np.concatenate, zip(*curves, strict=True))
    top = max([np.nanmax(high), 1e-300, *(float(other.max()) for other in others)])
    if quantity == "redshift":
        axes.set_xlim(x.min(), x.max())
        log_axis(axes, "y", max(low.min(), 1e-6 * top) / 1.6, top * 2)
    elif quantity.endswith("_source"):
        # As far down as the heaviest mergers that a median still describes.
        tails = []
        for nodes, _, middle, _ in curves:
            below = np.cumsum(middle * np.gradient(nodes))
            tails.append(middle[np.searchsorted(below, 0.999 * below[-1])])
        floor = np.clip(min(tails) / 5, top * 10**-_DECADES, top / 300)
        shown = x[median >= floor]
        shown = shown if len(shown) > 1 else x
        log_axis(axes, "x", max(x.min(), shown.min() / 1.1), min(x.max(), shown.max() * 1.1))
        log_axis(axes, "y", floor, top * 4)
    else:
        axes.set(xlim=(0, 1) if quantity == "mass_ratio" else (-1, 1), ylim=(0, 1.15 * top))
        axes.minorticks_on()


def _mark_peaks(axes: Axes, peaks: xr.Dataset, band: xr.DataArray) -> Any:
    peaks = clear_peaks(peaks)
    low, median, high = (peaks[f"position_{at}"].values for at in ("05", "median", "95"))
    if not len(median):
        return None
    height = 1.6 * np.interp(median, band[_MASS], band.sel(quantile=0.95))
    errors = [median - low, high - median]
    return axes.errorbar(median, height, None, errors, "ko", ms=2.2, lw=0.6, capsize=1.5, mew=0.6)


def _shade_extrapolation(axes: Axes, covered: Sequence[float] | None) -> Any:
    left, right = axes.get_xlim()
    shaded = None
    for start, end in [(left, covered[0]), (covered[1], right)] if covered else []:
        if start < end:
            shaded = axes.axvspan(start, end, zorder=0, fc="none", ec="#AAA", hatch="/////", lw=0)
    axes.set_xlim(left, right)
    return shaded


@styled
def plot_histogram(draws: xr.DataArray, label: str) -> Figure:
    """The posterior of a positive number, with its median and 90% interval."""
    figure, (axes,) = new_figure()
    low, median, high, end = np.quantile(draws, [0.05, 0.5, 0.95, 0.995])
    edges = np.linspace(0, 1.05 * end, int(np.clip(np.sqrt(draws.size), 10, 50)) + 1)
    density = np.histogram(draws, edges)[0] / (draws.size * edges[1])
    axes.stairs(density, edges, fill=True, color=BLUE, alpha=0.2)
    axes.stairs(density, edges, color=BLUE, linewidth=1.1)
    axes.axvline(median, color="black", linewidth=0.8)
    for edge in (low, high):
        axes.axvline(edge, color="black", linewidth=0.6, linestyle="--")
    axes.set(xlabel=label, ylabel="Posterior density", xlim=(0, edges[-1]))
    axes.minorticks_on()
    stamp(figure, draws)
    return figure


@styled
def plot_trends(trends: Sequence[xr.Dataset]) -> Figure:
    """Quantities against chirp mass, each from `Posterior.trend`."""
    figure, panels = new_figure(len(trends))
    for axes, trend in zip(panels, trends, strict=True):
        mass, spread = trend[_MASS].values, trend["spread"].sel(quantile=[0.05, 0.95]).values
        entries = [
            (draw_band(axes, trend["mean_band"], BLUE), "Mean: median, 50% and 90%"),
            (axes.plot(mass, spread.T, "--", color=GREY, lw=0.8)[0], "90% of mergers"),
        ]
        axes.set(xlabel=axis_label(_MASS), ylabel=axis_label(trend.attrs["quantity"]))
        axes.set_ylim((0, 1) if trend.attrs["quantity"] == "mass_ratio" else (-1, 1))
        log_axis(axes, "x", mass[0], mass[-1])
    legend(panels[0], entries, loc="lower left")
    stamp(figure, trends[0])
    return figure


@styled
def plot_events(events: xr.Dataset) -> Figure:
    """`Posterior.reweighted_events`, beside the events as they were measured."""
    figure, panels = new_figure(2)
    names = [_MASS, "mass_ratio", "chi_eff"]
    quantiles = events[names].quantile([0.05, 0.5, 0.95], "sample")
    x, few = quantiles[_MASS].values, events.sizes["event"] <= _MAX_ERROR_BARS
    exact = bool((x[0] == x[2]).all())
    for axes, name in zip(panels, names[1:], strict=True):
        y, size = quantiles[name].values, 2.5 if few else 1.5
        if few:
            faint = min(0.6, 2 / np.sqrt(len(x[1])))
            axes.hlines(y[1], x[0], x[2], color=BLUE, linewidth=0.5, alpha=faint)
            axes.vlines(x[1], y[0], y[2], color=BLUE, linewidth=0.5, alpha=faint)
        entries = [(axes.plot(x[1], y[1], "o", color=BLUE, ms=size, mew=0)[0], "Under the fit")]
        if not exact:
            measured = events[f"measured_{_MASS}"], events[f"measured_{name}"]
            (ring,) = axes.plot(*measured, "o", color=ORANGE, mfc="none", ms=size, mew=0.6)
            entries.append((ring, "As measured"))
        axes.set(xlabel=axis_label(_MASS), ylabel=axis_label(name))
        axes.set_ylim((0, 1) if name == "mass_ratio" else (-1, 1))
        log_axis(axes, "x", x.min() / 1.15, x.max() * 1.15)
    if not exact:
        legend(panels[1], entries, loc="lower left")
    stamp(figure, events)
    return figure
