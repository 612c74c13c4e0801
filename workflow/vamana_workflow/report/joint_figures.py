"""Figures of joint distributions: corner plots, and the plane of both masses."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from vamana_core.errors import InputError, suggestion
from vamana_core.points import Array
from vamana_core.summaries.population import MASSES
from vamana_workflow.report.style import (
    COLOURS,
    COLUMN,
    PAGE,
    RED,
    axis_label,
    legend,
    log_axis,
    short,
    short_title,
    stamp,
    styled,
)

__all__ = ["MAX_CORNER", "plot_corner", "plot_mass_plane"]

MAX_CORNER = 12
"""The most numbers that a corner plot shows unless it is given their names."""

_PRIMARY, _SECONDARY = MASSES[1:]
_DECADES = 4
_MAX_ERROR_BARS = 120
_MASS = r" [$M_\odot$]"
_SYMBOLS = {
    "rate": r"$R$ [$\mathrm{Gpc^{-3}\,yr^{-1}}$]",
    "alpha": r"$\alpha$",
    "beta": r"$\beta$",
    "min_mass": r"$m_\mathrm{min}$" + _MASS,
    "max_mass": r"$m_\mathrm{max}$" + _MASS,
    "peak_share": r"$\lambda$",
    "peak_mean": r"$\mu_m$" + _MASS,
    "peak_std": r"$\sigma_m$" + _MASS,
    "taper_width": r"$\delta_m$" + _MASS,
    "spin_mean": r"$\mu_s$",
    "spin_std": r"$\sigma_s$",
    "kappa": r"$\kappa$",
    "mass_scale": r"$M_c$" + _MASS,
    "mass_width": r"$\sigma$",
    "log10_fraction": r"$\log_{10} f$",
    "cutoff_redshift": r"$z_\mathrm{cut}$",
    "log10_astrophysical_rate": r"$\log_{10} R_\mathrm{astro}$",
    "primordial_share": "PBH share",
    "mean_chirp_mass_source": r"Mean $\mathcal{M}$" + _MASS,
    "std_chirp_mass_source": r"Width of $\mathcal{M}$" + _MASS,
    "mean_mass_ratio": "Mean $q$",
    "std_mass_ratio": "Width of $q$",
    "mean_aligned_spin": "Mean $s_z$",
    "std_aligned_spin": "Width of $s_z$",
    "growth_index": r"$\kappa_\mathrm{eff}$",
}


def _enclosing(height: Array, mass: Array, shares: Sequence[float]) -> Array:
    """The heights above which these shares of the mass lie."""
    order = np.argsort(height, axis=None)[::-1]
    above = np.cumsum(mass.flat[order])
    return height.flat[order][np.searchsorted(above, np.multiply(shares, above[-1]))]


def _limits(columns: Sequence[Array]) -> tuple[float, float]:
    ends = np.array([np.quantile(column, [0, 0.005, 0.995, 1]) for column in columns])
    (least, low), (high, most) = ends[:, :2].min(0), ends[:, 2:].max(0)
    margin = 0.1 * (high - low)
    return (max(least, low - margin), min(most, high + margin)) if margin else (low - 1, high + 1)


def _draw_contours(axes: Axes, x: Array, y: Array, colour: str) -> None:
    """The regions that hold 50% and 90%, of a histogram smoothed along the draws' own axes."""
    if not (np.ptp(x) and np.ptp(y)):
        return
    counts, *edges = np.histogram2d(x, y, 48, [_limits([x]), _limits([y])])
    # Narrow across a correlation, which a round kernel would otherwise widen.
    across = np.sqrt(max(1 - np.corrcoef(x, y)[0, 1] ** 2, 0))
    widths = [np.std(v) / (e[1] - e[0]) for v, e in zip((x, y), edges, strict=True)]
    smooth = gaussian_filter(counts, np.multiply(widths, 0.8 * across * len(x) ** (-1 / 6)))
    outer, inner = _enclosing(smooth, counts, [0.9, 0.5])
    levels = [outer, max(inner, 1.001 * outer), 2 * smooth.max()]
    grids = [np.r_[each[0], (each[1:] + each[:-1]) / 2, each[-1]] for each in edges]
    smooth = np.pad(smooth, 1, "edge").T
    axes.contourf(*grids, smooth, levels, colors=[(colour, 0.22), (colour, 0.5)])
    axes.contour(*grids, smooth, levels[:1], colors=colour, linewidths=0.5)


@styled
def plot_corner(
    fits: xr.Dataset | Sequence[xr.Dataset],
    *,
    names: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
) -> Figure:
    """Each number's posterior, and each pair's 50% and 90% regions.

    Parameters
    ----------
    fits
        One or more results of `Posterior.numbers`. Each is drawn in the panels whose names it has.
    names
        The numbers to show; by default the first fit's, up to `MAX_CORNER`.
    labels
        Axis labels by name, which may hold mathematics between dollars.
    """
    fits = [fits] if isinstance(fits, xr.Dataset) else list(fits)
    draws = [{str(name): np.ravel(values) for name, values in fit.items()} for fit in fits]
    known = [name for fit in draws for name in fit]
    names = list(draws[0])[:MAX_CORNER] if names is None and draws else list(names or ())
    if not names:
        raise InputError("there is no number to draw. Give a fit with a free parameter.")
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"no fit has {unknown[0]!r}. {suggestion(unknown[0], known)}")
    symbols, count = _SYMBOLS | dict(labels or {}), len(names)
    limits = {name: _limits([fit[name] for fit in draws if name in fit]) for name in names}
    # Laid out by hand, since a layout engine takes seconds over so many panels.
    width, size = COLUMN if count <= 3 else PAGE, 9 if count <= 7 else 7
    margin, top = 0.075 * size, 0.08 + 0.15 * len(fits) * (count == 1)
    figure, side = Figure((width, width - 0.08 + top)), (width - margin - 0.08) / count
    scale = np.tile(figure.get_size_inches(), 2)
    for row, column in zip(*np.tril_indices(count), strict=True):
        box = margin + column * side, margin + (count - 1 - row) * side, side - 0.04, side - 0.04
        axes, x, y = figure.add_axes(tuple(box / scale)), names[column], names[row]
        for fit, colour in zip(draws, cycle(COLOURS)):
            if row == column and x in fit:
                bins = int(np.clip(len(fit[x]) ** (1 / 3) * 1.5, 8, 30))
                span = _limits([fit[x]]) if np.ptp(fit[x]) else limits[x]
                heights, edges = np.histogram(fit[x], bins, span, density=True)
                axes.stairs(heights, edges, color=colour, linewidth=0.9)
            elif x in fit and y in fit:
                _draw_contours(axes, fit[x], fit[y], colour)
        axes.set(xlim=limits[x], ylim=(0, None) if row == column else limits[y])
        axes.tick_params(top=False, right=False, labelsize=size - 1.5, length=2.5, pad=2)
        for axis, name, is_outer in (
            (axes.xaxis, x, row == count - 1),
            (axes.yaxis, y, column == 0 < row),
        ):
            if not is_outer:
                axis.set_ticks([])
                continue
            low, high = limits[name]
            ticks = MaxNLocator(4, steps=[1, 2, 2.5, 4, 5, 10]).tick_values(low, high)
            ticks = [t for t in ticks if abs(t - (low + high) / 2) < 0.46 * (high - low)]
            texts = [f"{round(tick, 12) + 0:g}".replace("-", "−") for tick in ticks]
            axis.set_ticks(ticks, texts, rotation=45 * (axis is axes.xaxis and count > 5))
            text = symbols.get(name, short(name, max(8, int(side * 150 / size))))
            axis.set_label_text(text, size=size, parse_math=name in symbols)
            away = -(0.32 if axis is axes.xaxis and count <= 5 else 0.62) * margin / (side - 0.04)
            axis.set_label_coords(*((0.5, away) if axis is axes.xaxis else (away, 0.5)))
    handles = (Line2D([], [], color=colour) for colour in cycle(COLOURS))
    entries = list(zip(handles, map(short_title, fits), strict=False))
    legend(figure, entries, loc="upper right", fontsize=9 if width == PAGE else 7)
    for entry, result in zip(figure.legends[0].get_texts(), fits, strict=True):
        entry.set_color(RED if result.attrs.get("marks") else "black")
    return figure


@styled
def plot_mass_plane(plane: xr.Dataset, *, events: xr.Dataset | None = None) -> Figure:
    """The posterior mean of `Posterior.mass_plane`, per unit ln m1 and ln m2.

    Lines enclose 50%, 90% and 99% of the mergers. ``events`` are `Posterior.reweighted_events`.
    """
    kind, mass = "rate" if "rate_mean" in plane else "density", plane[_PRIMARY].values
    height = plane[f"{kind}_mean"].transpose(_SECONDARY, _PRIMARY).values * np.outer(mass, mass)
    cells = height * (1 - np.eye(len(mass)) / 2)  # the diagonal halves its cells
    # Mirrored, so that contours reach the diagonal. The upper half is then covered.
    logarithm = np.log10(np.maximum(np.maximum(height, height.T), 1e-12 * height.max()))
    top = np.ceil(2 * logarithm.max()) / 2
    levels = np.linspace(top - _DECADES, top, 4 * _DECADES + 1)
    figure = Figure((COLUMN, 2.8), layout="constrained")
    axes = figure.add_subplot()
    shades = axes.contourf(mass, mass, logarithm, levels, cmap="Blues", vmax=top + 1.2)
    shades.set_edgecolor("face")
    lines = np.unique(_enclosing(logarithm, cells, [0.5, 0.9, 0.99]))
    axes.contour(mass, mass, logarithm, lines, colors="black", linewidths=0.4, linestyles="-")
    entries: list[tuple[Any, str]] = [(Line2D([], [], color="black", lw=0.4), "50%, 90%, 99%")]
    shown = mass[(logarithm >= levels[0]).any(0)]
    low, high = shown[0], shown[-1]
    if events is not None:
        x, y = (events[name].quantile([0.05, 0.5, 0.95], "sample").values for name in MASSES[1:])
        if few := len(x[1]) <= _MAX_ERROR_BARS:
            faint: dict[str, Any] = {"color": RED, "linewidth": 0.3, "alpha": 0.45}
            axes.hlines(y[1], x[0], x[2], **faint)
            axes.vlines(x[1], y[0], y[2], **faint)
        (dots,) = axes.plot(x[1], y[1], "o", color=RED, ms=2 if few else 1, mew=0, zorder=4)
        entries.append((dots, "Events"))
        low, high = min(low, y[1].min() / 1.1), max(high, x[1].max() * 1.1)
    axes.fill([low, high, low], [low, high, high], color="white", linewidth=0, zorder=2.2)
    axes.plot([low, high], [low, high], color="black", linewidth=0.6, zorder=2.3)
    axes.set_axisbelow(False)
    log_axis(axes, "x", low, high)
    log_axis(axes, "y", low, high)
    axes.set(xlabel=axis_label(_PRIMARY), ylabel=axis_label(_SECONDARY))
    per = r"/\mathrm{d}\ln m_1\,\mathrm{d}\ln m_2$"
    label = rf"$\mathrm{{d}}R{per} [$\mathrm{{Gpc^{{-3}}\,yr^{{-1}}}}$]"
    bar = figure.colorbar(
        shades, pad=0.02, label=label if kind == "rate" else rf"$\mathrm{{d}}P{per}"
    )
    powers = range(int(np.ceil(levels[0])), int(np.floor(top)) + 1)
    bar.set_ticks(list(powers), labels=[f"$10^{{{power}}}$" for power in powers])
    legend(axes, entries, loc="upper left")
    stamp(figure, plane)
    return figure
