"""VAMANA, the mixture in chirp mass of Tiwari (arXiv:2006.15047).

p(θ) = Σ_k w_k · N₊(Mc | μ_k, σ_k) · T(s1z | μ_sk, σ_sk) · T(s2z | μ_sk, σ_sk)
           · P(q | α_k, q_min,k) · (1 + z)^κ_k

is a density per unit (source Mc, q, s1z, s2z) that integrates to one at z = 0. N₊ is a normal cut
at 0, T a normal cut at ±0.99, and P(q) ∝ q^(−α) on [q_min, 1].
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vamana_core.dataset import Dataset
from vamana_core.distributions import (
    cut_normal_pdf,
    cut_normal_quantile,
    power_law_mean,
    power_law_pdf,
    power_law_quantile,
    spin_pdf,
)
from vamana_core.likelihood.table import Table
from vamana_core.models.chirp_mass_kernel import KAPPA, MEAN, MixtureKernel, component_columns
from vamana_core.models.mixture_prior import MixturePrior
from vamana_core.models.protocol import Cost, Guide
from vamana_core.models.ranges import Range
from vamana_core.points import MAX_SPIN, Array, Points
from vamana_core.reference import Reference
from vamana_core.sampling.proposals import guide_cdf

__all__ = ["ChirpMassMixture", "Components"]

_GUIDE_CELLS = (np.arange(64) + 0.5) / 64


@dataclass(frozen=True)
class Components:
    """The parameters of one mixture or of many, each over (..., component)."""

    weight: Array
    chirp_mass_mean: Array
    chirp_mass_std: Array
    spin_mean: Array
    spin_std: Array
    q_slope: Array
    q_min: Array
    kappa: Array

    @classmethod
    def of(cls, positions: Array) -> "Components":
        """From an array over (..., component, parameter), with parameters in the order above."""
        return cls(*np.moveaxis(np.asarray(positions, dtype=float), -1, 0))

    def average(self, values: Array) -> Array:
        """The weighted sum over the components."""
        return (self.weight * values).sum(-1)

    def chirp_mass_pdf(self, chirp_mass: Array | float) -> Array:
        """Each component's density in chirp mass."""
        return cut_normal_pdf(chirp_mass, self.chirp_mass_mean, self.chirp_mass_std, 0, np.inf)

    def mass_ratio_pdf(self, mass_ratio: Array | float) -> Array:
        """Each component's density in mass ratio."""
        return power_law_pdf(mass_ratio, self.q_slope, self.q_min, 1.0)

    def spin_pdf(self, spin: Array | float) -> Array:
        """Each component's density in either aligned spin."""
        return spin_pdf(spin, self.spin_mean, self.spin_std)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Points, Array]:
        """Independent binaries of one mixture at z = 0, and the κ of each one's component."""
        k = rng.choice(len(self.weight), count, p=self.weight / self.weight.sum())
        chirp_mass = cut_normal_quantile(
            rng.random(count), self.chirp_mass_mean[k], self.chirp_mass_std[k], 0, np.inf
        )
        mass_ratio = power_law_quantile(rng.random(count), self.q_slope[k], self.q_min[k], 1.0)
        spin_1z, spin_2z = cut_normal_quantile(
            rng.random((2, count)), self.spin_mean[k], self.spin_std[k], -MAX_SPIN, MAX_SPIN
        )
        binaries = Points(chirp_mass, mass_ratio, spin_1z, spin_2z, np.zeros(count), np.ones(count))
        return binaries, self.kappa[k]

    def density(self, points: Points) -> Array:
        """p(θ) of one mixture at the points, in float64."""
        return self.average(
            self.chirp_mass_pdf(points.chirp_mass_source[:, None])
            * self.mass_ratio_pdf(points.mass_ratio[:, None])
            * self.spin_pdf(points.spin_1z[:, None])
            * self.spin_pdf(points.spin_2z[:, None])
            * (1 + points.redshift[:, None]) ** self.kappa
        )


@dataclass(frozen=True)
class ChirpMassMixture:
    """The mixture under a prior that keeps only the mixtures smoother than ``r_eff``.

    Its methods are those of `vamana_core.models.protocol.Model`.
    """

    prior: MixturePrior
    reference: Reference
    r_eff: float = 0.0

    kind = "chirp_mass_mixture"
    has_components = True
    predicts_rate = False
    cost = Cost(350, 0.18)

    @property
    def n_components(self) -> int:
        return self.prior.n_components

    @property
    def ranges(self) -> dict[str, Range]:
        return self.prior.ranges()

    @property
    def table_key(self) -> tuple[type, Reference]:
        return type(self), self.reference

    def kernel(self, tables: Sequence[Table] = (), guide: Guide | None = None) -> MixtureKernel:
        prior, reference = self.prior, self.reference
        ranges = np.array([(0.0, 1.0), *self.ranges.values()])
        free = ranges[:, 0] < ranges[:, 1]
        has_shared = bool(prior.redshift_evolution == "shared" and free[KAPPA])
        free[:MEAN], free[KAPPA] = False, free[KAPPA] and not has_shared
        low, high = prior.chirp_mass_mean
        per_log_mass = ((high / low) ** _GUIDE_CELLS) ** (1 - reference.chirp_mass_slope)
        spins = np.interp(_GUIDE_CELLS, (0, 1), prior.spin_mean)
        return MixtureKernel(
            shape=(prior.n_components, len(ranges)),
            has_shared=has_shared,
            threshold=float(self.r_eff),
            bin_edges=reference.bin_edges(),
            own=np.flatnonzero(free),
            ranges=ranges,
            scales=np.array([0, 9 / max(np.log(high / low), 0.01), 4, 1.2, 2.5, 15, 0.7, 12]),
            mass_guide=guide_cdf(per_log_mass),
            spin_guide=guide_cdf(spin_pdf(spins, reference.spin_mean, reference.spin_std)),
        )

    def jacobian(self, points: Points) -> float:
        return 1.0

    def columns(self, points: Points) -> Array:
        return component_columns(points)

    def parameters(self, positions: Array) -> dict[str, Array]:
        return vars(Components.of(positions))

    def indicators(self, positions: Array) -> dict[str, Array]:
        mixture = Components.of(positions)
        low, high = self.reference.chirp_mass_low, self.reference.chirp_mass_high
        indicators = {
            f"p(chirp mass = {mass:.6g})": mixture.average(mixture.chirp_mass_pdf(mass))
            for mass in np.geomspace(low, high, 7)
        }
        indicators["mean spin"] = mixture.average(mixture.spin_mean)
        indicators["mean q"] = mixture.average(power_law_mean(mixture.q_slope, mixture.q_min, 1.0))
        if self.prior.redshift_evolution != "none":
            indicators["rate growth"] = self.rate_growth(positions, 0.5)
        return indicators

    def rate(self, positions: Array) -> Array:
        return np.ones(positions.shape[:-2])

    def rate_growth(self, positions: Array, redshift: float) -> Array:
        mixture = Components.of(positions)
        return mixture.average((1 + redshift) ** mixture.kappa)

    def tabulate(self, positions: Array, dataset: Dataset) -> None:
        return None
