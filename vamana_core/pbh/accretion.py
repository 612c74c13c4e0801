"""Masses and spins under accretion, from 1 + z = 600 to a cut-off redshift, and back.

A binary accretes as one body of mass M and shares the gas so that Δ = √m1 − √m2 is conserved. With
s = √m1 + √m2 one equation remains: τ·ds/dt = ṁ(M, z)·√(M/2), where τ = 438 Myr. A component spins
up while τ·dln m/dt ≥ 1, which is while τ·ds/dt ≥ √m. Masses are in M☉.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from vamana_core.compiled import entry_point, vectorised
from vamana_core.fast_math import exp2, log2
from vamana_core.pbh.laws import BONDI_HOYLE, AccretionLaw
from vamana_core.points import Array

__all__ = [
    "CUTOFF_LIMITS",
    "Accreted",
    "evolve",
    "evolve_isolated",
    "follow",
    "spin_after",
    "trace_back",
]

CUTOFF_LIMITS = (9.5, 100.0)
"""Of the cut-off redshift. The built-in law's gas speeds end just below."""

_FIRST_SCALE, _LAST_SCALE = 600.0, 10.0  # 1 + z
_HUBBLE_TAU = 67.74 * 438 / 977_792.2  # H0·τ
_MATTER = 0.3075
_MAX_SPIN = 0.998

_F = np.float32
# The law's table, in log2 M and ln(1 + z). Beyond these masses ṁ is held constant.
_LIGHTEST, _PER_OCTAVE, _MASSES, _TIMES, _SUBCELLS = -14, 16, 768, 256, 4
_STEPS, _LARGEST_STEP = 128, 1.5  # the latter in ln M
_FASTEST = 200  # growth, in e-folds a Hubble time. The built-in law reaches 55
_BLOCK = 512
_HUGE = _F(1e17)  # a runaway's s stops here, so that its square is finite


@dataclass(frozen=True, eq=False)
class Accreted:
    """Binaries' masses at the other end of their history, and their spins' sizes at the cut-off."""

    mass_1: Array
    mass_2: Array
    spin_1: Array
    spin_2: Array


def spin_after(growth: Array) -> Array:
    """The spin of a hole, born without any, once a thin disc has raised ln m by this (Bardeen)."""
    u = np.maximum(np.exp(-growth), 6**-0.5)
    return np.clip((2 / 3) ** 0.5 * u * (4 - np.sqrt(18 * u**2 - 2)), 0, _MAX_SPIN)


def _hubble(scale: Array) -> Array:
    """H·τ at this 1 + z."""
    return _HUBBLE_TAU * np.sqrt(_MATTER * scale**3 + 1 - _MATTER)


@lru_cache(maxsize=8)
def _law_table(law: AccretionLaw) -> Array:
    """log2 ṁ over (z, M). Each value is a cell's mean, which keeps any jump in its place."""
    offsets = (np.arange(_SUBCELLS) + 0.5) / _SUBCELLS - 0.5
    mass = np.exp2(_LIGHTEST + (np.arange(_MASSES)[:, None] + offsets) / _PER_OCTAVE)
    redshift = np.geomspace(_LAST_SCALE, _FIRST_SCALE, _TIMES) - 1
    ratio = law.eddington_ratio(mass.ravel(), redshift[:, None])
    ratio = np.clip(ratio, 1e-15, _FASTEST * _hubble(1 + redshift[:, None]))
    return np.log2(ratio).reshape(_TIMES, _MASSES, _SUBCELLS).mean(2).astype(_F)


def _schedule(law: AccretionLaw, cutoff_redshift: float, steps: int) -> tuple[Array, Array]:
    """At each half step: log2 ṁ over M, and a step's duration over τ. Steps are even in t^⅓."""
    root, half = np.linspace(
        _FIRST_SCALE**-0.5, (1 + cutoff_redshift) ** -0.5, 2 * steps + 1, retstep=True
    )
    duration = 4 * half / root / _hubble(root**-2)
    place = np.log(root**-2 / _LAST_SCALE) / math.log(_FIRST_SCALE / _LAST_SCALE) * (_TIMES - 1)
    row, table = np.clip(place.astype(int), 0, _TIMES - 2), _law_table(law)
    ratios = table[row] + (place - row).astype(_F)[:, None] * (table[row + 1] - table[row])
    if (largest := (np.exp2(ratios.max(1)) * duration).max()) > _LARGEST_STEP:
        return _schedule(law, cutoff_redshift, math.ceil(1.05 * steps * largest / _LARGEST_STEP))
    return ratios, duration.astype(_F)


@vectorised
def _speeds(ratios: Array, s: Array, gap: Array, out: Array) -> None:
    """τ·ds/dt. Only the middle loop looks values up, so that the others vectorise."""
    for i in range(len(out)):
        within = min(max(s[i], _F(0)), _HUGE)
        out[i] = log2((within * within + gap[i] * gap[i]) * _F(0.5) + _F(1e-30))
    for i in range(len(out)):
        place = min(max((out[i] - _F(_LIGHTEST)) * _F(_PER_OCTAVE), _F(0)), _F(_MASSES - 2))
        cell = np.uint32(place)
        low = ratios[cell]
        out[i] = _F(0.5) * out[i] + low + (place - _F(cell)) * (ratios[cell + np.uint32(1)] - low)
    for i in range(len(out)):
        out[i] = exp2(out[i] - _F(0.5))


@vectorised
def _add_spin_up(
    before: Array, after: Array, speed: Array, next_speed: Array, gap: Array, growth: Array
) -> None:
    """Add a step's change in ln m, for the part of it in which accretion exceeds Eddington's."""
    for i in range(len(growth)):
        first = max((before[i] + gap[i]) * _F(0.5), _F(1e-6))
        last = max((after[i] + gap[i]) * _F(0.5), _F(1e-6))
        early, late = speed[i] - first, next_speed[i] - last
        part = (max(early, _F(0)) + max(late, _F(0))) / (abs(early) + abs(late) + _F(1e-20))
        growth[i] += part * abs(log2(last / first)) * _F(2 * math.log(2))


@vectorised
def _runge_kutta(
    ratios: Array, duration: Array, start: Array, gap: Array, gain: Array, w1: Array, w2: Array
) -> None:
    size, opposite = len(start), -gap
    s, trial = start.copy(), np.empty(size, _F)
    k1, k2, k3, k4 = np.empty(size, _F), np.empty(size, _F), np.empty(size, _F), np.empty(size, _F)
    _speeds(ratios[0], s, gap, k1)
    for j in range(0, len(duration) - 1, 2):
        h1, h2, h3 = duration[j], duration[j + 1], duration[j + 2]
        for i in range(size):
            trial[i] = s[i] + _F(0.5) * h1 * k1[i]
        _speeds(ratios[j + 1], trial, gap, k2)
        for i in range(size):
            trial[i] = s[i] + _F(0.5) * h2 * k2[i]
        _speeds(ratios[j + 1], trial, gap, k3)
        for i in range(size):
            trial[i] = s[i] + h2 * k3[i]
        _speeds(ratios[j + 2], trial, gap, k4)
        for i in range(size):
            step = (h1 * k1[i] + _F(2) * h2 * (k2[i] + k3[i]) + h3 * k4[i]) * _F(1 / 6)
            gain[i] = min(gain[i] + step, _HUGE)  # apart from s, whose rounding would swallow it
        for i in range(size):
            trial[i] = start[i] + gain[i]
        _speeds(ratios[j + 2], trial, gap, k4)
        _add_spin_up(s, trial, k1, k4, gap, w1)
        _add_spin_up(s, trial, k1, k4, opposite, w2)
        s, trial, k1, k4 = trial, s, k4, k1


@entry_point
def _integrate(ratios: Array, duration: Array, start: Array, gap: Array) -> Array:
    out = np.zeros((3, len(start)), _F)
    for a in range(0, len(start), _BLOCK):
        b = a + _BLOCK
        _runge_kutta(ratios, duration, start[a:b], gap[a:b], out[0, a:b], out[1, a:b], out[2, a:b])
    return out


def follow(
    s: Array, gap: Array, cutoff_redshift: float, law: AccretionLaw, *, backwards: bool = False
) -> tuple[Array, Array, Array]:
    """s at the other end of the history, and each ln m's growth above the Eddington rate.

    Backwards, s may end below the ``gap`` Δ: no binary then grows into this one.
    """
    ratios, duration = _schedule(law, cutoff_redshift, _STEPS)
    if backwards:
        ratios, duration = np.ascontiguousarray(ratios[::-1]), -duration[::-1]
    s, gap = np.broadcast_arrays(s, gap)
    flat = (np.array(each, _F).ravel() for each in (s, gap))
    gain, first, second = _integrate(ratios, duration, *flat).astype(float).reshape(3, *s.shape)
    return s + gain, first, second


def _other_end(
    mass_1: Array, mass_2: Array, cutoff_redshift: float, law: AccretionLaw, backwards: bool
) -> Accreted:
    root_1, root_2 = np.sqrt(mass_1), np.sqrt(mass_2)
    gap = root_1 - root_2
    s, *growths = follow(root_1 + root_2, gap, cutoff_redshift, law, backwards=backwards)
    parts = (s + gap) ** 2 / 4, (s - gap) ** 2 / 4, *map(spin_after, growths)
    return Accreted(*(np.where(s > abs(gap), part, np.nan) for part in parts))


def evolve(
    mass_1: Array, mass_2: Array, cutoff_redshift: float, law: AccretionLaw = BONDI_HOYLE
) -> Accreted:
    """What binaries of these initial masses become."""
    return _other_end(mass_1, mass_2, cutoff_redshift, law, backwards=False)


def trace_back(
    mass_1: Array, mass_2: Array, cutoff_redshift: float, law: AccretionLaw = BONDI_HOYLE
) -> Accreted:
    """The initial masses, and the spins, of binaries of these final masses; NaN if none exist."""
    return _other_end(mass_1, mass_2, cutoff_redshift, law, backwards=True)


def evolve_isolated(
    mass: Array, cutoff_redshift: float, law: AccretionLaw = BONDI_HOYLE
) -> tuple[Array, Array]:
    """The final mass and spin of single holes, which grow as equal binaries of their mass do."""
    halves = evolve(mass / 2, mass / 2, cutoff_redshift, law)
    return 2 * halves.mass_1, halves.spin_1
