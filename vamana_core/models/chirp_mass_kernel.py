"""The compiled part of the chirp-mass mixture: its density, prior and proposals."""

import math
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import inlined, lean
from vamana_core.fast_math import LOG2_E, LOG2_ZERO
from vamana_core.likelihood.table import Table
from vamana_core.models.normal import normal_cdf, spin_area
from vamana_core.models.protocol import WEIGHT
from vamana_core.points import Array, Points, spin_mean_and_scatter
from vamana_core.sampling.proposals import (
    chi_square_step,
    choose_subset,
    guided_step,
    reflected_step,
)

__all__ = ["Component", "MixtureKernel", "component_columns"]

MEAN, STD, SPIN_MEAN, SPIN_STD, Q_SLOPE, Q_MIN, KAPPA = range(1, 8)

_REDRAW_SHARE = 0.2


def component_columns(points: Points) -> Array:
    """The columns that `Component.log2_shape` reads."""
    middle, apart = spin_mean_and_scatter(points.spin_1z, points.spin_2z)
    log2_q, log2_scale = np.log2([points.mass_ratio, 1 + points.redshift])
    return np.array([points.chirp_mass_source, middle, log2_q, apart, log2_scale])


class Component(NamedTuple):
    """One component, as a `vamana_core.models.protocol.Term`."""

    per_mass: np.float32  # in units that make the exponent a plain square
    mean: np.float32
    per_spin: np.float32
    spin_mean: np.float32
    q_slope: np.float32
    log2_q_min: np.float32
    kappa: np.float32
    offset: np.float32

    def log2_shape(self, columns: Array, i: int | np.uint64, base: np.float32) -> np.float32:
        mass = self.per_mass * columns[0, i] - self.mean
        spin = self.per_spin * columns[1, i] - self.spin_mean
        shape = base + self.offset + self.kappa * columns[4, i] - self.q_slope * columns[2, i]
        shape -= mass * mass + spin * spin + self.per_spin**2 * columns[3, i]
        return shape if columns[2, i] >= self.log2_q_min else LOG2_ZERO


@lean
def _from_prior(ranges: Array, parameter: int, fraction: float) -> float:
    """The value below which this fraction of a parameter's prior lies."""
    low, high = ranges[parameter, 0], ranges[parameter, 1]
    return low * (high / low) ** fraction if parameter == MEAN else low + (high - low) * fraction


@inlined
def _local_step(
    kernel: "MixtureKernel", parameter: int, value: float, step: float, rng: np.random.Generator
) -> tuple[float, float]:
    """The paper's proposal for one parameter. Each prior is flat in the variable that moves."""
    low, high = kernel.ranges[parameter, 0], kernel.ranges[parameter, 1]
    step *= kernel.scales[parameter]
    if parameter == MEAN or parameter == SPIN_MEAN:  # noqa: SIM109
        if parameter == MEAN:
            fraction, guide = math.log(value / low) / math.log(high / low), kernel.mass_guide
        else:
            fraction, guide = (value - low) / (high - low), kernel.spin_guide
        fraction, log_ratio = guided_step(fraction, guide, min(step, 0.5), rng)
        return _from_prior(kernel.ranges, parameter, fraction), log_ratio
    if parameter == STD or parameter == SPIN_STD:  # noqa: SIM109
        value, log_ratio = chi_square_step(value, min(step, 0.6), rng)
        return value, log_ratio if low <= value <= high else -math.inf
    return reflected_step(value, low, high, step, rng), 0.0


class MixtureKernel(NamedTuple):
    """The mixture, as a `vamana_core.models.protocol.Kernel`."""

    shape: tuple[int, int]
    has_shared: bool
    threshold: float
    bin_edges: Array
    own: Array  # the free parameters that each component has to itself
    ranges: Array  # (column of a position, 2); that of STD is relative to MEAN
    scales: Array  # of each parameter's step; that of MEAN is per unit relative width
    mass_guide: Array
    spin_guide: Array

    def prepare(self, row: Array, table: Table, constants: Array) -> None:
        mean, std, slope, kappa = row[MEAN], row[STD], row[Q_SLOPE], row[KAPPA]
        log_q_min, power = math.log(row[Q_MIN]), 1 - slope
        q_area = -log_q_min if power == 0 else -math.expm1(power * log_q_min) / power
        mass_area = math.sqrt(2 * math.pi) * std * normal_cdf(mean / std)
        log_top = max(0.0, -slope * log_q_min) + max(0.0, kappa * table.max_log_redshift)
        peak = math.exp(log_top) / (mass_area * q_area * spin_area(row[SPIN_MEAN], row[SPIN_STD]))
        bounds = peak, mean, std, std
        per_mass, per_spin = math.sqrt(LOG2_E / 2) / std, math.sqrt(LOG2_E) / row[SPIN_STD]
        masses, spins = (per_mass, per_mass * mean), (per_spin, per_spin * row[SPIN_MEAN])
        rest = slope, log_q_min * LOG2_E, kappa, -log_top * LOG2_E
        for index, value in enumerate(bounds + masses + spins + rest):
            constants[index] = value

    def term(self, constants: Array, table: Table) -> Component:
        c, f = constants[4:], np.float32
        return Component(f(c[0]), f(c[1]), f(c[2]), f(c[3]), f(c[4]), f(c[5]), f(c[6]), f(c[7]))

    def add_bins(self, row: Array, bins: Array) -> None:
        mean, per_std = row[MEAN], 1 / row[STD]
        scale = row[WEIGHT] / normal_cdf(mean * per_std)
        below = normal_cdf((self.bin_edges[0] - mean) * per_std)
        for j in range(len(bins)):
            above = normal_cdf((self.bin_edges[j + 1] - mean) * per_std)
            bins[j], below = bins[j] + (above - below) * scale, above

    def draw(self, position: Array, rng: np.random.Generator) -> None:
        for k in range(len(position)):
            for parameter in range(MEAN, KAPPA + 1):
                position[k, parameter] = _from_prior(self.ranges, parameter, rng.random())
            position[k, STD] *= position[k, MEAN]
            if self.has_shared:
                position[k, KAPPA] = position[0, KAPPA]

    def propose(self, row: Array, step: float, beta: float, rng: np.random.Generator) -> float:
        chosen, count = choose_subset(len(self.own), rng)
        # Draws from the prior can jump between modes, but only a term that the data hardly need.
        redraw = rng.random() < _REDRAW_SHARE * step
        step, log_ratio = step / math.sqrt(count), 0.0
        row[STD] = width = row[STD] / row[MEAN]
        for index in range(len(self.own) - 1, -1, -1):  # the mean's step needs the new width
            parameter = self.own[index]
            if chosen >> index & 1 and redraw:
                row[parameter] = _from_prior(self.ranges, parameter, rng.random())
            elif chosen >> index & 1:
                size = step * (width + row[STD]) / 2 if parameter == MEAN else step
                row[parameter], part = _local_step(self, parameter, row[parameter], size, rng)
                if part == -math.inf:
                    return part
                log_ratio += part
        row[STD] *= row[MEAN]
        return log_ratio

    def propose_shared(self, position: Array, step: float, rng: np.random.Generator) -> float:
        low, high = self.ranges[KAPPA, 0], self.ranges[KAPPA, 1]
        kappa = reflected_step(position[0, KAPPA], low, high, self.scales[KAPPA] * step, rng)
        for k in range(len(position)):
            position[k, KAPPA] = kappa
        return 0.0

    def log_tilt(self, position: Array) -> float:
        return 0.0
