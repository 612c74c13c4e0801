"""Figures that set models and fits side by side."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from vamana_core.errors import InputError
from vamana_core.summaries.population import MASSES
from vamana_workflow.fit_names import has_components, has_r_eff
from vamana_workflow.report.population_figures import frame, kind_shown
from vamana_workflow.report.style import (
    COLOURS,
    COLUMN,
    PAGE,
    RED,
    axis_label,
    draw_band,
    legend,
    log_axis,
    new_figure,
    short,
    short_title,
    styled,
    value_label,
)
from vamana_workflow.table_formats import rows_of

__all__ = ["COMPARED", "plot_against_components", "plot_fits", "plot_models"]

COMPARED = (*MASSES[1:], MASSES[0], "mass_ratio", "chi_eff", "redshift")
"""The quantities of `plot_models`, in order."""

_MASS = MASSES[0]
_MAX_SERIES = 8
_DASHES = ("-", "--", "-.", ":")


@styled
def plot_models(models: Sequence[Mapping[str, xr.Dataset]]) -> Figure:
    """The medians and 90% bands of several fits, each from `Posterior.distributions`.

    There is a panel for each mass, for q, χ_eff and R(z), if every fit has that curve.
    """
    shown = [name for name in COMPARED if models and all(name in curves for curves in models)]
    if not shown:
        raise InputError(f"the fits have none of {', '.join(COMPARED)} in common.")
    columns = min(3, len(shown))
    rows = -(-len(shown) // columns)
    figure = Figure((PAGE if columns > 1 else COLUMN, 0.5 + 2.0 * rows), layout="constrained")
    for place, quantity in enumerate(shown, 1):
        axes, entries = figure.add_subplot(rows, columns, place), []
        kind = kind_shown(quantity, all("rate" in curves[quantity] for curves in models), ())
        bands = [curves[quantity][f"{kind}_band"] for curves in models]
        for curves, band, colour, dash in zip(models, bands, cycle(COLOURS), cycle(_DASHES)):
            area, line = draw_band(axes, band, colour, inner=False)
            line.set_linestyle(dash)
            entries.append(((area, line), short_title(curves[quantity])))
        frame(axes, bands, quantity)
        axes.set(xlabel=axis_label(quantity), ylabel=value_label(quantity, kind))
    widest = max(len(label) for _, label in entries)
    legend(figure, entries, loc="outside upper center", ncols=max(1, 36 * columns // (widest + 8)))
    return figure


def _series_name(row: Mapping[str, Any], several_models: bool) -> str:
    if several_models or not has_r_eff(row):
        return short(row["model"], 24) + f", r_eff > {row['r_eff']:g}" * has_r_eff(row)
    return rf"$r_\mathrm{{eff}} > {row['r_eff']:g}$"


@styled
def plot_against_components(
    table: xr.Dataset, low: xr.DataArray, middle: xr.DataArray, high: xr.DataArray, label: str
) -> Figure:
    """A number with its interval for each fit of a model comparison.

    Mixtures lie over N. Models with no N lie beside them, under their labels.
    """
    rows = rows_of(table)
    series: dict[tuple[str, float], list[int]] = {}
    for index, row in sorted(enumerate(rows), key=lambda pair: pair[1]["n_components"]):
        if has_components(row):
            series.setdefault((row["model"], row["r_eff"]), []).append(index)
    named = [index for index, row in enumerate(rows) if not has_components(row)]
    widths = [4] * bool(series) + [min(4, 0.3 + 0.6 * len(named))] * bool(named)
    figure = Figure((COLUMN, 2.6 + 0.3 * bool(named)), layout="constrained")
    panels = figure.subplots(1, len(widths), sharey=True, squeeze=False, width_ratios=widths)[0]
    marked = (table["variance_limited"] | ~table["converged"]).values

    def draw(axes: Any, x: np.ndarray, chosen: list[int], **style: Any) -> Line2D:
        y = middle.values[chosen]
        axes.vlines(x, low.values[chosen], high.values[chosen], color=style["color"], linewidth=0.8)
        axes.plot(x[marked[chosen]], y[marked[chosen]], "x", ms=7, mew=0.9, color=RED, zorder=3)
        return axes.plot(x, y, ms=3.2, linewidth=0.5, **style)[0]

    entries: list[tuple[Any, str]] = []
    counts, mixtures = table["n_components"].values, [row for row in rows if has_components(row)]
    several = len({row["model"] for row in rows}) > 1 or not all(map(has_r_eff, mixtures))
    for place, (chosen, colour, shape) in enumerate(
        zip(series.values(), cycle(COLOURS), cycle("osD^v"))
    ):
        x = counts[chosen] + 0.3 * ((place + 0.5) / len(series) - 0.5)
        line = draw(panels[0], x, chosen, marker=shape, color=colour)
        entries.append((line, _series_name(rows[chosen[0]], several)))
    if series:
        ends = np.delete(counts, named).min() - 0.6, counts.max() + 0.6
        panels[0].set(xlabel="Components $N$", xlim=ends)
        panels[0].xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    if named:
        x, names = np.arange(len(named)), [short(rows[index]["model"], 20) for index in named]
        draw(panels[-1], x, named, marker="o", color="black", linestyle="")
        slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        panels[-1].set_xticks(x, names, parse_math=False, size=7.5, **slant)
        panels[-1].set_xlim(-0.6, len(named) - 0.4)
    panels[0].set_ylabel(label)
    entries = entries if len(entries) <= _MAX_SERIES else []
    if marked.any():
        cross = Line2D([], [], marker="x", linestyle="", color=RED, mew=0.9)
        entries.append((cross, "Not converged or variance-limited"))
    if entries:
        legend(figure, entries, math=not several, loc="outside upper center", ncols=2 - several)
    return figure


@styled
def plot_fits(distributions: Sequence[xr.Dataset]) -> Figure:
    """The median chirp-mass density of each of several fits."""
    figure, (axes,) = new_figure(wide=True)
    medians = [each["density_band"].sel(quantile=0.5) for each in distributions]
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(medians)))
    entries = []
    for each, median, colour, dash in zip(distributions, medians, colours, cycle(["-", "--"])):
        (line,) = axes.plot(median[_MASS], median, dash, color=colour, linewidth=0.9)
        entries.append((line, short_title(each)))
    top = max(float(median.max()) for median in medians)
    shown = np.concatenate([median[_MASS][median >= top / 1000] for median in medians])
    log_axis(axes, "x", shown.min() / 1.05, shown.max() * 1.05)
    log_axis(axes, "y", top / 1000, top * 1.6)
    axes.set(xlabel=axis_label(_MASS), ylabel=value_label(_MASS, "density"))
    legend(figure, entries, loc="outside right upper")
    return figure
