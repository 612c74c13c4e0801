"""The featureless reference population, which guides proposals and defines smoothness."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from vamana_core.dataset import Dataset
from vamana_core.distributions import power_law_quantile
from vamana_core.errors import InputError
from vamana_core.points import MAX_SPIN, Array, Points

__all__ = ["Reference", "fit_reference"]

_MIN_MASS_RATIO = 0.1
_N_BINS = 1000
# chirp_mass_slope, q_slope, spin_mean, spin_std
_BOUNDS = np.array([(-10, 10), (-10, 10), (-0.9, 0.9), (0.05, 1)])
_START = np.array([2.0, -1.0, 0.0, 0.3])
_SCALE = np.array([1.0, 1.0, 0.05, 0.05])


@dataclass(frozen=True)
class Reference:
    """Mc^(−chirp_mass_slope) · q^(−q_slope) on [0.1, 1] · two cut normals in spin, with κ = 0."""

    chirp_mass_low: float
    chirp_mass_high: float
    chirp_mass_slope: float
    q_slope: float
    spin_mean: float
    spin_std: float
    log_likelihood: float

    def broad_density(self, points: Points) -> Array:
        """A guess at any fitted population, up to a factor, with wide tails."""
        mass = points.chirp_mass_source
        within = np.clip(mass, self.chirp_mass_low, self.chirp_mass_high)
        spins = (points.spin_1z - self.spin_mean) ** 2 + (points.spin_2z - self.spin_mean) ** 2
        return (
            within**-self.chirp_mass_slope
            * np.minimum(mass / within, within / mass) ** 6
            * points.mass_ratio ** np.clip(-self.q_slope, 0, 1)
            * (1 + spins / (0.12 + 2 * self.spin_std**2)) ** -2
            * (1 + points.redshift) ** 2
        )

    def bin_edges(self) -> Array:
        """Edges of the 1,000 chirp-mass bins of equal reference probability."""
        return power_law_quantile(
            np.linspace(0, 1, _N_BINS + 1),
            self.chirp_mass_slope,
            self.chirp_mass_low,
            self.chirp_mass_high,
        )


def fit_reference(dataset: Dataset) -> Reference:
    """The reference of greatest likelihood, with no variance limit.

    Its chirp masses run from the 1st percentile of the lightest event's samples to the 80th of
    the heaviest's.
    """
    masses = sorted((event.samples.chirp_mass_source for event in dataset.events), key=np.median)
    low, high = float(np.percentile(masses[0], 1)), float(np.percentile(masses[-1], 80))
    if not low < high:
        raise InputError(f"the events span no range of chirp mass around {low:.3g}. Add events.")
    groups = [_features(name, points, low, high) for name, points in dataset.groups()]
    n_events = len(dataset.events)
    powers = [1] * n_events + [-n_events]
    if dataset.injections is None:
        groups += _normalising_nodes(low, high)
        powers += [-n_events, -2 * n_events]

    def cost(scaled: Array) -> tuple[float, Array]:
        # The density is exp(natural·features), and its normalisation cancels in ln L.
        mass_slope, q_slope, mean, std = scaled * _SCALE
        natural = np.array([1, -mass_slope, -q_slope, mean / std**2, -0.5 / std**2])
        value, slope = 0.0, np.zeros(5)
        for power, features in zip(powers, groups, strict=True):
            exponent = np.einsum("f,fp->p", natural, features)
            term = np.exp(exponent - exponent.max())
            value += power * (np.log(term.sum()) + exponent.max())
            slope += power * np.einsum("fp,p->f", features, term) / term.sum()
        by_std = (slope[4] - 2 * mean * slope[3]) / std**3
        return -value, -_SCALE * np.array([-slope[1], -slope[2], slope[3] / std**2, by_std])

    best = minimize(cost, _START / _SCALE, jac=True, bounds=_BOUNDS / _SCALE[:, None], tol=1e-12)
    mass_slope, q_slope, mean, std = map(float, best.x * _SCALE)
    return Reference(low, high, mass_slope, q_slope, mean, std, -float(best.fun))


def _normalising_nodes(low: float, high: float) -> list[Array]:
    """Features of quadrature nodes in Mc, in q and in one spin, whose sums normalise each."""
    nodes, weights = np.polynomial.legendre.leggauss(200)
    groups = []
    for row, (start, stop) in enumerate([(low, high), (_MIN_MASS_RATIO, 1), (-MAX_SPIN, MAX_SPIN)]):
        values = start + (stop - start) * (nodes + 1) / 2
        groups.append(np.zeros((5, len(nodes))))
        groups[row][0] = np.log(weights * (stop - start) / 2)
        if row < 2:
            groups[row][row + 1] = np.log(values)
        else:
            groups[row][3:] = values, values**2
    return groups


def _features(name: str, points: Points, low: float, high: float) -> Array:
    """ln weight, ln Mc, ln q, Σ s and Σ s² of the points within the reference's support."""
    points = points[
        (points.weight > 0)
        & (low <= points.chirp_mass_source)
        & (points.chirp_mass_source <= high)
        & (points.mass_ratio >= _MIN_MASS_RATIO)
        & points.has_allowed_spins
    ]
    if not len(points):
        raise InputError(
            f"{name}: no point lies within the reference population (chirp mass {low:.3g} to "
            f"{high:.3g}, q above {_MIN_MASS_RATIO}, aligned spins within ±{MAX_SPIN}). "
            "Exclude the events that lie outside it, or use wider injections."
        )
    logs = np.log([points.weight, points.chirp_mass_source, points.mass_ratio])
    spins = np.array([points.spin_1z, points.spin_2z])
    return np.vstack([logs, spins.sum(0), (spins**2).sum(0)])
