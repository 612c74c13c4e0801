"""The compiled part of the component-mass mixture: its density, prior and proposals."""

import math
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import inlined, lean
from vamana_core.fast_math import LOG2_E
from vamana_core.likelihood.table import Table
from vamana_core.models.normal import spin_area
from vamana_core.points import Array
from vamana_core.sampling.proposals import choose_subset, reflected_step

__all__ = ["COLUMNS", "KAPPA_MEAN", "MASS_1", "ComponentMassKernel"]

COLUMNS = (
    "weight",
    "mass_1_mean",
    "mass_2_mean",
    "mass_1_relative_std",
    "mass_2_relative_std",
    "mass_correlation",
    "spin_mean",
    "spin_std",
    "kappa_offset",
    "kappa_mean",
)
"""Those of a position. ``kappa_mean`` is the same in every row."""

MASS_1, MASS_2, STD_1, STD_2, CORRELATION, SPIN_MEAN, SPIN_STD, OFFSET, KAPPA_MEAN = range(1, 10)

_FLAT_SPIN, _FLAT_KAPPA = 0.5, 1.0  # beyond which their priors fall as 1/|x|
_SCALES = np.array([0, 0.4, 0.6, 0.25, 0.25, 3, 0.7, 0.5, 10, 5])  # of the steps; masses' in ln
_REDRAW_SHARE = 0.2


class Component(NamedTuple):
    """One component per unit (m1, m2, s1z, s2z), as a `vamana_core.models.protocol.Term`.

    Its columns are m1, m2, the mean spin, the square of half their difference, and log2(1 + z).
    """

    per_mass_1: np.float32  # in units that make the exponent a plain square
    mean_1: np.float32
    per_mass_2: np.float32  # given m1
    mean_2: np.float32
    regression: np.float32  # of m2 on m1
    per_spin: np.float32
    spin_mean: np.float32
    kappa: np.float32
    offset: np.float32

    def log2_shape(self, columns: Array, i: int | np.uint64, base: np.float32) -> np.float32:
        first = self.per_mass_1 * columns[0, i] - self.mean_1
        second = self.per_mass_2 * columns[1, i] - self.mean_2 - self.regression * first
        spin = self.per_spin * columns[2, i] - self.spin_mean
        squares = first * first + second * second + spin * spin + self.per_spin**2 * columns[3, i]
        return base + self.offset + self.kappa * columns[4, i] - squares


@lean
def _tail(value: float, flat: float) -> float:
    """A prior that is flat about zero and then falls as 1/|x|, relative to its top."""
    return flat / max(abs(value), flat)


@inlined
def _is_free(kernel: "ComponentMassKernel", parameter: int) -> bool:
    return kernel.ranges[parameter, 0] < kernel.ranges[parameter, 1]


@inlined
def _means_allowed(kernel: "ComponentMassKernel", row: Array) -> bool:
    ranges, low, high = kernel.ranges, kernel.ranges[0, 0], kernel.ranges[0, 1]
    return (
        ranges[MASS_1, 0] <= row[MASS_1] <= ranges[MASS_1, 1]
        and ranges[MASS_2, 0] <= row[MASS_2] <= ranges[MASS_2, 1]
        and low * row[MASS_1] <= row[MASS_2] <= high * row[MASS_1]
    )


@inlined
def _uniform(kernel: "ComponentMassKernel", parameter: int, rng: np.random.Generator) -> float:
    low, high = kernel.ranges[parameter, 0], kernel.ranges[parameter, 1]
    return low + (high - low) * rng.random()


@inlined
def _with_tails(
    kernel: "ComponentMassKernel", parameter: int, flat: float, rng: np.random.Generator
) -> float:
    while True:
        value = _uniform(kernel, parameter, rng)
        if rng.random() < _tail(value, flat):
            return value


@inlined
def _move_mean(
    kernel: "ComponentMassKernel", row: Array, parameter: int, log_factor: float
) -> float:
    """A symmetric step in the means' logarithms; return ln of their flat prior's ratio."""
    if not (_is_free(kernel, MASS_1) and _is_free(kernel, MASS_2)):
        row[parameter] *= math.exp(log_factor)
        return log_factor
    # Data fix a chirp mass best: the first step scales it, and the second all but keeps it.
    row[MASS_1] *= math.exp(log_factor)
    row[MASS_2] *= math.exp(log_factor if parameter == MASS_1 else -log_factor)
    return 2 * log_factor if parameter == MASS_1 else 0.0


class ComponentMassKernel(NamedTuple):
    """The mixture, as a `vamana_core.models.protocol.Kernel`."""

    shape: tuple[int, int]
    has_shared: bool
    threshold: float
    bin_edges: Array
    own: Array  # the free parameters that each component has to itself
    ranges: Array  # (column of a position, 2); in the weight's place, that of the means' ratio

    def prepare(self, row: Array, table: Table, constants: Array) -> None:
        mean_1, mean_2, rho = row[MASS_1], row[MASS_2], row[CORRELATION]
        std_1, std_2, spin_std = row[STD_1] * mean_1, row[STD_2] * mean_2, row[SPIN_STD]
        given_first = std_2 * math.sqrt(1 - rho**2)
        apart = math.sqrt(2 * ((std_1 - rho * std_2) ** 2 + given_first**2))
        ordered = math.erfc((mean_2 - mean_1) / apart) / 2
        area = 2 * math.pi * std_1 * given_first * ordered * spin_area(row[SPIN_MEAN], spin_std)
        kappa = row[KAPPA_MEAN] + row[OFFSET]
        log_top = max(0.0, kappa * table.max_log_redshift)
        # Chirp mass is concave, so it lies below its tangent plane at the means. And it cannot
        # fall by a greater factor than both masses do.
        chirp_mass = math.exp(0.2 * math.log((mean_1 * mean_2) ** 3 / (mean_1 + mean_2)))
        first = (0.6 - 0.2 * mean_1 / (mean_1 + mean_2)) * row[STD_1]
        second = (0.6 - 0.2 * mean_2 / (mean_1 + mean_2)) * row[STD_2]
        below = chirp_mass * max(row[STD_1], row[STD_2])
        above = chirp_mass * math.sqrt(first**2 + second**2 + 2 * rho * first * second)
        bounds = math.exp(log_top) / area, chirp_mass, below, above
        per_1, per_2 = math.sqrt(LOG2_E / 2) / std_1, math.sqrt(LOG2_E / 2) / given_first
        per_spin = math.sqrt(LOG2_E) / spin_std
        heavier = per_1, per_1 * mean_1
        lighter = per_2, per_2 * mean_2, rho * std_2 / given_first
        rest = per_spin, per_spin * row[SPIN_MEAN], kappa, -log_top * LOG2_E
        for index, value in enumerate(bounds + heavier + lighter + rest):
            constants[index] = value

    def term(self, constants: Array, table: Table) -> Component:
        c, f = constants[4:], np.float32
        masses = f(c[0]), f(c[1]), f(c[2]), f(c[3]), f(c[4])
        return Component(*masses, f(c[5]), f(c[6]), f(c[7]), f(c[8]))

    def add_bins(self, row: Array, bins: Array) -> None:
        bins[0] = math.nan  # there is no r_eff

    def draw(self, position: Array, rng: np.random.Generator) -> None:
        kappa = _with_tails(self, KAPPA_MEAN, _FLAT_KAPPA, rng)
        for k in range(len(position)):
            row = position[k]
            for parameter in range(MASS_1, KAPPA_MEAN):
                row[parameter] = _uniform(self, parameter, rng)
            while not _means_allowed(self, row):
                row[MASS_1], row[MASS_2] = _uniform(self, MASS_1, rng), _uniform(self, MASS_2, rng)
            row[SPIN_MEAN], row[KAPPA_MEAN] = _with_tails(self, SPIN_MEAN, _FLAT_SPIN, rng), kappa

    def propose(self, row: Array, step: float, beta: float, rng: np.random.Generator) -> float:
        chosen, count = choose_subset(len(self.own), rng)
        # Long steps can jump between modes, but only a term that the data hardly need.
        is_long = rng.random() < _REDRAW_SHARE * step
        step = 5 * min(step, 1.0) if is_long else step / math.sqrt(count)
        log_ratio, tail = 0.0, _tail(row[SPIN_MEAN], _FLAT_SPIN)
        for index, parameter in enumerate(self.own):
            if chosen >> index & 1:
                size = step * _SCALES[parameter]
                if parameter <= MASS_2:
                    log_factor = min(size, 1.0) * rng.standard_normal()
                    log_ratio += _move_mean(self, row, parameter, log_factor)
                else:
                    low, high = self.ranges[parameter, 0], self.ranges[parameter, 1]
                    row[parameter] = reflected_step(row[parameter], low, high, size, rng)
        if not _means_allowed(self, row):
            return -math.inf
        return log_ratio + math.log(_tail(row[SPIN_MEAN], _FLAT_SPIN) / tail)

    def propose_shared(self, position: Array, step: float, rng: np.random.Generator) -> float:
        old = position[0, KAPPA_MEAN]
        low, high = self.ranges[KAPPA_MEAN, 0], self.ranges[KAPPA_MEAN, 1]
        new = reflected_step(old, low, high, step * _SCALES[KAPPA_MEAN], rng)
        for k in range(len(position)):
            position[k, KAPPA_MEAN] = new
        return math.log(_tail(new, _FLAT_KAPPA) / _tail(old, _FLAT_KAPPA))

    def log_tilt(self, position: Array) -> float:
        return 0.0
