"""VAMANA's later form, a mixture in the component masses.

p(m1, m2, s1z, s2z, z) = Σ_k w_k · N₂(m1, m2 | μ_k, Σ_k)/Φ_k · T(s1z) · T(s2z) · (1 + z)^κ_k

on m2 ≤ m1. Φ_k is the bivariate normal's probability there, and T a normal cut at ±0.99. Times
m1²/Mc it is a density in θ. Widths are at most a quarter of their means, so under 1e-4 of a
component lies at negative masses, which is neglected.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from vamana_core.dataset import Dataset
from vamana_core.distributions import cut_normal_quantile, spin_pdf
from vamana_core.errors import InputError
from vamana_core.likelihood.table import Table
from vamana_core.models.component_mass_kernel import (
    COLUMNS,
    KAPPA_MEAN,
    MASS_1,
    ComponentMassKernel,
)
from vamana_core.models.protocol import Cost, Guide
from vamana_core.models.ranges import Range, resolve_ranges
from vamana_core.models.tabulation import centres
from vamana_core.points import (
    MAX_SPIN,
    Array,
    Points,
    chirp_mass,
    component_masses,
    spin_mean_and_scatter,
)
from vamana_core.reference import Reference

__all__ = ["ComponentMassMixture", "MassComponents"]

_PRIORS = {
    "mean_mass_ratio": (0.2, 1.0),
    "mass_1_mean": (6.0, 75.0),
    "mass_2_mean": (6.0, 75.0),
    "mass_1_relative_std": (0.07, 0.21),
    "mass_2_relative_std": (0.07, 0.21),
    "mass_correlation": (-0.75, 0.75),
    "spin_mean": (-0.9, 0.9),
    "spin_std": (0.13, 0.411),
    "kappa_offset": (-1.5, 1.5),
    "kappa_mean": (-5.0, 5.0),
}
_LIMITS = {
    "mean_mass_ratio": (0.01, 1.0),
    "mass_1_mean": (0.01, 1e4),
    "mass_2_mean": (0.01, 1e4),
    "mass_1_relative_std": (0.005, 0.25),
    "mass_2_relative_std": (0.005, 0.25),
    "mass_correlation": (-0.99, 0.99),
    "spin_mean": (-MAX_SPIN, MAX_SPIN),
    "spin_std": (0.005, 10.0),
    "kappa_offset": (-15.0, 15.0),
    "kappa_mean": (-15.0, 15.0),
}
_MIN_SHARE_ALLOWED = 1e-3


@dataclass(frozen=True)
class MassComponents:
    """The parameters of one mixture or of many, each over (..., component)."""

    weight: Array
    mass_1_mean: Array
    mass_2_mean: Array
    mass_1_std: Array
    mass_2_std: Array
    mass_correlation: Array
    spin_mean: Array
    spin_std: Array
    kappa: Array

    @classmethod
    def of(cls, positions: Array) -> "MassComponents":
        """From positions of the sampler."""
        weight, mean_1, mean_2, std_1, std_2, rho, spin, spin_std, offset, kappa = np.moveaxis(
            np.asarray(positions, dtype=float), -1, 0
        )
        widths = std_1 * mean_1, std_2 * mean_2
        return cls(weight, mean_1, mean_2, *widths, rho, spin, spin_std, kappa + offset)

    def mass_area(self) -> Array:
        """The integral of each component's exp(−χ²/2) over m2 ≤ m1."""
        std_1, std_2, rho = self.mass_1_std, self.mass_2_std, self.mass_correlation
        apart = np.sqrt(std_1**2 + std_2**2 - 2 * rho * std_1 * std_2)
        ordered = ndtr((self.mass_1_mean - self.mass_2_mean) / apart)
        return 2 * np.pi * std_1 * std_2 * np.sqrt(1 - rho**2) * ordered

    def mass_pdf(self, mass_1: Array, mass_2: Array) -> Array:
        """Each component's density per unit (m1, m2)."""
        first = (mass_1 - self.mass_1_mean) / self.mass_1_std
        second = (mass_2 - self.mass_2_mean) / self.mass_2_std - self.mass_correlation * first
        squares = first**2 + second**2 / (1 - self.mass_correlation**2)
        return np.exp(-squares / 2) / self.mass_area()

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Points, Array]:
        """Independent binaries of one mixture at z = 0, and the κ of each one's component."""
        k = rng.choice(len(self.weight), count, p=self.weight / self.weight.sum())
        mass_1, mass_2 = np.zeros((2, count))
        while len(rows := np.flatnonzero((mass_2 <= 0) | (mass_2 > mass_1))):
            j, (first, second) = k[rows], rng.standard_normal((2, len(rows)))
            rho = self.mass_correlation[j]
            second = rho * first + np.sqrt(1 - rho**2) * second
            mass_1[rows] = self.mass_1_mean[j] + self.mass_1_std[j] * first
            mass_2[rows] = self.mass_2_mean[j] + self.mass_2_std[j] * second
        spin_1z, spin_2z = cut_normal_quantile(
            rng.random((2, count)), self.spin_mean[k], self.spin_std[k], -MAX_SPIN, MAX_SPIN
        )
        masses = chirp_mass(mass_1, mass_2), mass_2 / mass_1
        return Points(*masses, spin_1z, spin_2z, np.zeros(count), np.ones(count)), self.kappa[k]

    def density(self, points: Points) -> Array:
        """p(θ) of one mixture at the points, in float64."""
        mass_1, mass_2 = component_masses(points.chirp_mass_source, points.mass_ratio)
        terms = (
            self.mass_pdf(mass_1[:, None], mass_2[:, None])
            * spin_pdf(points.spin_1z[:, None], self.spin_mean, self.spin_std)
            * spin_pdf(points.spin_2z[:, None], self.spin_mean, self.spin_std)
            * (1 + points.redshift[:, None]) ** self.kappa
        )
        return terms @ self.weight * mass_1**2 / points.chirp_mass_source


@dataclass(frozen=True)
class ComponentMassMixture:
    """Its methods are those of `vamana_core.models.protocol.Model`.

    Weights are flat Dirichlet. The two means are uniform over the part of their ranges where
    ``mean_mass_ratio`` holds. ``spin_mean`` and ``kappa_mean`` are flat to ±0.5 and ±1, and then
    fall as 1/|x|. The rest are uniform, and κ_k is ``kappa_mean`` plus its own ``kappa_offset``.
    """

    ranges: Mapping[str, Range]
    n_components: int
    reference: Reference

    kind = "component_mass_mixture"
    has_components = True
    predicts_rate = False
    r_eff = 0.0
    cost = Cost(400, 0.25)

    @classmethod
    def with_ranges(
        cls, overrides: Mapping[str, Range], n_components: int, reference: Reference
    ) -> Self:
        """The mixture under its default priors, with some of them replaced."""
        ranges = resolve_ranges(_PRIORS, overrides, _LIMITS)
        first, second = (centres(*ranges[name], 300) for name in COLUMNS[1:3])
        low, high = ranges["mean_mass_ratio"]
        allowed = (low * first <= second[:, None]) & (second[:, None] <= high * first)
        if low == high or allowed.mean() < _MIN_SHARE_ALLOWED:
            raise InputError(
                f"hardly any mass_2_mean in {list(ranges['mass_2_mean'])} is {low:g} to {high:g} "
                f"times a mass_1_mean in {list(ranges['mass_1_mean'])}. Widen mean_mass_ratio, "
                "which must be a range, or bring the means' ranges together."
            )
        return cls(ranges, n_components, reference)

    def without_growth(self) -> Self:
        """The same mixture with every κ fixed at 0."""
        fixed = dict.fromkeys(("kappa_offset", "kappa_mean"), (0.0, 0.0))
        return replace(self, ranges={**self.ranges, **fixed})

    @property
    def table_key(self) -> tuple[type, Reference]:
        return type(self), self.reference

    def kernel(
        self, tables: Sequence[Table] = (), guide: Guide | None = None
    ) -> ComponentMassKernel:
        ranges = np.array([self.ranges[name] for name in ("mean_mass_ratio", *COLUMNS[1:])])
        free = ranges[:, 0] < ranges[:, 1]
        return ComponentMassKernel(
            shape=(self.n_components, len(COLUMNS)),
            has_shared=bool(free[KAPPA_MEAN]),
            threshold=0.0,
            bin_edges=np.zeros(2),
            own=MASS_1 + np.flatnonzero(free[MASS_1:KAPPA_MEAN]),
            ranges=ranges,
        )

    def jacobian(self, points: Points) -> Array:
        mass_1, _ = component_masses(points.chirp_mass_source, points.mass_ratio)
        return mass_1**2 / points.chirp_mass_source

    def columns(self, points: Points) -> Array:
        masses = component_masses(points.chirp_mass_source, points.mass_ratio)
        spins = spin_mean_and_scatter(points.spin_1z, points.spin_2z)
        return np.array([*masses, *spins, np.log2(1 + points.redshift)])

    def parameters(self, positions: Array) -> dict[str, Array]:
        return vars(MassComponents.of(positions)) | {"kappa_mean": positions[..., 0, KAPPA_MEAN]}

    def indicators(self, positions: Array) -> dict[str, Array]:
        c = MassComponents.of(positions)
        low, high = self.reference.chirp_mass_low, self.reference.chirp_mass_high
        per_component = {
            f"p(m1 = {mass:.6g}, q = 0.8)": c.mass_pdf(mass, 0.8 * mass)
            for mass in component_masses(np.geomspace(low, high, 7), np.array(0.8))[0]
        }
        per_component["mean spin"] = c.spin_mean
        per_component["mean q"] = c.mass_2_mean / c.mass_1_mean
        per_component["rate growth"] = 1.5**c.kappa
        return {name: (c.weight * values).sum(-1) for name, values in per_component.items()}

    def rate(self, positions: Array) -> Array:
        return np.ones(positions.shape[:-2])

    def rate_growth(self, positions: Array, redshift: float) -> Array:
        c = MassComponents.of(positions)
        return (c.weight * (1 + redshift) ** c.kappa).sum(-1)

    def tabulate(self, positions: Array, dataset: Dataset) -> None:
        return None
