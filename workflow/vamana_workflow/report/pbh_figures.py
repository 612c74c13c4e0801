"""Figures 2 to 4 of arXiv:2011.01865, from a store with fits of primordial black holes."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vamana_core.errors import InputError
from vamana_core.summaries.population import values_of
from vamana_workflow.posterior import Posterior
from vamana_workflow.primordial import (
    fitted_spin_band,
    primordial_rows,
    settings_of,
    spin_bands,
    spin_distributions,
)
from vamana_workflow.report.style import (
    COLOURS,
    GREY,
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
from vamana_workflow.results import Results
from vamana_workflow.store import Record

__all__ = ["plot_primordial_population", "plot_primordial_rate", "plot_spin_bands", "spin_fit"]

_MASS = "mass_1_source"
_RATIOS, _CUTOFFS = (0.45, 0.65, 0.85), (10, 15, 20, 30)
_SHADES = ("#E9F2F8", "#C9E0EF", "#9CC7E2", "#63A8D1")
_MAX_FITS, _MAX_ERROR_BARS, _DRAWS = 3, 120, 500
_STAR_FORMATION = 2.7  # the slope of its rate against 1 + z
Entries = list[tuple[Any, str]]


def _shown(results: Results) -> list[Record]:
    """The first fits of primordial black holes alone, or failing those the mixed ones."""
    if not (rows := primordial_rows(results)):
        raise InputError(f'{results.store.path} has no fit with kind = "pbh". Add one and run it.')
    alone = [row for row in rows if not settings_of(results, row).get("astrophysical")]
    return (alone or rows)[:_MAX_FITS]


def _with_colours(results: Results) -> list[tuple[Record, Posterior, str]]:
    """Those fits, after any Power Law + Peak, which is grey and lies beneath."""
    baseline = [(row, GREY) for row in results.rows if row["kind"] == "power_law_peak"][:1]
    pairs = [*baseline, *zip(_shown(results), COLOURS, strict=False)]
    return [(row, results.posterior(row), colour) for row, colour in pairs]


def _label(posterior: Posterior) -> str:
    return short(posterior.name, 24) + "".join(f", {mark}" for mark in posterior.marks)


def spin_fit(results: Results) -> Record | None:
    """The fit of `plot_spin_bands`; None if each has a user's law and ignores χ_eff."""
    rows = _shown(results)
    with_spins = [row for row in rows if settings_of(results, row)["chi_eff"]]
    built_in = [row for row in rows if not settings_of(results, row).get("accretion")]
    return next(iter(with_spins + built_in), None)


def _draw_events(axes: Axes, mass: np.ndarray, spin: np.ndarray, few: bool) -> Any:
    if few:
        axes.hlines(spin[1], mass[0], mass[2], color="black", linewidth=0.4, alpha=0.45)
        axes.vlines(mass[1], spin[0], spin[2], color="black", linewidth=0.4, alpha=0.45)
    return axes.plot(mass[1], spin[1], "ko", ms=2 if few else 1, mew=0)[0]


@styled
def plot_spin_bands(results: Results) -> Figure:
    """The 2σ band of χ_eff against m1, for several q and cut-offs and for a fit, with the events.

    Each event lies in the panel of the nearest q, with its own 90% intervals. Fixed cut-offs are
    drawn only for the built-in accretion law.
    """
    if (row := spin_fit(results)) is None:
        raise InputError(
            f"{results.store.path} holds no spins: its fits ignore χ_eff and have an accretion law "
            "of your own. Fit with chi_eff = true."
        )
    settings, posterior, events = settings_of(results, row), results.posterior(row), results.dataset
    mass, ratio, spin = (
        np.transpose(
            [np.quantile(values_of(e.samples, name), [0.05, 0.5, 0.95]) for e in events.events]
        )
        for name in (_MASS, "mass_ratio", "chi_eff")
    )
    nearest = abs(ratio[1][:, None] - _RATIOS).argmin(1)
    grid = np.geomspace(min(5, mass.min() / 1.1), max(150, mass.max() * 1.1), 400)
    fixed = [] if settings.get("accretion") else spin_bands(grid, _RATIOS, _CUTOFFS)
    fitted = fitted_spin_band(results, row) if settings["chi_eff"] else None
    figure, panels = new_figure(len(_RATIOS), wide=True, sharey=True)
    for index, axes in enumerate(panels):
        entries: Entries = []
        for edges, cutoff, shade in zip(fixed, _CUTOFFS, _SHADES, strict=False):
            band = axes.fill_between(
                grid, -edges[index], edges[index], fc=shade, ec=COLOURS[0], lw=0.3
            )
            entries.append((band, f"Cut-off at z = {cutoff}"))
        if fitted is not None:
            edge = fitted.sel(mass_ratio=_RATIOS[index], method="nearest")
            lines = axes.plot(edge[_MASS], np.c_[edge, -edge], "--", color=COLOURS[5], lw=0.9)
            entries.append((lines[0], f"Fit: {short(posterior.name, 16)}"))
        own = nearest == index
        points = _draw_events(axes, mass[:, own], spin[:, own], len(own) <= _MAX_ERROR_BARS)
        axes.set(xlabel=axis_label(_MASS), ylim=(-1, 1))
        axes.text(0.06, 0.9, f"$q = {_RATIOS[index]}$", transform=axes.transAxes)
        log_axis(axes, "x", grid[0], grid[-1])
    panels[0].set_ylabel(axis_label("chi_eff"))
    legend(figure, [*entries, (points, "Events")], loc="outside lower center", ncols=6)
    stamp(figure, xr.Dataset(attrs={"fit": posterior.name, "marks": ", ".join(posterior.marks)}))
    return figure


@styled
def plot_primordial_population(results: Results) -> Figure:
    """The densities of m1, q, χ_eff and χ_p among all mergers, beside Power Law + Peak.

    The last two are those of `spin_distributions`. With a user's accretion law, χ_eff is as it was
    fitted and χ_p is absent, as it is for the models that have aligned spins only.
    """
    figure = Figure((7.0, 4.6), layout="constrained")
    quantities = (_MASS, "mass_ratio", "chi_eff", "chi_p")
    panels = dict(zip(quantities, figure.subplots(2, 2).flat, strict=True))
    grids, entries = {_MASS: np.geomspace(2, 200, 200)}, []
    for row, posterior, colour in _with_colours(results):
        settings = settings_of(results, row)
        is_alone = row["kind"] == "pbh" and not settings.get("astrophysical")
        bands = spin_distributions(results, row) if is_alone else {}
        for name in quantities[: 3 if settings.get("chi_eff", True) else 2]:
            if name not in bands:
                found = posterior.distribution(name, grid=grids.get(name), draws=_DRAWS)
                bands[name] = found["density_band"]
        for name, band in bands.items():
            handle = draw_band(panels[name], band, colour, inner=False)
        entries.append((handle, _label(posterior)))
    for name in quantities[:3]:
        panels[name].set(xlabel=axis_label(name), ylabel=value_label(name, "density"))
    log_axis(panels[_MASS], "x", 2, 200)
    log_axis(panels[_MASS], "y", 1e-5, 1)
    panels["mass_ratio"].set(xlim=(0, 1), ylim=(0, None))
    panels["chi_eff"].set(xlim=(-1, 1), yscale="log", ylim=(5e-3, 50))
    panels["chi_p"].set(xlim=(0, 1), yscale="log", ylim=(5e-3, 50))
    panels["chi_p"].set(xlabel=r"Precessing spin $\chi_\mathrm{p}$", ylabel=r"$p(\chi_\mathrm{p})$")
    if not panels["chi_p"].lines:
        panels["chi_p"].remove()
    legend(figure, entries, loc="outside upper center", ncols=2 if len(entries) > 3 else 3)
    return figure


@styled
def plot_primordial_rate(results: Results) -> Figure:
    """R(z), beside Power Law + Peak and the star-formation rate's (1 + z)^2.7 from its R(0)."""
    figure, (axes,) = new_figure()
    entries: Entries = []
    grid, bands = np.linspace(0, 1.5, 46), []
    for _, posterior, colour in _with_colours(results):
        bands.append(posterior.rate_evolution(grid=grid, draws=_DRAWS)["rate_band"])
        entries.append((draw_band(axes, bands[-1], colour, inner=False), _label(posterior)))
    stars = float(bands[0].sel(quantile=0.5)[0]) * (1 + grid) ** _STAR_FORMATION
    entries.append((axes.plot(grid, stars, "k--", lw=0.8)[0], "Star formation"))
    axes.set(xlabel=axis_label("redshift"), ylabel=value_label("redshift", "rate"), xlim=(0, 1.5))
    lowest, highest = min(float(b[:, 0].min()) for b in bands), max(float(b.max()) for b in bands)
    log_axis(axes, "y", lowest / 2, 2 * max(highest, stars[-1]))
    legend(axes, entries, loc="upper left")
    return figure
