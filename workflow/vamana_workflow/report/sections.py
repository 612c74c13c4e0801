"""What the report holds: its summaries, turned into figures with their captions, and its tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from vamana_workflow.feature_tables import Cells, influence_cells, peak_cells
from vamana_workflow.report import check_figures as checking
from vamana_workflow.report import joint_figures as joint
from vamana_workflow.report import model_figures as comparing
from vamana_workflow.report import population_figures as population

__all__ = ["Picture", "Section", "Summaries", "sections_of"]

_MASS = "chirp_mass_source"
_BANDS = "The line is the median, and the bands hold 50% and 90% of the posterior."
_DISTRIBUTIONS = {
    _MASS: ("chirp-mass", "Source-frame chirp mass."),
    "mass_1_source": ("primary-mass", "Source-frame mass of the heavier black hole."),
    "mass_2_source": ("secondary-mass", "Source-frame mass of the lighter black hole."),
    "mass_ratio": ("mass-ratio", "The lighter mass over the heavier."),
    "aligned_spin": ("aligned-spin", "One black hole's spin along the orbital angular momentum."),
    "chi_eff": ("effective-spin", "The mass-weighted mean of both aligned spins."),
    "redshift": ("rate-evolution", "Mergers per comoving volume and source-frame time."),
}
_LISTED_EVENTS = 10


@dataclass(frozen=True)
class Summaries:
    """All that a report shows. What a study lacks is None or empty.

    Attributes
    ----------
    curves
        By quantity, a distribution or the rate's evolution.
    distances
        The draws of L_2, for each fit of the model comparison ``table``.
    others
        The chirp-mass distributions of the fits to set side by side.
    models
        The curves of each model's best fit, if the study has several models.
    numbers
        For the corner plot: those of the fit, and of other models that share its parameters.
    rate
        At z = 0.
    """

    curves: Mapping[str, xr.Dataset]
    reference: xr.DataArray
    trends: Sequence[xr.Dataset]
    statistics: xr.Dataset
    table: xr.Dataset
    distances: Sequence[xr.DataArray]
    others: Sequence[xr.Dataset]
    models: Sequence[Mapping[str, xr.Dataset]]
    plane: xr.Dataset
    numbers: Sequence[xr.Dataset]
    rate: xr.Dataset | None
    peaks: xr.Dataset | None
    significance: Sequence[xr.Dataset]
    events: xr.Dataset | None
    influence: xr.Dataset | None
    checks: Mapping[str, xr.Dataset]


@dataclass(frozen=True)
class Picture:
    """A figure, the name of its files, and what it shows."""

    name: str
    figure: Figure
    caption: str


@dataclass(frozen=True)
class Section:
    """A heading, and what lies under it."""

    title: str
    items: list[Picture | Cells]


def sections_of(
    summaries: Summaries, comparison: Cells, overlays: Sequence[xr.Dataset]
) -> list[Section]:
    """The sections that have anything to show."""
    contents = {
        "Population": _population(summaries, overlays),
        "Features": _features(summaries),
        "Events": _events(summaries),
        "Model comparison": _comparison(summaries, comparison),
        "Checks": _checks(summaries),
    }
    sections = [Section(title, list(items)) for title, items in contents.items()]
    return [section for section in sections if section.items]


def _population(summaries: Summaries, overlays: Sequence[xr.Dataset]) -> Iterator[Picture]:
    for quantity, curves in summaries.curves.items():
        name, caption = _DISTRIBUTIONS[quantity]
        own = [overlay for overlay in overlays if quantity in overlay.dims]
        if quantity == "redshift" and not np.ptp(curves["rate"].values, axis=1).any():
            caption += " This model assumes that the rate does not evolve."
        if quantity != _MASS:
            yield Picture(name, population.plot_distribution(curves, overlays=own), caption)
            continue
        events = summaries.events[f"measured_{_MASS}"] if summaries.events else None
        figure = population.plot_distribution(
            curves,
            overlays=own,
            reference=summaries.reference,
            peaks=summaries.peaks,
            events=events,
            wide=True,
        )
        when = " Distributions are at redshift zero." * (summaries.rate is not None)
        ticks = " Ticks are the events' medians." * (events is not None)
        yield Picture(name, figure, f"{caption} {_BANDS}{when}{ticks}")
    caption = "The posterior mean of both masses, with lines that enclose shares of the mergers."
    caption += " Events have the population as their prior." * (summaries.events is not None)
    figure = joint.plot_mass_plane(summaries.plane, events=summaries.events)
    yield Picture("mass-plane", figure, caption)
    caption = "How mass ratio and aligned spin vary with chirp mass."
    yield Picture("trends", population.plot_trends(summaries.trends), caption)
    if summaries.rate is not None:
        caption = "The local merger rate, with its median and 90% interval."
        rate = summaries.rate["rate"].assign_attrs(summaries.rate.attrs)
        label = r"Merger rate at $z = 0$ [$\mathrm{Gpc^{-3}\,yr^{-1}}$]"
        yield Picture("rate", population.plot_histogram(rate, label), caption)
    if count := len(summaries.numbers[0]):
        caption = "Each number's posterior, and the regions that hold 50% and 90% of each pair's."
        caption += f" These are {joint.MAX_CORNER} of {count}." * (count > joint.MAX_CORNER)
        if "growth_index" in summaries.numbers[0]:
            caption += " κ_eff is the power of 1 + z that grows as much by z = 0.5."
        yield Picture("corner", joint.plot_corner(summaries.numbers), caption)


def _features(summaries: Summaries) -> Iterator[Picture | Cells]:
    if summaries.peaks is not None:
        yield peak_cells(summaries.peaks)
    yield from map(peak_cells, summaries.significance)
    if summaries.significance:
        fullest = max(summaries.significance, key=lambda each: each.sizes["catalogue"])
        caption = (
            f"The peaks of {fullest.attrs['fit']}, against the largest score in each catalogue "
            "drawn from a power law."
        )
        yield Picture("significance", checking.plot_significance(fullest), caption)


def _events(summaries: Summaries) -> Iterator[Picture | Cells]:
    if summaries.events is not None:
        caption = "Each event's median, and 90% intervals, with the fitted population as its prior."
        yield Picture("events", population.plot_events(summaries.events), caption)
    if summaries.influence is not None:
        yield influence_cells(summaries.influence, _LISTED_EVENTS)
        caption = (
            "The chirp-mass distribution without each event. Those that matter most are named."
        )
        yield Picture("leave-one-out", checking.plot_influence(summaries.influence), caption)


def _comparison(summaries: Summaries, comparison: Cells) -> Iterator[Picture | Cells]:
    yield comparison
    table = summaries.table
    if np.isfinite(evidence := table["log_evidence"]).sum() > 1:
        error = table["log_evidence_error"]
        figure = comparing.plot_against_components(
            table, evidence - error, evidence, evidence + error, r"Log evidence $\ln Z$"
        )
        yield Picture("evidence", figure, "Each fit's evidence, with its standard error.")
    label = r"$L_2 = \int (p - p_\mathrm{ref})^2\,\mathrm{d}\mathcal{M}$ [$M_\odot^{-1}$]"
    if len(summaries.distances) == 1:
        figure = population.plot_histogram(summaries.distances[0], label)
    else:
        levels = [each.quantile([0.05, 0.5, 0.95]) for each in summaries.distances]
        low, median, high = xr.concat(levels, "fit").transpose("quantile", ...)
        figure = comparing.plot_against_components(table, low, median, high, label)
    caption = "How far the chirp masses lie from the reference power law: median and 90% interval."
    yield Picture("reference-distance", figure, caption)
    if summaries.models:
        caption = "The best fit of each model: medians and 90% bands."
        yield Picture("models", comparing.plot_models(summaries.models), caption)
    if len(summaries.others) > 1:
        caption = "The median chirp-mass distribution of each fit."
        yield Picture("fits", comparing.plot_fits(summaries.others), caption)


def _checks(summaries: Summaries) -> Iterator[Picture]:
    if summaries.checks:
        caption = (
            "Catalogues of the real size drawn from the fit, and the events under it, as medians "
            "and 90% bands. They should overlap."
        )
        yield Picture("predictive", checking.plot_predictive(summaries.checks), caption)
    caption = (
        f"Each chain's share of the ranks of all draws of {summaries.statistics.attrs['fit']}. "
        "Chains that have mixed lie level."
    )
    yield Picture("ranks", checking.plot_ranks(summaries.statistics), caption)
    if summaries.checks:
        caption = (
            "The check of arXiv:2006.15047: the fitted population as it would be detected, and "
            "the events under the reference population."
        )
        figure = checking.plot_paper_check(summaries.checks[_MASS])
        yield Picture("predictive-chirp-mass", figure, caption)
