"""Events and injections under a fitted population, and whether the two then look alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.integrate import cumulative_trapezoid
from scipy.sparse import csr_array
from scipy.special import kolmogorov

from vamana_core.dataset import Dataset
from vamana_core.points import Array, Points
from vamana_core.reference import Reference
from vamana_core.summaries.featureless import reference_weights
from vamana_core.summaries.marginals import LEVELS, default_grid
from vamana_core.summaries.population import MASSES, Population, values_of

__all__ = ["Tally", "events_by_draw", "predictive_checks", "reweighted_events", "tally"]

_CHECKED = ("chirp_mass_source", "mass_ratio", "chi_eff", "redshift")
_PER_EVENT = (*MASSES, "mass_ratio", "spin_1z", "spin_2z", "chi_eff", "redshift")
_BLOCK = 2**16  # points at a time, which bounds the memory
_NODES = 256


@dataclass(frozen=True, eq=False)
class Tally:
    """What one pass of all draws over all points leaves, with t = weight·p(θ).

    Attributes
    ----------
    terms
        For each of the dataset's groups, the mean of t over the draws.
    posteriors
        For each event, the mean of t/Σt: its samples' weights under the population.
    observed
        One sample of each event under each draw, draw by draw.
    detected
        By quantity, a grid and each draw's cumulative distribution among the found injections.
    """

    terms: list[Array]
    posteriors: list[Array]
    observed: Points
    detected: dict[str, tuple[Array, Array]]


def tally(population: Population, dataset: Dataset, rng: np.random.Generator) -> Tally:
    """Evaluate every draw at every point, once."""
    terms, posteriors, picks, start = [], [], [], 0
    joined = Points.concatenate([event.samples for event in dataset.events])
    sizes = np.array([len(event.samples) for event in dataset.events])
    # Many small events are evaluated together.
    for batch in np.split(sizes, np.flatnonzero(np.diff(np.cumsum(sizes) // 2048)) + 1):
        density = population.density(joined[start : start + batch.sum()])
        for part in np.split(density, np.cumsum(batch)[:-1], axis=1):
            term = part * joined.weight[start : start + part.shape[1]]
            below = np.cumsum(term, 1)
            total = np.maximum(below[:, -1], 1e-300)
            terms.append(term.mean(0))
            posteriors.append(1 / total @ term / len(term))
            drawn = (below < (rng.random(len(term)) * below[:, -1])[:, None]).sum(1)
            picks.append(start + drawn)
            start += part.shape[1]
    detected: dict[str, tuple[Array, Array]] = {}
    if dataset.injections is not None:
        term, detected = _detections(population, dataset.injections)
        terms.append(term)
    return Tally(terms, posteriors, joined[np.transpose(picks).ravel()], detected)


def _detections(
    population: Population, found: Points
) -> tuple[Array, dict[str, tuple[Array, Array]]]:
    grids, bins = {}, {}
    for quantity in _CHECKED:
        values = values_of(found, quantity)
        space = np.geomspace if quantity == _CHECKED[0] else np.linspace
        grids[quantity] = space(values.min(), values.max(), _NODES)
        bins[quantity] = np.searchsorted(grids[quantity], values).clip(max=_NODES - 1)
    sums, means = dict.fromkeys(_CHECKED, np.zeros(())), []
    for start in range(0, len(found), _BLOCK):
        block = slice(start, start + _BLOCK)
        density = population.density(found[block]).T.astype(float, order="C")
        means.append(density.mean(1) * found.weight[block])
        for quantity in _CHECKED:
            entries = found.weight[block], (bins[quantity][block], np.arange(len(density)))
            sums[quantity] = sums[quantity] + csr_array(entries, (_NODES, len(density))) @ density
    cumulative = {q: (grids[q], (np.cumsum(s, 0) / s.sum(0)).T) for q, s in sums.items()}
    return np.concatenate(means), cumulative


def _by_event(dataset: Dataset, points: Points, dims: tuple[str, str]) -> xr.Dataset:
    shape = [len(dataset.events) if dim == "event" else -1 for dim in dims]
    names = _PER_EVENT if dataset.injections is not None else _PER_EVENT[:-1]
    return xr.Dataset(
        {name: (dims, values_of(points, name).reshape(shape)) for name in names},
        {"event": np.array([event.name for event in dataset.events], object)},
    )


def events_by_draw(dataset: Dataset, tallied: Tally) -> xr.Dataset:
    """One sample of each event under each draw of the population, over (draw, event)."""
    return _by_event(dataset, tallied.observed, ("draw", "event"))


def reweighted_events(
    dataset: Dataset, posteriors: Sequence[Array], size: int, rng: np.random.Generator
) -> xr.Dataset:
    """Equally weighted samples of each event with the population as its prior.

    ``posteriors`` are as in a `Tally`. The samples lie over (event, sample), and
    ``effective_samples`` says how many differ in effect. Each ``measured_<name>`` is the median
    under the event's own prior.
    """
    drawn, effective = [], []
    for event, weights in zip(dataset.events, posteriors, strict=True):
        weights = weights / weights.sum()
        drawn.append(event.samples[rng.choice(len(weights), size, p=weights)])
        effective.append(1 / (weights**2).sum())
    events = _by_event(dataset, Points.concatenate(drawn), ("event", "sample"))
    for name in map(str, list(events)):
        medians = [np.median(values_of(event.samples, name)) for event in dataset.events]
        events[f"measured_{name}"] = "event", medians
    return events.assign(effective_samples=("event", effective))


def predictive_checks(
    population: Population,
    dataset: Dataset,
    tallied: Tally,
    reference: Reference,
    rng: np.random.Generator,
) -> dict[str, xr.Dataset]:
    """By quantity, bands of cumulative distributions over (quantile, quantity).

    ``detected`` is the population as the detectors would find it, and ``predicted`` a catalogue of
    the real size drawn from that. ``observed`` has one sample of each event under the population,
    and ``observed_reference`` under the reference. ``p_value`` is the posterior mean of the
    Kolmogorov-Smirnov probability that ``observed`` was drawn from ``detected``.
    """
    n_draws, n_events = len(population), len(dataset.events)
    detected = tallied.detected or {
        quantity: _cumulative(population, quantity, reference) for quantity in _CHECKED[:-1]
    }
    plain = Points.concatenate(
        [
            points[rng.choice(len(points), n_draws, p=reference_weights(reference, points))]
            for points in (event.samples for event in dataset.events)
        ]
    )
    checks = {}
    for quantity, (grid, expected) in detected.items():
        observed = np.sort(values_of(tallied.observed, quantity).reshape(n_draws, n_events))
        under_reference = np.sort(values_of(plain, quantity).reshape(n_events, n_draws).T)
        ranks = np.array([np.interp(observed[d], grid, expected[d]) for d in range(n_draws)])
        distance = abs(ranks - (np.arange(n_events) + 0.5) / n_events).max(1) + 0.5 / n_events
        scale = np.sqrt(n_events) + 0.12 + 0.11 / np.sqrt(n_events)  # Stephens' small-sample form
        catalogues = np.sort(rng.random((n_draws, n_events)))
        curves = {
            "detected": expected,
            "predicted": _share_below(catalogues, expected),
            "observed": _share_below(observed, grid),
            "observed_reference": _share_below(under_reference, grid),
        }
        checks[quantity] = xr.Dataset(
            {k: (("quantile", quantity), np.quantile(v, LEVELS, 0)) for k, v in curves.items()}
            | {"p_value": kolmogorov(scale * distance).mean()},
            {"quantile": list(LEVELS), quantity: grid},
        )
    return checks


def _share_below(rows: Array, limits: Array) -> Array:
    limits = np.broadcast_to(limits, (len(rows), limits.shape[-1]))
    counts = [np.searchsorted(*pair, side="right") for pair in zip(rows, limits, strict=True)]
    return np.array(counts) / rows.shape[1]


def _cumulative(population: Population, quantity: str, reference: Reference) -> tuple[Array, Array]:
    grid = default_grid(population, quantity, reference, {}, 0)
    below = cumulative_trapezoid(population.marginal(quantity, grid, {}, 0), grid, initial=0)
    return grid, below / below[:, -1:]
