"""The density of χ_eff given the masses, smoothed by a normal of width h.

Isotropic spins of known sizes make χ_eff the sum of two uniforms, of half-widths a = m1·χ1/M and
b = m2·χ2/M. Unsmoothed, it would be a spike wherever accretion has not spun the holes up.

p(χ_eff) = [Q(y + a + b) − Q(y + a − b) − Q(y − a + b) + Q(y − a − b)]/(4ab·Z)

Here y = −|χ_eff|, Q(u) = u·Φ(u/h) + h·φ(u/h), and Z is the area within ±0.99.
"""

import math
from functools import lru_cache, partial

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx, ndtr

from vamana_core.compiled import entry_point, vectorised
from vamana_core.fast_math import LOG2_E, exp2, log2
from vamana_core.models.channel import Factor, Values
from vamana_core.pbh.growth_map import BLOCK, Places, between, blend, look_up, spin_reaches
from vamana_core.pbh.laws import AccretionLaw
from vamana_core.points import MAX_SPIN, Array

__all__ = ["chi_eff_factor"]

_F = np.float32
# Narrower uniforms, in units of h, would cancel in float32. They are widened to this, and the
# normal narrowed to keep the variance, which is right to 1e-3 within 5 h.
_NARROWEST = 0.15
_SCALE = 0.3


def _tail_polynomial(t: Array) -> Array:
    u = (1 / t - 1) / _SCALE
    return ((2 * math.pi) ** -0.5 - u / 2 * erfcx(u / 2**0.5)) / t**2


_C0, _C1, _C2, _C3, _C4, _C5, _C6, _C7, _C8 = (
    Chebyshev.interpolate(_tail_polynomial, 8, domain=[0, 1]).convert(kind=Polynomial).coef
).astype(_F)


@vectorised
def _tail(u: np.float32, least: np.float32) -> np.float32:
    """Q(−|u|)·exp(least²/2) at h = 1, to a relative 1e-5."""
    u = abs(u)
    t = _F(1) / (_F(1) + _F(_SCALE) * u)
    series = _C4 + t * (_C5 + t * (_C6 + t * (_C7 + t * _C8)))
    series = _C0 + t * (_C1 + t * (_C2 + t * (_C3 + t * series)))
    return t * t * series * exp2(_F(LOG2_E / 2) * (least - u) * (least + u))


@vectorised
def _add_block(found: Array, size: Array, out: Array) -> None:
    for i in range(len(out)):
        first, second = found[0, i], found[1, i]
        a, b = max(first, _F(_NARROWEST)), max(second, _F(_NARROWEST))
        added = (a * a - first * first + b * b - second * second) * _F(1 / 3)
        scale = _F(1) + added * (_F(1 / 2) + added * _F(3 / 8))  # 1/√(1 − added)
        y, outer, inner = size[i] * scale, (a + b) * scale, abs(a - b) * scale
        least = max(y - outer, _F(0))  # keeps the far tail from underflowing
        value = _tail(y - outer, least) + _tail(y + outer, least)
        value -= _tail(y - inner, least) + _tail(y + inner, least)
        value += max(outer - max(y, inner), _F(0))
        value = log2(max(value, _F(1e-30)) / (_F(4) * a * b * scale))
        out[i] += value - _F(LOG2_E / 2) * least * least + found[2, i]


@entry_point
def _add_chi_eff(
    lower: Array,
    upper: Array,
    share: float,
    node: Array,
    mass: Array,
    gap: Array,
    size: Array,
    out: Array,
) -> None:
    sheet, found = blend(lower, upper, share), np.empty((3, BLOCK), _F)
    for a in range(0, len(out), BLOCK):
        b = a + BLOCK
        look_up(sheet, node[a:b], mass[a:b], gap[a:b], found)
        _add_block(found, size[a:b], out[a:b])


@lru_cache(maxsize=512)
def _sheet(law: AccretionLaw, width: float, index: int) -> Array:
    """a/h, b/h and −log2(h·Z), over (quantity, node)."""
    reaches = spin_reaches(law, index).astype(float) / width
    a, b = np.maximum(reaches, 0.01)
    u = np.array([a + b, -a - b, a - b, b - a]) - MAX_SPIN / width
    integrals = (u**2 + 1) * ndtr(u) + u * np.exp(-(u**2) / 2) / math.sqrt(2 * math.pi)  # 2∫Q
    area = 1 - np.array([1, 1, -1, -1]) @ integrals / (4 * a * b)
    return np.array([*reaches, -np.log2(width * area)], _F)


def chi_eff_factor(
    mass_1: Array, mass_ratio: Array, chi_eff: Array, width: float, law: AccretionLaw
) -> Factor:
    """The density at these binaries."""
    places, size = Places.of(mass_1, mass_ratio), (abs(chi_eff) / width).astype(_F)
    sheet = partial(_sheet, law, width)

    def add(values: Values, out: Array) -> None:
        _add_chi_eff(*between(sheet, values["cutoff_redshift"]), *places, size, out)

    return add
