"""What a dataset shows before any fit: how many events to expect, and the likelihood's variance."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from vamana_core.dataset import Dataset
from vamana_core.distributions import power_law_pdf
from vamana_core.points import Array, Points, component_masses
from vamana_core.reference import Reference
from vamana_core.sampling_prior import aligned_spin_density
from vamana_core.summaries.featureless import reference_weights

__all__ = [
    "Detections",
    "Variance",
    "expected_detections",
    "published_rate_density",
    "reference_variance",
]

# Power Law + Peak as fitted to GWTC-3 (arXiv:2111.03634), near the medians of its posterior.
_RATE, _RATE_REDSHIFT, _KAPPA = 28.3, 0.2, 2.9  # per Gpc³ and year
_MASS_SLOPE, _Q_EXPONENT = 3.4, 1.1
_LOW, _HIGH, _TAPER = 5.1, 87.0, 4.8
_PEAK_SHARE, _PEAK_MEAN, _PEAK_STD = 0.04, 33.7, 3.6
_MAX_SPIN = 0.99


@dataclass(frozen=True)
class Detections:
    """An expected number of events, with its Monte Carlo error."""

    value: float
    error: float


@dataclass(frozen=True, eq=False)
class Variance:
    """Var(ln L) at one population.

    Attributes
    ----------
    events
        The part due to each event's samples.
    effective_samples
        (Σt)²/Σt² over each event's samples.
    injections, effective_injections
        The same for the injections. Without selection effects they are 0 and infinite.
    """

    events: Array
    effective_samples: Array
    injections: float
    effective_injections: float

    @property
    def total(self) -> float:
        """What ``max_variance`` limits."""
        return float(self.events.sum() + self.injections)


def reference_variance(dataset: Dataset, reference: Reference) -> Variance:
    """The variance at the reference population. One with narrow features has more."""
    squares = [(reference_weights(reference, points) ** 2).sum() for _, points in dataset.groups()]
    n_events = len(dataset.events)
    events, sizes = np.array(squares[:n_events]), [len(event.samples) for event in dataset.events]
    injections = float(sum(squares[n_events:]))
    return Variance(
        events=np.maximum(events - 1 / np.array(sizes), 0),
        effective_samples=1 / events,
        injections=n_events**2 * injections,
        effective_injections=1 / injections if injections else np.inf,
    )


def _taper(mass: Array) -> Array:
    above = np.clip(mass - _LOW, 1e-9, _TAPER - 1e-9)
    return expit(-_TAPER / above - _TAPER / (above - _TAPER))


def _primary(mass: Array) -> Array:
    peak = np.exp(-0.5 * ((mass - _PEAK_MEAN) / _PEAK_STD) ** 2) / (_PEAK_STD * np.sqrt(2 * np.pi))
    power_law = power_law_pdf(mass, _MASS_SLOPE, _LOW, _HIGH)
    return ((1 - _PEAK_SHARE) * power_law + _PEAK_SHARE * peak) * _taper(mass)


def published_rate_density(points: Points) -> Array:
    """dR per unit (Mc, q, s1z, s2z) in Gpc⁻³ yr⁻¹ for GWTC-3's population, with isotropic spins."""
    grid = np.geomspace(_LOW + 0.1, _HIGH, 2000)
    # ∫ q^β·taper(q·m1) dq up to q = 1 is a running integral over m2.
    pairs = grid**_Q_EXPONENT * _taper(grid)
    below = np.cumsum(pairs * np.gradient(grid)) - pairs * np.gradient(grid) / 2
    mass_1, mass_2 = component_masses(points.chirp_mass_source, points.mass_ratio)
    primary = _primary(mass_1) / np.trapezoid(_primary(grid), grid)
    ratio = mass_1 * mass_2**_Q_EXPONENT * _taper(mass_2) / np.interp(mass_1, grid, below)
    return (
        _RATE
        * ((1 + points.redshift) / (1 + _RATE_REDSHIFT)) ** _KAPPA
        * primary
        * ratio
        * (mass_1 / points.chirp_mass_source)
        * aligned_spin_density(points.spin_1z, _MAX_SPIN)
        * aligned_spin_density(points.spin_2z, _MAX_SPIN)
    )


def expected_detections(injections: Points) -> Detections:
    """How many events these injections predict for the population published with GWTC-3.

    A fit matches its rate to the events whatever the injections' normalisation. Only a rate from
    outside can show that the two describe different observing times or thresholds.
    """
    terms = injections.weight * published_rate_density(injections)
    return Detections(float(terms.sum()), float(np.sqrt((terms**2).sum())))
