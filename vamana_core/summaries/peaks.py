"""Peaks of the chirp-mass distribution, and how much the events ask for each.

Every score is a log likelihood ratio of the posterior mean population to one with another
chirp-mass distribution, and with the same mass ratios, spins and evolution at each chirp mass.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product

import numpy as np
import xarray as xr

from vamana_core.dataset import Dataset
from vamana_core.points import Array
from vamana_core.reference import Reference
from vamana_core.summaries.population import Population
from vamana_core.summaries.response import Curve, Response

__all__ = ["clear_peaks", "false_alarm_probability", "find_peaks"]

_MASS = "chirp_mass_source"
_MIN_PROMINENCE = 0.02  # in ln p; smaller ripples are the noise of a mean over draws
_FEW_EVENTS = 2.0  # with fewer beyond it, a window is at an end of the catalogue
_INTERVAL = {"position_05": 0.05, "position_median": 0.5, "position_95": 0.95}


def find_peaks(
    population: Population,
    dataset: Dataset,
    response: Response,
    reference: Reference,
    *,
    windows: Sequence[tuple[float, float]] | None = None,
    rivals: Mapping[str, Curve] | None = None,
) -> xr.Dataset:
    """The peaks, over ``peak``.

    Parameters
    ----------
    windows
        The chirp masses that each spans. By default, a peak is a maximum of the posterior mean
        over the reference's power law, and reaches to the minima on either side.
    rivals
        Other densities. Each gives a ``score_<name>``: the sum of the log likelihood ratio over
        the events whose median lies in the window, as in arXiv:2006.15047.

    Returns
    -------
    xarray.Dataset
        ``probability`` is the share of draws with a local maximum in the window. A draw's position
        is its highest one or, with none, where it most exceeds the power law. ``score`` is what the
        whole catalogue loses when the best power law takes the peak's place. At either end of the
        catalogue that power law may stop short, so that a mere cut-off does not score as a peak.
    """
    grid = response.grid
    curves = population.marginal(_MASS, grid, {}, 0)
    mean, flattened = curves.mean(0), grid**reference.chirp_mass_slope
    if windows is None:
        searched = (reference.chirp_mass_low <= grid) & (grid <= reference.chirp_mass_high)
        windows = _windows(grid[searched], np.log(mean * flattened + 1e-300)[searched])
    fitted = response.log_likelihoods(mean)
    gains = {
        f"score_{name}": fitted - response.log_likelihoods(curve(grid))
        for name, curve in (rivals or {}).items()
    }
    is_maximum = np.zeros(curves.shape, bool)
    is_maximum[:, 1:-1] = (curves[:, 1:-1] > curves[:, :-2]) & (curves[:, 1:-1] >= curves[:, 2:])
    medians = np.array([np.median(event.samples.chirp_mass_source) for event in dataset.events])
    rows = []
    for low, high in windows:
        inside = (low <= grid) & (grid <= high)
        members = (low <= medians) & (medians <= high)
        maxima, within = is_maximum[:, inside], curves[:, inside]
        peaked = np.asarray(maxima.any(1))
        height = np.where(peaked[:, None], within * maxima, within * flattened[inside])
        position = np.quantile(grid[inside][height.argmax(1)], list(_INTERVAL.values()))
        score = fitted.sum() - _best_without(response, mean, inside)
        sums = [gain[members].sum() for gain in gains.values()]
        rows.append([*position, low, high, peaked.mean(), members.sum(), score, *sums])
    names = [*_INTERVAL, "window_low", "window_high", "probability", "n_events", "score", *gains]
    columns = np.reshape(rows, (-1, len(names))).T
    peaks = xr.Dataset({name: ("peak", c) for name, c in zip(names, columns, strict=True)})
    return peaks.assign(n_events=peaks["n_events"].astype(int))


def clear_peaks(peaks: xr.Dataset) -> xr.Dataset:
    """Those that most draws have, and that fit better than a power law."""
    return peaks.isel(peak=((peaks["probability"] >= 0.5) & (peaks["score"] > 0)).values)


def _best_without(response: Response, density: Array, inside: Array) -> float:
    """The greatest ln L with a power law in the window, which may be the population's end."""
    by_node = (1 / (response.events @ density)) @ response.events * density
    first, last = np.flatnonzero(inside)[[0, -1]]
    beyond = by_node[:first].sum(), by_node[last + 1 :].sum()
    return max(
        response.best_power_law(density, inside, free_low=low, free_high=high).log_likelihood
        for low, high in product(*({False, bool(count < _FEW_EVENTS)} for count in beyond))
    )


def _windows(grid: Array, excess: Array) -> list[tuple[float, float]]:
    """From minimum to minimum, around each maximum that stands out on both sides."""
    tops, top, floor, rising = [], 0, excess[0], False
    for node, value in enumerate(excess):
        if rising and value < excess[top] - _MIN_PROMINENCE:
            tops.append(top)
            rising, floor = False, value
        elif (value > excess[top]) if rising else (value > floor + _MIN_PROMINENCE):
            rising, top = True, node
        floor = min(floor, value)
    stretches = pairwise([0, *tops, len(grid) - 1])
    return list(pairwise(grid[a + excess[a : b + 1].argmin()] for a, b in stretches))


def false_alarm_probability(scores: Array, null_scores: Array) -> Array:
    """(k + 1)/(M + 1), where k of the M null catalogues' largest scores are at least as high."""
    louder = (null_scores >= np.asarray(scores)[..., None]).sum(-1)
    return (louder + 1) / (len(null_scores) + 1)
