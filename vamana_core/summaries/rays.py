"""The masses of each kind of mixture component along rays of fixed mass ratio."""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, roots_legendre

from vamana_core.distributions import power_law_cdf, power_law_pdf
from vamana_core.models import chirp_mass_mixture
from vamana_core.models.component_mass_mixture import MassComponents
from vamana_core.points import MAX_SPIN, Array, Points, chirp_mass, component_masses
from vamana_core.summaries.population import MASSES

__all__ = ["Components", "normal_share", "quick_exp", "rays_of", "spin_area"]

Components = chirp_mass_mixture.Components | MassComponents

_ROOT_TWO_PI = np.sqrt(2 * np.pi)
_SPAN = 4.5  # standard deviations of m2 − q·m1 within which q is integrated


def quick_exp(exponent: Array) -> Array:
    """In float32, which is several times faster, and clear of its slow subnormal numbers."""
    exponent = exponent.astype(np.float32)
    return np.exp(np.maximum(exponent, -80, out=exponent), out=exponent)


def normal_share(mean: Array, std: Array, low: Array | float, high: Array | float) -> Array:
    """A normal's probability between two limits."""
    return np.maximum(ndtr((high - mean) / std) - ndtr((low - mean) / std), 0)


def spin_area(c: Components) -> Array:
    """That of each component's uncut normal in spin, within the cuts."""
    return normal_share(c.spin_mean, c.spin_std, -MAX_SPIN, MAX_SPIN)


@dataclass(frozen=True)
class _ChirpMassRays:
    """The chirp mass is the same cut normal along every ray."""

    c: chirp_mass_mixture.Components

    def features(self, points: Points) -> tuple[list[Array], Array | float]:
        """What the masses' log density is linear in, starting with 1; and a factor outside it."""
        mass = points.chirp_mass_source
        return [mass**0, mass, mass**2, np.log(points.mass_ratio)], 1.0

    def natural_parameters(self) -> list[Array]:
        """The coefficients of those features."""
        c, ratio = self.c, self.c.chirp_mass_mean / self.c.chirp_mass_std
        peak = c.mass_ratio_pdf(1.0) / (_ROOT_TWO_PI * c.chirp_mass_std * ndtr(ratio))
        by_mass = ratio / c.chirp_mass_std, -0.5 / c.chirp_mass_std**2
        return [np.log(peak) - ratio**2 / 2, *by_mass, -c.q_slope]

    def support(self, far: float) -> tuple[Array, Array, Array]:
        """The chirp masses within so many standard deviations, and the least mass ratio."""
        mean, reach = self.c.chirp_mass_mean, far * self.c.chirp_mass_std
        return mean - reach, mean + reach, self.c.q_min

    def ratio_span(self) -> tuple[Array, Array | float]:
        """The mass ratios to integrate over."""
        return self.c.q_min, 1.0

    def nodes_needed(self, span: Array, named: Set[str]) -> Array:
        """To integrate over this span of ln q, where these quantities matter."""
        needed = np.ones_like(span)
        if named & {*MASSES[1:], "chi_eff"}:
            needed = 4 + 1.5 * np.sqrt(abs(1 - self.c.q_slope) * span)
        if named & {*MASSES[1:]}:  # ln m moves by at most 0.6 for each unit of ln q
            needed = needed + 0.8 * span * self.c.chirp_mass_mean / self.c.chirp_mass_std
        return needed

    def ratio_pdf(self, ratio: Array) -> Array:
        return power_law_pdf(ratio, self.c.q_slope, self.c.q_min, 1.0)

    def ratio_share(self, low: Array, high: Array) -> Array:
        shape = self.c.q_slope, self.c.q_min, 1.0
        return power_law_cdf(high, *shape) - power_law_cdf(low, *shape)

    def chirp_mass_share(self, ratio: Array, low: Array, high: Array) -> Array:
        """Given the mass ratio."""
        mean, std = self.c.chirp_mass_mean, self.c.chirp_mass_std
        return normal_share(mean, std, low, high) / ndtr(mean / std)

    def mass_pdf(self, ratio: Array, scale: Array | float, grid: Array) -> Array:
        """That of ``scale`` times the chirp mass, given the mass ratio."""
        mean, std = self.c.chirp_mass_mean * scale, self.c.chirp_mass_std * scale
        area = _ROOT_TWO_PI * std * ndtr(mean / std)
        return quick_exp(-0.5 * ((grid - mean) / std) ** 2) / area


@dataclass(frozen=True)
class _ComponentMassRays:
    """Along a ray the density is m1 times a normal. The methods are those of `_ChirpMassRays`."""

    c: MassComponents

    def _precision(self) -> tuple[Array, Array, Array]:
        """The inverse covariance's entries (1, 1), (1, 2) and (2, 2)."""
        std_1, std_2, rho = self.c.mass_1_std, self.c.mass_2_std, self.c.mass_correlation
        scale = 1 / (1 - rho**2)
        return scale / std_1**2, -scale * rho / (std_1 * std_2), scale / std_2**2

    def features(self, points: Points) -> tuple[list[Array], Array | float]:
        first, second = component_masses(points.chirp_mass_source, points.mass_ratio)
        features = [first**0, first, second, first**2, first * second, second**2]
        return features, first**2 / points.chirp_mass_source

    def natural_parameters(self) -> list[Array]:
        (a, b, d), mean_1, mean_2 = self._precision(), self.c.mass_1_mean, self.c.mass_2_mean
        by_1, by_2 = a * mean_1 + b * mean_2, b * mean_1 + d * mean_2
        constant = -(by_1 * mean_1 + by_2 * mean_2) / 2 - np.log(self.c.mass_area())
        return [constant, by_1, by_2, -a / 2, -b, -d / 2]

    def support(self, far: float) -> tuple[Array, Array, Array]:
        c = self.c
        reach = far * np.maximum(c.mass_1_std / c.mass_1_mean, c.mass_2_std / c.mass_2_mean)
        centre = chirp_mass(c.mass_1_mean, c.mass_2_mean)
        return centre * (1 - reach), centre * (1 + reach), np.full_like(centre, 1e-9)

    def ratio_span(self) -> tuple[Array, Array | float]:
        # The roots of (μ2 − q·μ1)² = span²·Var(m2 − q·m1).
        c = self.c
        widest = np.maximum(c.mass_1_std / c.mass_1_mean, c.mass_2_std / c.mass_2_mean)
        square = np.minimum(_SPAN, 0.99 / widest) ** 2  # no farther than to a mass of zero
        a = c.mass_1_mean**2 - square * c.mass_1_std**2
        b = (
            c.mass_1_mean * c.mass_2_mean
            - square * c.mass_correlation * c.mass_1_std * c.mass_2_std
        )
        d = c.mass_2_mean**2 - square * c.mass_2_std**2
        root = b + np.sqrt(np.maximum(b**2 - a * d, 0))
        low = np.maximum(d / root, 0.05 * c.mass_2_mean / c.mass_1_mean)
        return np.minimum(low, 1.0), np.minimum(root / a, 1.0)

    def nodes_needed(self, span: Array, named: Set[str]) -> Array:
        if not named - {"mass_ratio", "aligned_spin"}:
            return np.ones_like(span)
        c = self.c
        first, second = c.mass_1_std / c.mass_1_mean, c.mass_2_std / c.mass_2_mean
        narrowest = np.minimum(first, second) * np.sqrt(1 - c.mass_correlation**2)
        return 8 + 1.3 * span / narrowest

    def _along(self, ratio: Array) -> tuple[Array, Array, Array]:
        """The normal's mean and width in m1, and its logarithm at that mean."""
        constant, by_1, by_2, a, b, d = self.natural_parameters()
        variance = -0.5 / (a + ratio * (b + ratio * d))
        mean = variance * (by_1 + ratio * by_2)
        return mean, np.sqrt(variance), constant + mean**2 / (2 * variance)

    def ratio_pdf(self, ratio: Array) -> Array:
        mean, std, log_height = self._along(ratio)
        return np.exp(log_height) * _moment_above(mean, std, 0.0)

    def ratio_share(self, low: Array, high: Array) -> Array:
        nodes, weights = (values[:, None] for values in roots_legendre(24))
        parts = [
            (b - a)
            * (weights * self.ratio_pdf(a + (b - a) * (nodes + 1) / 2)).sum(1, keepdims=True)
            for a, b in ((low, high), self.ratio_span())
        ]
        return parts[0] / parts[1]

    def chirp_mass_share(self, ratio: Array, low: Array, high: Array) -> Array:
        (mean, std, _), per_chirp_mass = self._along(ratio), component_masses(1.0, ratio)[0]
        ends = [_moment_above(mean, std, end * per_chirp_mass) for end in (low, high, 0.0)]
        return np.maximum(ends[0] - ends[1], 0) / ends[2]

    def mass_pdf(self, ratio: Array, scale: Array | float, grid: Array) -> Array:
        (mean, std, _), scale = self._along(ratio), scale / component_masses(1.0, ratio)[0]
        mean, std = mean * scale, std * scale
        normal = quick_exp(-0.5 * ((grid - mean) / std) ** 2)
        return np.maximum(grid, 0) * normal / _moment_above(mean, std, 0.0)


def _moment_above(mean: Array, std: Array, limit: Array | float) -> Array:
    """∫ x·exp(−(x − mean)²/2std²) dx from the limit up."""
    t = (mean - limit) / std
    return np.maximum(std * (_ROOT_TWO_PI * mean * ndtr(t) + std * np.exp(-(t**2) / 2)), 1e-300)


def rays_of(c: Components) -> _ChirpMassRays | _ComponentMassRays:
    """The rays of components over (..., component), or over (row, 1, 1) for quadrature."""
    return _ComponentMassRays(c) if isinstance(c, MassComponents) else _ChirpMassRays(c)
