"""The merger rate per unit final m1 and q, exactly and without simulations.

It is the rate of `vamana_core.pbh.mergers` at the initial masses, times m1 and the Jacobian
J = √(m1_i·m2_i/(m1·m2))·∂s_i/∂s.
"""

import math
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import entry_point, vectorised
from vamana_core.fast_math import LOG2_E, LOG2_ZERO, exp2, log2
from vamana_core.models.channel import Factor, Values
from vamana_core.pbh.growth_map import BLOCK, Places, between, blend, gap_share, look_up, origins
from vamana_core.pbh.laws import AccretionLaw
from vamana_core.pbh.mergers import MASS_RANGE, MIN_MASS_RATIO, PRIORS, Suppression, rate_scale
from vamana_core.points import Array

__all__ = ["mass_factor", "merger_rate"]

_F = np.float32
_Columns = tuple[Array, Array, Array, Array]
_QUADRATURE = 160, 48  # nodes in ln m1 and in q


def _columns(mass_1: Array, mass_ratio: Array, weight: Array | float = 1.0) -> _Columns:
    """`Places`, then s/2, Δ/2 and log2 of the factors that hold final masses alone."""
    mass_2, total = mass_1 * mass_ratio, mass_1 * (1 + mass_ratio)
    fixed = total ** (-9 / 37) * (mass_1 * mass_2) ** (27 / 37 - 1 / 2) * mass_1 * weight
    kept = (MASS_RANGE[0] <= mass_1) & (mass_1 <= MASS_RANGE[1]) & (mass_ratio >= MIN_MASS_RATIO)
    root_1, root_2 = np.sqrt(mass_1), np.sqrt(mass_2)
    own = (root_1 + root_2) / 2, (root_1 - root_2) / 2, np.where(kept, np.log2(fixed), LOG2_ZERO)
    return *Places.of(mass_1, mass_ratio), np.array(own, _F)


@cache
def _quadrature() -> _Columns:
    """Nodes crowd towards q = 1, as binaries do that have accreted much."""
    low, high = np.log(MASS_RANGE)
    edges, step = np.linspace(low, high, _QUADRATURE[0] + 1, retstep=True)
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE[1])
    mass_1, t = np.meshgrid(np.exp(edges[1:] - step / 2), (nodes + 1) / 2, indexing="ij")
    widest = gap_share(MIN_MASS_RATIO)
    r = widest * t**2
    weight = mass_1 * step * weights * widest * t * 4 * (1 - r) / (1 + r) ** 3
    return _columns(mass_1.ravel(), ((1 - r) / (1 + r)).ravel() ** 2, weight.ravel())


@vectorised
def _add_block(found: Array, s: Array, gap: Array, fixed: Array, shape: Array, out: Array) -> None:
    centre, curvature, per_mass, spread, offset, noise, height = shape
    for i in range(len(out)):
        middle = found[0, i] * s[i]
        first, second = max(middle + gap[i], _F(1e-6)), max(middle - gap[i], _F(1e-6))
        log_1, log_2, total = log2(first), log2(second), first * first + second * second
        neighbours = per_mass * total
        value = fixed[i] + found[1, i] + height - _F(LOG2_E) * neighbours
        value += _F(45 / 37) * log2(total) - _F(159 / 37) * (log_1 + log_2)
        value -= _F(21 / 74) * log2(spread / (neighbours + offset) + noise)
        log_1, log_2 = log_1 - centre, log_2 - centre
        value -= curvature * (log_1 * log_1 + log_2 * log_2)
        out[i] += value if second > _F(1e-6) else LOG2_ZERO


@vectorised
def _add_all(
    sheet: Array, shape: Array, node: Array, mass: Array, gap: Array, own: Array, out: Array
) -> None:
    found = np.empty((2, BLOCK), _F)
    for a in range(0, len(out), BLOCK):
        b = a + BLOCK
        look_up(sheet, node[a:b], mass[a:b], gap[a:b], found)
        _add_block(found, own[0, a:b], own[1, a:b], own[2, a:b], shape, out[a:b])


@entry_point
def _add_masses(
    sheet: Array, shape: Array, node: Array, mass: Array, gap: Array, own: Array, out: Array
) -> None:
    _add_all(sheet, shape, node, mass, gap, own, out)


@vectorised
def _log2_sum(values: Array) -> float:
    top, total = values.max(), 0.0
    for i in range(len(values)):
        total += float(exp2(values[i] - top))
    return top + math.log2(total)


@entry_point
def _integrate(
    lower: Array,
    upper: Array,
    share: float,
    shape: Array,
    node: Array,
    mass: Array,
    gap: Array,
    own: Array,
) -> tuple[Array, float]:
    sheet, values = blend(lower, upper, share), np.zeros(len(node), _F)
    _add_all(sheet, shape, node, mass, gap, own, values)
    return sheet, _log2_sum(values)


class _Population(NamedTuple):
    sheet: Array
    shape: Array  # the constants of `_add_block`, with the height that makes the area one
    rate: float


@lru_cache(maxsize=16)  # a likelihood asks for the rate, then the density on either table
def _population(law: AccretionLaw, *numbers: float) -> _Population:
    values = dict(zip(PRIORS, numbers, strict=True))
    variance = values["mass_width"] ** 2
    centre, curvature = math.log2(values["mass_scale"]) / 2, 2 / (LOG2_E * variance)
    shape = np.array([centre, curvature, *Suppression.of(values), 0], _F)
    sheets = between(partial(origins, law), values["cutoff_redshift"])
    sheet, log2_area = _integrate(*sheets, shape, *_quadrature())
    shape[-1] = -log2_area
    height = 1.42 * rate_scale(values) / (2 * math.pi * variance)
    return _Population(sheet, shape, height * 2**log2_area)


def merger_rate(values: Values, law: AccretionLaw) -> float:
    """R at z = 0 in Gpc⁻³ yr⁻¹, of final m1 from 1 to 1000 M☉ and q from 0.02."""
    return _population(law, *[values[name] for name in PRIORS]).rate


def mass_factor(mass_1: Array, mass_ratio: Array, law: AccretionLaw) -> Factor:
    """The density of those mergers per unit m1 and q, at these binaries."""
    columns = _columns(mass_1, mass_ratio)

    def add(values: Values, out: Array) -> None:
        sheet, shape, _ = _population(law, *[values[name] for name in PRIORS])
        _add_masses(sheet, shape, *columns, out)

    return add
