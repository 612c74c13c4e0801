"""The chirp-mass mixture as a `Population`.

At a given mass ratio a component's masses are multiples of one cut normal, and its spins are
independent of them. So only the mass ratio needs quadrature.
"""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields

import numpy as np
from scipy.special import ndtr, roots_legendre

from vamana_core.distributions import MAX_SPIN, power_law_cdf, power_law_pdf
from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.points import Array, Points, component_masses
from vamana_core.summaries.population import MASSES, Ranges

__all__ = ["MixtureDraws"]

_ROOT_TWO_PI = np.sqrt(2 * np.pi)
_ALL = (-np.inf, np.inf)
_BLOCK = 2**17  # numbers in an intermediate array, which then stays in the processor's cache
_FAR = 9.0  # standard deviations beyond which a component counts as zero
_STEP_NODES = 256  # for an integrand that a range cuts off at some mass ratio
_CHI_EFF_NODES = 32


@dataclass(frozen=True)
class MixtureDraws:
    """Mixtures whose parameters lie over (draw, component)."""

    components: Components

    def __len__(self) -> int:
        return len(self.components.weight)

    def density(self, points: Points) -> Array:
        c, order = self.components, np.argsort(points.chirp_mass_source)
        points = points[order]
        mass, spins = points.chirp_mass_source, np.array([points.spin_1z, points.spin_2z])
        ratio = np.where(abs(spins).max(0) <= MAX_SPIN, points.mass_ratio, 0.0)
        logs = np.log([points.mass_ratio, 1 + points.redshift])
        features = np.array([mass**0, mass, mass**2, spins.sum(0), (spins**2).sum(0), *logs])
        natural = _natural_parameters(c)
        density = np.zeros((len(self), len(points)), np.float32)
        step = max(64, _BLOCK // len(self))
        for start in range(0, len(points), step):
            block = slice(start, start + step)
            nearest = np.clip(c.chirp_mass_mean, mass[block][0], mass[block][-1])
            near = abs(nearest - c.chirp_mass_mean) < _FAR * c.chirp_mass_std
            for k, rows in enumerate(near.T):
                term = _exp(natural[rows, k] @ features[:, block])
                term *= ratio[block] >= c.q_min[rows, k, None]
                density[rows, block] += term
        return density.take(np.argsort(order), axis=1)

    def marginal(self, quantity: str, grid: Array, where: Ranges, redshift: float) -> Array:
        flat = self._flat(redshift)
        if quantity == "mass_ratio":
            values = np.concatenate(
                [_at_ratios(_rows(flat, rows), grid, where) for rows in _blocks(flat, len(grid))]
            )
        else:
            values = np.empty((len(flat.weight), len(grid)))
            for rows, c, ratio, weight in _quadrature(flat, quantity, where, len(grid)):
                if quantity in MASSES:
                    weight = weight * _spin_share(c, ratio, where)
                    density = _mass_density(c, ratio, quantity, grid, where)
                else:
                    weight = weight * _mass_share(c, ratio, where)
                    of_spin = _chi_eff_density if quantity == "chi_eff" else _spin_density
                    density = of_spin(c, ratio, grid, where)
                values[rows] = (weight * density).sum(1)
        low, high = where.get(quantity, _ALL)
        return values.reshape(len(self), -1, len(grid)).sum(1) * ((low <= grid) & (grid <= high))

    def share(self, where: Ranges, redshift: float) -> Array:
        flat = self._flat(redshift)
        values = np.empty(len(flat.weight))
        for rows, c, ratio, weight in _quadrature(flat, None, where, _CHI_EFF_NODES):
            inside = weight * _mass_share(c, ratio, where) * _spin_share(c, ratio, where)
            values[rows] = inside.sum((1, 2))
        return values.reshape(len(self), -1).sum(1)

    def _flat(self, redshift: float) -> Components:
        """Every draw's components over (row, node, grid), with their weights at this redshift."""
        weight, *rest = (values.reshape(-1, 1, 1) for values in astuple(self.components))
        return Components(weight * (1 + redshift) ** rest[-1], *rest)


def _exp(exponent: Array) -> Array:
    """In float32, which is several times faster, and clear of its slow subnormal numbers."""
    exponent = exponent.astype(np.float32)
    return np.exp(np.maximum(exponent, -80, out=exponent), out=exponent)


def _rows(c: Components, rows: Array) -> Components:
    return Components(*(getattr(c, field.name)[rows] for field in fields(c)))


def _blocks(c: Components, width: int) -> list[Array]:
    count = len(c.weight)
    return np.array_split(np.arange(count), min(count, 1 + count * width // _BLOCK))


def _normal_share(mean: Array, std: Array, low: Array | float, high: Array | float) -> Array:
    return np.maximum(ndtr((high - mean) / std) - ndtr((low - mean) / std), 0)


def _spin_area(c: Components) -> Array:
    return _normal_share(c.spin_mean, c.spin_std, -MAX_SPIN, MAX_SPIN)


def _natural_parameters(c: Components) -> Array:
    """The log density's coefficients of 1, Mc, Mc², Σ s, Σ s², ln q and ln(1 + z)."""
    mass, spin = c.chirp_mass_mean / c.chirp_mass_std, c.spin_mean / c.spin_std
    area = _ROOT_TWO_PI**3 * c.chirp_mass_std * ndtr(mass) * (c.spin_std * _spin_area(c)) ** 2
    peak = np.maximum(c.weight * c.mass_ratio_pdf(1.0) / area, 1e-300)
    by_mass = (mass / c.chirp_mass_std, -0.5 / c.chirp_mass_std**2)
    by_spin = (spin / c.spin_std, -0.5 / c.spin_std**2)
    constant = np.log(peak) - mass**2 / 2 - spin**2
    return np.stack([constant, *by_mass, *by_spin, -c.q_slope, c.kappa], -1)


def _quadrature(
    flat: Components, quantity: str | None, where: Ranges, width: int
) -> Iterator[tuple[Array, Components, Array, Array]]:
    """Blocks of rows, each with as many nodes in q as it needs, and the nodes' weights."""
    named = {quantity, *where} - {None}
    limits = where.get("mass_ratio", _ALL)
    low, high = (np.clip(limit, flat.q_min, 1.0) for limit in limits)
    span = np.log(high / low)
    needed = np.ones_like(span)
    if named & {*MASSES[1:], "chi_eff"}:
        needed = 4 + 1.5 * np.sqrt(abs(1 - flat.q_slope) * span)
    if named & {*MASSES[1:]}:  # ln m moves by at most 0.6 for each unit of ln q
        needed = needed + 0.8 * span * flat.chirp_mass_mean / flat.chirp_mass_std
    if quantity in MASSES and set(where) & set(MASSES) - {quantity}:
        needed = np.maximum(needed, _STEP_NODES)
    counts = np.ceil(2 ** (np.ceil(2 * np.log2(needed)) / 2)).astype(int).ravel()
    below = [power_law_cdf(limit, flat.q_slope, flat.q_min, 1.0) for limit in (low, high)]
    total = flat.weight * (below[1] - below[0])
    for count in np.unique(counts):
        nodes, weights = (values[:, None] for values in roots_legendre(count))
        alike = np.flatnonzero(counts == count)
        for block in _blocks(_rows(flat, alike), count * width):
            rows = alike[block]
            c, ratio = _rows(flat, rows), low[rows] * np.exp(span[rows] * (nodes + 1) / 2)
            weight = weights * ratio ** (1 - c.q_slope)
            yield rows, c, ratio, weight * total[rows] / weight.sum(1, keepdims=True)


def _at_ratios(c: Components, grid: Array, where: Ranges) -> Array:
    ratio = np.clip(grid, 1e-9, 1)[None, :, None]
    density = c.weight * power_law_pdf(grid[None, :, None], c.q_slope, c.q_min, 1.0)
    return (density * _mass_share(c, ratio, where) * _spin_share(c, ratio, where))[..., 0]


def _per_chirp_mass(quantity: str, ratio: Array) -> Array | float:
    index = MASSES.index(quantity)
    return component_masses(1.0, ratio)[index - 1] if index else 1.0


def _chirp_mass_limits(ratio: Array, where: Ranges) -> tuple[Array, Array]:
    low, high = np.zeros(()), np.full((), np.inf)
    for quantity in set(where) & set(MASSES):
        scale = _per_chirp_mass(quantity, ratio)
        low = np.maximum(low, where[quantity][0] / scale)
        high = np.minimum(high, where[quantity][1] / scale)
    return low, high


def _mass_share(c: Components, ratio: Array, where: Ranges) -> Array:
    mean, std = c.chirp_mass_mean, c.chirp_mass_std
    return _normal_share(mean, std, *_chirp_mass_limits(ratio, where)) / ndtr(mean / std)


def _mass_density(c: Components, ratio: Array, quantity: str, grid: Array, where: Ranges) -> Array:
    scale = _per_chirp_mass(quantity, ratio)
    mean, std = c.chirp_mass_mean * scale, c.chirp_mass_std * scale
    density = _exp(-0.5 * ((grid - mean) / std) ** 2)
    low, high = _chirp_mass_limits(ratio, where)
    if set(where) & set(MASSES) - {quantity}:
        density = density * ((low * scale <= grid) & (grid <= high * scale))
    return density / (_ROOT_TWO_PI * std * ndtr(mean / std))


def _spin_limits(where: Ranges, name: str) -> Array:
    return np.clip(where.get(name, _ALL), -MAX_SPIN, MAX_SPIN)


def _spin_share(c: Components, ratio: Array, where: Ranges) -> Array:
    if "chi_eff" not in where:
        limits = _spin_limits(where, "aligned_spin")
        return _normal_share(c.spin_mean, c.spin_std, *limits) / _spin_area(c)
    low, high = (
        np.clip(limit, c.spin_mean - 6 * c.spin_std, c.spin_mean + 6 * c.spin_std)
        for limit in _spin_limits(where, "chi_eff")
    )
    nodes, weights = roots_legendre(_CHI_EFF_NODES)
    density = _chi_eff_density(c, ratio, low + (high - low) * (nodes + 1) / 2, where)
    return (high - low) / 2 * (density @ weights)[..., None]


def _spin_density(c: Components, ratio: Array, grid: Array, where: Ranges) -> Array:
    if "chi_eff" not in where:
        return c.spin_pdf(grid)
    other = (
        np.clip(((1 + ratio) * limit - grid) / ratio, -MAX_SPIN, MAX_SPIN)
        for limit in where["chi_eff"]
    )
    return c.spin_pdf(grid) * _normal_share(c.spin_mean, c.spin_std, *other) / _spin_area(c)


def _chi_eff_density(c: Components, ratio: Array, grid: Array, where: Ranges) -> Array:
    """That of uncut normal spins, times the chance that both lie within their cuts given χ_eff."""
    mean, total, norm = c.spin_mean, (1 + ratio) * grid, 1 + ratio**2
    std = c.spin_std * np.sqrt(norm) / (1 + ratio)
    low, high = _spin_limits(where, "aligned_spin")
    inside = _normal_share(
        mean + (total - (1 + ratio) * mean) / norm,
        c.spin_std * ratio / np.sqrt(norm),
        np.maximum(low, total - ratio * MAX_SPIN),
        np.minimum(high, total + ratio * MAX_SPIN),
    )
    uncut = _exp(-0.5 * ((grid - mean) / std) ** 2) / (_ROOT_TWO_PI * std)
    return uncut * inside / _spin_area(c) ** 2
