"""Either mixture as a `Population`.

At a given mass ratio a component's masses are multiples of one variable, whose distribution is
known, and its spins are independent of them. So only the mass ratio needs quadrature.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import roots_legendre

from vamana_core.distributions import spin_pdf
from vamana_core.points import MAX_SPIN, Array, Points, component_masses
from vamana_core.summaries.population import MASSES, UNBOUNDED, Ranges
from vamana_core.summaries.rays import Components, normal_share, quick_exp, rays_of, spin_area

__all__ = ["MixtureDraws"]

_ROOT_TWO_PI = np.sqrt(2 * np.pi)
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
        ratio = np.where(points.has_allowed_spins, points.mass_ratio, 0.0)
        rays = rays_of(c)
        of_masses, jacobian = rays.features(points)
        features = np.array(
            [*of_masses, spins.sum(0), (spins**2).sum(0), np.log1p(points.redshift)]
        )
        natural, (lightest, heaviest, q_min) = _natural_parameters(c), rays.support(_FAR)
        density = np.zeros((len(self), len(points)), np.float32)
        step = max(64, _BLOCK // len(self))
        for start in range(0, len(points), step):
            block = slice(start, start + step)
            near = (lightest < mass[block][-1]) & (mass[block][0] < heaviest)
            for k, rows in enumerate(near.T):
                term = quick_exp(natural[rows, k] @ features[:, block])
                term *= ratio[block] >= q_min[rows, k, None]
                density[rows, block] += term
        density *= jacobian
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
        low, high = where.get(quantity, UNBOUNDED)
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
        flat = _changed(self.components, lambda values: values.reshape(-1, 1, 1))
        return replace(flat, weight=flat.weight * (1 + redshift) ** flat.kappa)


def _changed(c: Components, change: Callable[[Array], Array]) -> Components:
    return type(c)(*map(change, vars(c).values()))


def _rows(c: Components, rows: Array) -> Components:
    return _changed(c, lambda values: values[rows])


def _blocks(c: Components, width: int) -> list[Array]:
    count = len(c.weight)
    return np.array_split(np.arange(count), min(count, 1 + count * width // _BLOCK))


def _natural_parameters(c: Components) -> Array:
    """The log density's coefficients of the masses' features, Σ s, Σ s² and ln(1 + z)."""
    constant, *by_mass = rays_of(c).natural_parameters()
    spin, area = c.spin_mean / c.spin_std, (_ROOT_TWO_PI * c.spin_std * spin_area(c)) ** 2
    constant = constant + np.log(np.maximum(c.weight / area, 1e-300)) - spin**2
    return np.stack([constant, *by_mass, spin / c.spin_std, -0.5 / c.spin_std**2, c.kappa], -1)


def _quadrature(
    flat: Components, quantity: str | None, where: Ranges, width: int
) -> Iterator[tuple[Array, Components, Array, Array]]:
    """Blocks of rows, each with as many nodes in q as it needs, and the nodes' weights."""
    rays, named = rays_of(flat), {name for name in (quantity, *where) if name}
    low, high = (np.clip(limit, *rays.ratio_span()) for limit in where.get("mass_ratio", UNBOUNDED))
    span = np.log(high / low)
    needed = rays.nodes_needed(span, named)
    if quantity in MASSES and set(where) & set(MASSES) - {quantity}:
        needed = np.maximum(needed, _STEP_NODES)
    counts = np.ceil(2 ** (np.ceil(2 * np.log2(needed)) / 2)).astype(int).ravel()
    total = flat.weight * rays.ratio_share(low, high)
    for count in np.unique(counts):
        nodes, weights = (values[:, None] for values in roots_legendre(count))
        alike = np.flatnonzero(counts == count)
        for block in _blocks(_rows(flat, alike), count * width):
            rows = alike[block]
            c, ratio = _rows(flat, rows), low[rows] * np.exp(span[rows] * (nodes + 1) / 2)
            weight = weights * ratio * np.maximum(rays_of(c).ratio_pdf(ratio), 1e-300)
            yield rows, c, ratio, weight * total[rows] / weight.sum(1, keepdims=True)


def _at_ratios(c: Components, grid: Array, where: Ranges) -> Array:
    ratio = np.clip(grid, 1e-9, 1)[None, :, None]
    density = c.weight * rays_of(c).ratio_pdf(ratio) * (grid <= 1)[:, None]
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
    if not set(where) & set(MASSES):
        return np.ones(())
    return rays_of(c).chirp_mass_share(ratio, *_chirp_mass_limits(ratio, where))


def _mass_density(c: Components, ratio: Array, quantity: str, grid: Array, where: Ranges) -> Array:
    scale = _per_chirp_mass(quantity, ratio)
    density = rays_of(c).mass_pdf(ratio, scale, grid)
    if set(where) & set(MASSES) - {quantity}:
        low, high = _chirp_mass_limits(ratio, where)
        density = density * ((low * scale <= grid) & (grid <= high * scale))
    return density


def _spin_limits(where: Ranges, name: str) -> Array:
    return np.clip(where.get(name, UNBOUNDED), -MAX_SPIN, MAX_SPIN)


def _spin_share(c: Components, ratio: Array, where: Ranges) -> Array:
    if "chi_eff" not in where:
        limits = _spin_limits(where, "aligned_spin")
        return normal_share(c.spin_mean, c.spin_std, *limits) / spin_area(c)
    low, high = (
        np.clip(limit, c.spin_mean - 6 * c.spin_std, c.spin_mean + 6 * c.spin_std)
        for limit in _spin_limits(where, "chi_eff")
    )
    nodes, weights = roots_legendre(_CHI_EFF_NODES)
    density = _chi_eff_density(c, ratio, low + (high - low) * (nodes + 1) / 2, where)
    return (high - low) / 2 * (density @ weights)[..., None]


def _spin_density(c: Components, ratio: Array, grid: Array, where: Ranges) -> Array:
    if "chi_eff" not in where:
        return spin_pdf(grid, c.spin_mean, c.spin_std)
    other = (
        np.clip(((1 + ratio) * limit - grid) / ratio, -MAX_SPIN, MAX_SPIN)
        for limit in where["chi_eff"]
    )
    return (
        spin_pdf(grid, c.spin_mean, c.spin_std)
        * normal_share(c.spin_mean, c.spin_std, *other)
        / spin_area(c)
    )


def _chi_eff_density(c: Components, ratio: Array, grid: Array, where: Ranges) -> Array:
    """That of uncut normal spins, times the chance that both lie within their cuts given χ_eff."""
    mean, total, norm = c.spin_mean, (1 + ratio) * grid, 1 + ratio**2
    std = c.spin_std * np.sqrt(norm) / (1 + ratio)
    low, high = _spin_limits(where, "aligned_spin")
    inside = normal_share(
        mean + (total - (1 + ratio) * mean) / norm,
        c.spin_std * ratio / np.sqrt(norm),
        np.maximum(low, total - ratio * MAX_SPIN),
        np.minimum(high, total + ratio * MAX_SPIN),
    )
    uncut = quick_exp(-0.5 * ((grid - mean) / std) ** 2) / (_ROOT_TWO_PI * std)
    return uncut * inside / spin_area(c) ** 2
