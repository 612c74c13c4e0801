"""Figures that test a fit."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from scipy.stats import rankdata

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
)

__all__ = [
    "plot_influence",
    "plot_paper_check",
    "plot_predictive",
    "plot_ranks",
    "plot_significance",
]

_MASS = "chirp_mass_source"
_RANKED = {
    "log_likelihood_total": r"$\ln L$",
    "sensitive_volume": "$VT$",
    "r_eff": r"$r_\mathrm{eff}$",
}
_RANK_BINS = 10
_INFLUENTIAL = 4


def _cumulative_frame(axes: Any, check: xr.Dataset, quantity: str) -> None:
    x = check[quantity].values
    bands = check[["detected", "observed"]].to_dataarray().values
    live = np.flatnonzero((bands.max((0, 1)) > 0.005) & (bands.min((0, 1)) < 0.995))
    low, high = x[[max(live[0] - 4, 0), min(live[-1] + 4, len(x) - 1)] if len(live) else [0, -1]]
    axes.set(xlabel=axis_label(quantity), ylim=(0, 1), xlim=(low, high))
    if quantity == _MASS:
        log_axis(axes, "x", low, high)


@styled
def plot_predictive(checks: Mapping[str, xr.Dataset]) -> Figure:
    """`Posterior.predictive_checks`: the catalogue among those that the fit predicts."""
    figure, panels = new_figure(len(checks), sharey=True)
    for axes, (quantity, check) in zip(panels, checks.items(), strict=True):
        entries = [
            (draw_band(axes, check["predicted"], BLUE, inner=False), "Predicted catalogues"),
            (draw_band(axes, check["observed"], ORANGE, inner=False), "Observed"),
        ]
        _cumulative_frame(axes, check, quantity)
        note = f"$p = {float(check['p_value']):.2f}$"
        axes.set_title(note, size=8, pad=3)
    panels[0].set_ylabel("Cumulative share")
    legend(figure, entries, loc="outside lower center", ncols=2)
    stamp(figure, check)
    return figure


@styled
def plot_paper_check(check: xr.Dataset) -> Figure:
    """The predictive check of arXiv:2006.15047, from the chirp mass's `predictive_checks`."""
    figure, (axes,) = new_figure()
    entries = [
        (draw_band(axes, check["detected"], BLUE, inner=False), "Detected population"),
        (draw_band(axes, check["observed_reference"], ORANGE, inner=False), "Events"),
    ]
    _cumulative_frame(axes, check, _MASS)
    axes.set_ylabel("Cumulative share")
    legend(axes, entries, loc="upper left")
    stamp(figure, check)
    return figure


@styled
def plot_ranks(statistics: xr.Dataset) -> Figure:
    """Each chain's share of the ranks of all draws, from a fit's ``sample_stats``."""
    names = [name for name in _RANKED if name in statistics]
    names = [name for name in names if np.ptp(statistics[name].values) > 0] or names[:1]
    figure, panels = new_figure(len(names), sharey=True)
    edges, top = np.linspace(0, 1, _RANK_BINS + 1), 2.0
    for axes, name in zip(panels, names, strict=True):
        values, entries = statistics[name].transpose("chain", "draw").values, []
        ranks = (rankdata(values).reshape(values.shape) - 0.5) / values.size
        for number, (chain, colour) in enumerate(zip(ranks, cycle(COLOURS)), 1):
            share = np.histogram(chain, edges, density=True)[0]
            line = axes.stairs(share, edges, baseline=None, color=colour, linewidth=0.9)
            entries.append((line, f"Chain {number}"))
            top = max(top, 1.05 * share.max())
        axes.axhline(1, color=GREY, linewidth=0.5, linestyle="--")
        axes.set(xlabel=f"Rank of {_RANKED[name]}", xlim=(0, 1))
    panels[0].set(ylabel="Draws over those expected", ylim=(0, top))
    if len(entries) <= len(COLOURS):
        legend(panels[0], entries, loc="lower center", ncols=2)
    stamp(figure, statistics)
    return figure


@styled
def plot_influence(influence: xr.Dataset) -> Figure:
    """From `leave_one_out`: the mean chirp-mass density without each event, over that with it."""
    figure, (axes,) = new_figure()
    mass = influence[_MASS].values
    ratio = (influence[f"{_MASS}_density"] / influence["full_density"]).transpose("event", ...)
    order = np.argsort(-influence[f"shift_{_MASS}"].values)
    axes.plot(mass, ratio.values[order[_INFLUENTIAL:300]].T, color="#C4C4C4", linewidth=0.4)
    entries = []
    for row, colour in zip(order[:_INFLUENTIAL], COLOURS, strict=False):
        reliable = bool(influence["reliable"][row])
        (line,) = axes.plot(mass, ratio.values[row], "-" if reliable else ":", color=colour)
        name = short(str(influence["event"].values[row]), 20)
        entries.append((line, name if reliable else f"{name} (unreliable)"))
    axes.set(xlabel=axis_label(_MASS), ylabel=r"$p(\mathcal{M})$, without over with")
    log_axis(axes, "x", mass[0], mass[-1])
    legend(figure, entries, loc="outside lower center", ncols=2)
    stamp(figure, influence)
    return figure


@styled
def plot_significance(significance: xr.Dataset) -> Figure:
    """From `peak_significance`: the peaks' scores against the null catalogues' largest."""
    figure, (axes,) = new_figure()
    nulls, scores = np.sort(significance["null_score"].values), significance["score"].values
    finite = np.r_[nulls[np.isfinite(nulls)], scores, 0]
    edges = np.r_[finite.min() - 1, np.maximum(nulls, finite.min() - 1), finite.max() + 1]
    chance = (len(nulls) + 1 - np.arange(len(nulls) + 1)) / (len(nulls) + 1)
    line = axes.stairs(chance, edges, baseline=None, color=BLUE, linewidth=1.1)
    found = significance["false_alarm_probability"].values
    (dots,) = axes.plot(scores, found, "o", color=ORANGE, ms=4, mec="black", mew=0.4)
    for place, score, y in zip(significance["position_median"].values, scores, found, strict=True):
        offset: dict[str, Any] = {"xytext": (2, 4), "textcoords": "offset points"}
        axes.annotate(rf"{place:.3g}$\,M_\odot$", (score, y), size=7.5, **offset)
    axes.set(xlabel="Score", ylabel="False-alarm probability")
    axes.set_xlim(edges[0], edges[-1] + 0.1 * np.ptp(edges))
    log_axis(axes, "y", chance[-1] / 2, 2)
    legend(axes, [(line, f"{len(nulls)} null catalogues"), (dots, "Peaks")], loc="lower left")
    stamp(figure, significance)
    return figure
