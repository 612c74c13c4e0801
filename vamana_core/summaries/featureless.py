"""Catalogues like a real one in all but their chirp masses, which follow a power law.

True chirp masses are drawn from the found injections, reweighted to the best power law. The k-th
lightest is then measured as the k-th lightest real event was: that event's samples are scaled in
mass until one of them, drawn at random, lies on the truth. So a null catalogue has the real one's
measurement errors, numbers of samples, Monte Carlo variance and trends of spin, mass ratio and
redshift, and each truth is a fair draw from its own event's posterior.
"""

from dataclasses import replace

import numpy as np

from vamana_core.dataset import Dataset, Event, make_dataset
from vamana_core.distributions import power_law_pdf, power_law_quantile, spin_pdf
from vamana_core.errors import InputError
from vamana_core.points import Array, Points
from vamana_core.reference import Reference
from vamana_core.summaries.response import respond

__all__ = ["featureless_population", "null_catalogue", "reference_weights"]

_MIN_MASS_RATIO = 0.1
_ATTEMPTS = 100


def reference_weights(reference: Reference, points: Points, *, cut: bool = True) -> Array:
    """Each point's share under the reference; ``cut=False`` lets its power law run on."""
    mass, spin = points.chirp_mass_source, (reference.spin_mean, reference.spin_std)
    weights = (
        points.weight
        * mass**-reference.chirp_mass_slope
        * power_law_pdf(points.mass_ratio, reference.q_slope, _MIN_MASS_RATIO, 1.0)
        * spin_pdf(points.spin_1z, *spin)
        * spin_pdf(points.spin_2z, *spin)
    )
    if cut:
        weights *= (reference.chirp_mass_low <= mass) & (mass <= reference.chirp_mass_high)
    return weights / weights.sum()


def featureless_population(dataset: Dataset, reference: Reference) -> Reference:
    """The reference, with the ends of its power law fitted along with the slope.

    Its own ends lie beyond the true ones by the events' errors. Null catalogues drawn from it
    would lack the real one's cut-offs, which would then seem significant.
    """

    def curve(mass: Array) -> Array:
        return mass**-reference.chirp_mass_slope

    terms = [reference_weights(reference, points, cut=False) for _, points in dataset.groups()]
    response = respond(dataset, terms, curve, reference)
    grid = response.grid
    inside = (reference.chirp_mass_low <= grid) & (grid <= reference.chirp_mass_high)
    best = response.best_power_law(curve(grid), inside, free_low=True, free_high=True)
    margin = float(grid[1] / grid[0]) ** 0.5  # a node stands for the half step on either side
    ends = {"chirp_mass_low": best.low / margin, "chirp_mass_high": best.high * margin}
    return replace(reference, chirp_mass_slope=best.slope, **ends)


def null_catalogue(dataset: Dataset, reference: Reference, seed: np.random.SeedSequence) -> Dataset:
    """A catalogue as large as the real one, from a `featureless_population`.

    One that a study would refuse is drawn again, since the real catalogue was not refused.
    """
    rng = np.random.default_rng(seed)
    for _ in range(_ATTEMPTS):
        try:
            return make_dataset(_events(dataset, reference, rng), dataset.injections)
        except InputError as error:
            refusal = error
    raise InputError(f"none of {_ATTEMPTS} null catalogues could be used. The last: {refusal}")


def _events(dataset: Dataset, reference: Reference, rng: np.random.Generator) -> list[Event]:
    count, found = len(dataset.events), dataset.injections
    if found is None:
        limits = reference.chirp_mass_low, reference.chirp_mass_high
        truths = power_law_quantile(rng.random(count), reference.chirp_mass_slope, *limits)
    else:
        truths = rng.choice(found.chirp_mass_source, count, p=reference_weights(reference, found))
    real = sorted(dataset.events, key=lambda event: np.median(event.samples.chirp_mass_source))
    events = []
    for event, truth in zip(real, np.sort(truths), strict=True):
        samples, mass = event.samples, event.samples.chirp_mass_source
        pivot = rng.choice(mass, p=reference_weights(reference, samples, cut=False))
        events.append(Event(event.name, replace(samples, chirp_mass_source=mass * truth / pivot)))
    return events
