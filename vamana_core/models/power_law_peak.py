"""Power Law + Peak (Talbot and Thrane 2018), the baseline of arXiv:2111.03634.

p(m1) ∝ [(1 − λ)·P(m1 | −α, m_min, m_max) + λ·N(m1 | μ, σ; m_min, 100)]·S(m1)
p(q | m1) ∝ q^β·S(q·m1)

P is a power law and N a normal, each of unit area between its cuts. The taper S rises from 0 at
m_min to 1 at m_min + δ: with x = (m − m_min)/δ, S = 1/(1 + exp[1/x − 1/(1 − x)]).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from vamana_core.compiled import compiled, entry_point, inlined, vectorised
from vamana_core.errors import InputError
from vamana_core.fast_math import LOG2_E, LOG2_ZERO, exp2, log2
from vamana_core.models.channel import (
    GROWTH_PRIORS,
    SPIN_PRIORS,
    STANDARD_LIMITS,
    Binaries,
    Channel,
    Factor,
    Values,
)
from vamana_core.models.ranges import Range, resolve_ranges
from vamana_core.points import Array

__all__ = ["PowerLawPeak"]

_PEAK_CUT = 100.0
_MASS_PRIORS = {
    "alpha": (-4.0, 12.0),
    "beta": (-2.0, 7.0),
    "min_mass": (2.0, 10.0),
    "max_mass": (30.0, 100.0),
    "peak_share": (0.0, 1.0),
    "peak_mean": (20.0, 50.0),
    "peak_std": (1.0, 10.0),
    "taper_width": (0.0, 10.0),
}
_LIMITS = STANDARD_LIMITS | {
    "alpha": (-15.0, 15.0),
    "beta": (-12.0, 12.0),
    "min_mass": (1.0, 50.0),
    "max_mass": (2.0, 1000.0),
    "peak_share": (0.0, 1.0),
    "peak_mean": (1.0, _PEAK_CUT),
    "peak_std": (0.2, 100.0),
    "taper_width": (0.0, 50.0),
}

# S is below 1e-21 for x < 0.02, which counts as zero.
_FOOT, _CELLS, _NARROWEST_TAPER = 0.02, 256, 1e-5
_X = np.linspace(0, 1, 2 * _CELLS + 1)  # the cells' edges and centres
_TAPER = np.r_[0, expit(1 / (1 - _X[1:-1]) - 1 / _X[1:-1]), 1]
_NODES, _WEIGHTS = (np.array(np.polynomial.legendre.leggauss(64)) + np.array([[1], [0]])) / 2
_RUN = 512  # binaries that skip the taper together, if all their secondaries are above it
_F = np.float32
_BEYOND_FOOT = _F(1e21)


@dataclass(frozen=True)
class PowerLawPeak(Channel):
    """The model with the standard spins and growth."""

    @classmethod
    def with_ranges(cls, overrides: Mapping[str, Range]) -> Self:
        """The model under its default priors, with some of them replaced."""
        priors = resolve_ranges(_MASS_PRIORS | SPIN_PRIORS | GROWTH_PRIORS, overrides, _LIMITS)
        edge = priors["min_mass"][1] + priors["taper_width"][1] / 10
        if edge >= priors["max_mass"][0]:
            raise InputError(
                f"max_mass may be {priors['max_mass'][0]:g}, which leaves no power law above "
                f"min_mass and its taper. Keep max_mass above {edge:g}."
            )
        if priors["min_mass"][1] > priors["peak_mean"][0] + 4 * priors["peak_std"][0]:
            raise InputError(
                f"peak_mean may be {priors['peak_mean'][0]:g}, which leaves no peak above a "
                f"min_mass of {priors['min_mass'][1]:g}. Raise peak_mean, or lower min_mass."
            )
        return cls(priors)

    @property
    def mass_range(self) -> Range:
        return self.priors["min_mass"][0], max(self.priors["max_mass"][1], _PEAK_CUT)

    def masses(self, binaries: Binaries) -> Factor:
        mass_1, mass_2 = binaries.mass_1_source, binaries.mass_2_source
        columns = np.array([mass_1, mass_2, np.log2(mass_1), np.log2(mass_2)], np.float32)
        lightest = np.minimum.reduceat(columns[1], np.arange(0, len(binaries), _RUN))
        order = np.argsort(columns[0], kind="stable")
        ascending = columns[0, order]

        def add(values: Values, out: Array) -> None:
            parameters = [values[name] for name in _MASS_PRIORS]
            _add_masses(columns, lightest, order, ascending, out, *parameters)

        return add


class _Shape(NamedTuple):
    """The constants of the loop over points. Heights and areas are base-two logarithms."""

    alpha: np.float32
    beta: np.float32
    min_mass: np.float32
    max_mass: np.float32
    per_width: np.float32
    law_height: np.float32
    peak_height: np.float32
    peak_mean: np.float32
    peak_curvature: np.float32
    edge: np.float32  # where the taper ends
    log2_edge: np.float32
    taper_area: np.float32  # ∫ m^β·S dm up to the edge, over edge^(β + 1); not a logarithm


@inlined
def _per_taper(x: np.float32) -> np.float32:
    """1/S, which stops growing at the foot."""
    within = min(max(x, _F(_FOOT)), _F(1 - _FOOT))
    return _F(1) + exp2(_F(LOG2_E) * (_F(1) - _F(2) * within) / (within * (_F(1) - within)))


@inlined
def _add_primaries(
    shape: _Shape, mass_1: Array, log2_mass_1: Array, ratio: Array, out: Array
) -> None:
    """log2 of p(m1)·m1 over the secondary's area; within the taper, less that area and S(m1)."""
    power = shape.beta + _F(1)
    per_power = _F(1) / power if abs(power) > _F(1e-10) else _F(0)
    # Several short loops, since a core cannot overlap the turns of one long one.
    for i in range(len(out)):
        # ∫ m^β dm from the edge to m1, by a series where the closed form would cancel.
        span = max(log2_mass_1[i] - shape.log2_edge, _F(0)) * _F(1 / LOG2_E)
        t = power * span
        series = span * (_F(1) + t * (_F(1 / 2) + t * (_F(1 / 6) + t * _F(1 / 24))))
        closed = (exp2(t * _F(LOG2_E)) - _F(1)) * per_power
        area = shape.taper_area + (series if abs(t) < _F(0.1) else closed)
        ratio[i] = area if mass_1[i] >= shape.edge else _F(1)
    for i in range(len(out)):
        mass, log2_mass = mass_1[i], log2_mass_1[i]
        law = shape.law_height - shape.alpha * log2_mass if mass <= shape.max_mass else LOG2_ZERO
        offset = mass - shape.peak_mean
        peak = shape.peak_height - shape.peak_curvature * offset * offset
        peak = peak if mass <= _F(_PEAK_CUT) else LOG2_ZERO
        out[i] += max(law, peak) + log2_mass
        ratio[i] = (_F(1) + exp2(-abs(law - peak))) / ratio[i]
    for i in range(len(out)):
        out[i] += log2(ratio[i])


@vectorised
def _add_points(shape: _Shape, columns: Array, lightest: Array, out: Array) -> None:
    scratch = np.empty(_RUN, np.float32)
    for run in range(len(lightest)):
        rows = slice(run * _RUN, (run + 1) * _RUN)
        part, mass_2, log2_mass_2 = out[rows], columns[1, rows], columns[3, rows]
        _add_primaries(shape, columns[0, rows], columns[2, rows], scratch, part)
        for i in range(len(part)):
            part[i] += shape.beta * log2_mass_2[i]
        if lightest[run] < shape.edge:
            for i in range(len(part)):
                scratch[i] = _per_taper((mass_2[i] - shape.min_mass) * shape.per_width)
            for i in range(len(part)):
                part[i] -= log2(scratch[i]) if scratch[i] < _BEYOND_FOOT else -LOG2_ZERO


@vectorised
def _secondary_areas(shape: _Shape, width: float) -> Array:
    """∫ m^β·S dm over edge^(β + 1), up to each of the taper's cell edges, by Simpson's rule."""
    relative = width / shape.edge
    heights = np.empty(len(_X))
    for j in range(len(_X)):
        heights[j] = _TAPER[j] * exp2(shape.beta * log2(_F(1 - relative * (1 - _X[j]))))
    areas = np.zeros(_CELLS + 1)
    for j in range(_CELLS):
        cell = heights[2 * j] + 4 * heights[2 * j + 1] + heights[2 * j + 2]
        areas[j + 1] = areas[j] + cell * relative / (6 * _CELLS)
    return areas


@vectorised
def _add_tapered(shape: _Shape, areas: Array, order: Array, ascending: Array, out: Array) -> None:
    # x²·S/area varies slowly, where S and the area themselves span many powers of ten.
    smooth = np.empty(_CELLS + 2, np.float32)
    for j in range(_CELLS + 1):
        smooth[j] = _X[2 * j] ** 2 * _TAPER[2 * j] / max(areas[j], 1e-300)
    smooth[_CELLS + 1] = smooth[_CELLS]
    first, last = np.searchsorted(ascending, shape.min_mass), np.searchsorted(ascending, shape.edge)
    masses, added = ascending[first:last], np.empty(last - first, np.float32)
    for i in range(len(added)):
        x = min(max((masses[i] - shape.min_mass) * shape.per_width, _F(_FOOT)), _F(1))
        cell = np.uint32(x * _F(_CELLS))
        within = x * _F(_CELLS) - _F(cell)
        added[i] = (smooth[cell] + within * (smooth[cell + 1] - smooth[cell])) / (x * x)
    for i in range(len(added)):
        added[i] = log2(added[i])
    rows = order[first:last]
    for i in range(len(added)):
        out[np.uint64(rows[i])] += added[i]


@compiled
def _law_area(alpha: float, low: float, high: float) -> float:
    span = math.log(max(high / low, 1.0))
    return low ** (1 - alpha) * (
        math.expm1((1 - alpha) * span) / (1 - alpha) if alpha != 1 else span
    )


@compiled
def _peak_area(mean: float, std: float, low: float) -> float:
    """∫ exp(−(m − μ)²/2σ²) dm up to the peak's cut."""
    width = math.sqrt(2) * std
    share = math.erf((_PEAK_CUT - mean) / width) - math.erf((min(low, _PEAK_CUT) - mean) / width)
    return width * math.sqrt(math.pi) / 2 * share


@vectorised
def _within_taper(
    low: float, width: float, high: float, alpha: float, mean: float, std: float
) -> float:
    """∫ S·m^(−α)·exp(−(m − μ)²/2σ²) dm over the part of the taper below ``high``."""
    reach, total = min(1.0, (high - low) / width), 0.0
    for j in range(len(_NODES)):
        x = reach * _NODES[j]
        mass = low + width * x
        exponent = _F(-alpha) * log2(_F(mass / low)) - _F(LOG2_E / 2 * ((mass - mean) / std) ** 2)
        total += _WEIGHTS[j] * exp2(exponent) / _per_taper(_F(x))
    return total * reach * width * low**-alpha


@entry_point
def _add_masses(
    columns: Array,
    lightest: Array,
    order: Array,
    ascending: Array,
    out: Array,
    alpha: float,
    beta: float,
    low: float,
    high: float,
    peak_share: float,
    mean: float,
    std: float,
    width: float,
) -> None:
    width = max(width, _NARROWEST_TAPER)
    edge = low + width
    law = (1 - peak_share) / _law_area(alpha, low, high)
    peak = peak_share / _peak_area(mean, std, low)
    area = law * (_within_taper(low, width, high, alpha, 0.0, 1e30) + _law_area(alpha, edge, high))
    area += peak * (
        _within_taper(low, width, _PEAK_CUT, 0.0, mean, std) + _peak_area(mean, std, edge)
    )
    shared = -math.log2(area) - (beta + 1) * math.log2(edge)
    leading = (
        _F(alpha),
        _F(beta),
        _F(low),
        _F(high),
        _F(1 / width),
        _F(shared + math.log2(law)) if law > 0 else LOG2_ZERO,
        _F(shared + math.log2(peak)) if peak > 0 else LOG2_ZERO,
        _F(mean),
        _F(LOG2_E / 2 / std**2),
        _F(edge),
        _F(math.log2(edge)),
    )
    areas = _secondary_areas(_Shape(*leading, _F(0)), width)
    shape = _Shape(*leading, _F(areas[-1]))
    _add_points(shape, columns, lightest, out)
    _add_tapered(shape, areas, order, ascending, out)
