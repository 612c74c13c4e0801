"""Plain float64 references for the compiled code, and small problems to try it on."""

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp

from vamana_core.dataset import Event, make_dataset
from vamana_core.models.chirp_mass_mixture import ChirpMassMixture
from vamana_core.models.mixture_prior import mixture_prior
from vamana_core.points import Points
from vamana_core.reference import Reference

# Rows are (w, μ, σ, μ_s, σ_s, α, q_min, κ).
A = [(0.7, 9, 1.5, 0.1, 0.2, -1, 0.2, 0), (0.3, 28, 6, 0, 0.15, -3, 0.3, 0)]
B = [
    (0.7, 8, 0.9, 0.05, 0.15, -1, 0.2, 2.5),
    (0.17, 14, 2, 0.1, 0.25, 0, 0.15, 1.5),
    (0.12, 27, 4, 0, 0.25, -3, 0.3, 2.5),
    (0.01, 45, 7, 0.1, 0.4, -1, 0.2, 0.5),
]
C = [(0.6, 10, 6, 0.5, 0.6, 1, 0.15, 3), (0.4, 30, 12, -0.4, 0.8, -2, 0.4, -1)]

REFERENCE = Reference(7.5, 38.0, 2.5, -3.0, 0.04, 0.1, 0.0)


def log_density(position, points):
    terms = []
    for weight, mean, std, spin_mean, spin_std, slope, q_min, kappa in position:
        spin_limits = (np.array([-0.99, 0.99]) - spin_mean) / spin_std
        q_area = -np.log(q_min) if slope == 1 else (1 - q_min ** (1 - slope)) / (1 - slope)
        terms.append(
            np.log(weight)
            + stats.norm.logpdf(points.chirp_mass_source, mean, std)
            - stats.norm.logsf(0, mean, std)
            + stats.norm.logpdf(points.spin_1z, spin_mean, spin_std)
            + stats.norm.logpdf(points.spin_2z, spin_mean, spin_std)
            - 2 * np.log(np.diff(stats.norm.cdf(spin_limits)))
            + np.where(points.mass_ratio >= q_min, -slope * np.log(points.mass_ratio), -np.inf)
            - np.log(q_area)
            + kappa * np.log1p(points.redshift)
        )
    inside = (abs(points.spin_1z) <= 0.99) & (abs(points.spin_2z) <= 0.99)
    return np.where(inside, logsumexp(terms, axis=0), -np.inf)


def likelihood(position, dataset, log_density=log_density):
    """ln L, its variance, and ln of each group's sum."""
    n = len(dataset.events)
    value, variance, log_sums = 0.0, 0.0, []
    for index, (_, points) in enumerate(dataset.groups()):
        with np.errstate(divide="ignore", invalid="ignore"):
            log_terms = np.log(points.weight) + log_density(position, points)
            log_sums.append(logsumexp(log_terms))
            inverse_effective = np.exp(2 * (log_terms - log_sums[-1])).sum()
        value += log_sums[-1] if index < n else -n * log_sums[-1]
        variance += inverse_effective - 1 / len(points) if index < n else n**2 * inverse_effective
    return value, variance, np.array(log_sums)


def power_law_peak(
    mass_1,
    ratio,
    alpha,
    beta,
    min_mass,
    max_mass,
    peak_share,
    peak_mean,
    peak_std,
    taper_width,
    **_,
):
    """p(m1, q), normalised by the midpoint rule on grids that are dense near min_mass."""

    def taper(mass):
        x = np.clip((mass - min_mass) / max(taper_width, 1e-12), 1e-9, 1 - 1e-9)
        return expit(1 / (1 - x) - 1 / x)

    def cumulative(function, top):
        edges = min_mass + (top - min_mass) * np.linspace(0, 1, 20_001) ** 3
        return edges, np.r_[0, np.cumsum(function((edges[1:] + edges[:-1]) / 2) * np.diff(edges))]

    parts = [
        (1 - peak_share, lambda mass: mass**-alpha, max_mass),
        (peak_share, lambda mass: np.exp(-0.5 * ((mass - peak_mean) / peak_std) ** 2), 100),
    ]
    primary = area = 0
    for share, shape, top in parts:
        height = share / cumulative(shape, top)[1][-1]
        primary = primary + height * shape(mass_1) * taper(mass_1) * (mass_1 <= top)
        area += height * cumulative(lambda mass, shape=shape: shape(mass) * taper(mass), top)[1][-1]
    below = np.interp(mass_1, *cumulative(lambda mass: mass**beta * taper(mass), 200))
    secondary = (
        mass_1 * (ratio * mass_1) ** beta * taper(ratio * mass_1) / np.maximum(below, 1e-300)
    )
    return primary / area * secondary


def r_eff(position, reference):
    power = 1 - reference.chirp_mass_slope
    ends = np.array([reference.chirp_mass_low, reference.chirp_mass_high]) ** power
    edges = np.linspace(*ends, 1001) ** (1 / power)
    bins = sum(
        weight * np.diff(stats.norm.cdf(edges, mean, std)) / stats.norm.sf(0, mean, std)
        for weight, mean, std, *_ in position
    )
    return bins.mean() / bins.max()


def mixture(
    n_components, r_eff=0.0, *, preset="o1o2", reference=REFERENCE, evolution=None, **ranges
):
    prior = mixture_prior(
        preset, ranges, n_components=n_components, reference=reference, redshift_evolution=evolution
    )
    return ChirpMassMixture(prior, reference, r_eff)


def toy_dataset(masses=(8, 9, 15, 22, 26, 30), n_samples=1000, n_injections=8000, width=0.08):
    rng = np.random.default_rng(0)

    def points(chirp_mass, spin_std):
        n = len(chirp_mass)
        spins = np.clip(rng.normal(0, spin_std, (2, n)), -0.995, 0.995)
        weight = rng.uniform(0.5, 1.5, n) / n * np.exp((spins**2).sum(0) / 2)
        return Points(chirp_mass, 1 - 0.9 * rng.random(n) ** 2, *spins, rng.random(n), weight)

    events = [
        Event(f"event{i}", points(mass * np.exp(width * rng.normal(size=n_samples)), 0.25))
        for i, mass in enumerate(masses)
    ]
    if not n_injections:
        return make_dataset(events, None)
    injections = points(np.exp(rng.uniform(np.log(4), np.log(70), n_injections)), 0.35)
    return make_dataset(events, injections.reweighted(injections.chirp_mass_source**2))
