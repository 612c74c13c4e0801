"""Populations with known parameters, from which catalogues are simulated."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vamana_core.distributions import (
    MAX_SPIN,
    cut_normal_pdf,
    cut_normal_quantile,
    power_law_pdf,
    power_law_quantile,
    spin_pdf,
)
from vamana_core.points import Array, Points

__all__ = ["TOYS", "Population", "Toy"]

_MASS_RATIO = (-2.0, 0.1, 1.0)  # slope and ends
_SPIN_STD = 0.1


class Population(Protocol):
    """What a simulation needs of a population. The mixture's `Components` is one."""

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Points, Array]:
        """Independent binaries at z = 0, and for each the κ of its rate's growth (1 + z)^κ."""

    def density(self, points: Points) -> Array:
        """p(θ), which integrates to one at z = 0."""


@dataclass(frozen=True)
class Toy:
    """A power law in chirp mass with normal peaks, as in arXiv:2006.15047.

    Mass ratios are ∝ q² on [0.1, 1]. Each aligned spin is normal with width 0.1, about a mean
    ((Mc/5)^¼ − 1)/3.

    Attributes
    ----------
    power_law
        The slope α of Mc^(−α), and its ends.
    peaks
        The share of the population, the mean and the width of each.
    """

    power_law: tuple[float, float, float]
    peaks: tuple[tuple[float, float, float], ...] = ()
    kappa: float = 0.0

    @property
    def _shares(self) -> list[float]:
        peaks = [share for share, _, _ in self.peaks]
        return [1 - sum(peaks), *peaks]

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Points, Array]:
        mass, ratio, *spins = rng.random((4, count))
        parts = [power_law_quantile(mass, *self.power_law)]
        parts += [cut_normal_quantile(mass, mean, std, 0, np.inf) for _, mean, std in self.peaks]
        chirp_mass = np.choose(rng.choice(len(parts), count, p=self._shares), parts)
        spin_1z, spin_2z = cut_normal_quantile(
            np.array(spins), _mean_spin(chirp_mass), _SPIN_STD, -MAX_SPIN, MAX_SPIN
        )
        mass_ratio = power_law_quantile(ratio, *_MASS_RATIO)
        binaries = Points(chirp_mass, mass_ratio, spin_1z, spin_2z, np.zeros(count), np.ones(count))
        return binaries, np.full(count, self.kappa)

    def density(self, points: Points) -> Array:
        spins = np.array([points.spin_1z, points.spin_2z])
        return (
            self.chirp_mass_pdf(points.chirp_mass_source)
            * self.mass_ratio_pdf(points.mass_ratio)
            * spin_pdf(spins, _mean_spin(points.chirp_mass_source), _SPIN_STD).prod(0)
            * (1 + points.redshift) ** self.kappa
        )

    def chirp_mass_pdf(self, chirp_mass: Array) -> Array:
        """The marginal density of chirp mass."""
        parts = [power_law_pdf(chirp_mass, *self.power_law)]
        parts += [cut_normal_pdf(chirp_mass, mean, std, 0, np.inf) for _, mean, std in self.peaks]
        return np.tensordot(self._shares, parts, 1)

    def mass_ratio_pdf(self, mass_ratio: Array) -> Array:
        """The marginal density of mass ratio."""
        return power_law_pdf(mass_ratio, *_MASS_RATIO)

    def spin_pdf(self, spin: Array) -> Array:
        """The marginal density of either aligned spin."""
        nodes = (np.arange(1000) + 0.5) / 1000  # of equal probability within each part
        parts = [power_law_quantile(nodes, *self.power_law)]
        parts += [cut_normal_quantile(nodes, mean, std, 0, np.inf) for _, mean, std in self.peaks]
        means = _mean_spin(np.array(parts))
        return spin_pdf(np.asarray(spin)[..., None, None], means, _SPIN_STD).mean(-1) @ self._shares


def _mean_spin(chirp_mass: Array) -> Array:
    return ((chirp_mass / 5) ** 0.25 - 1) / 3


TOYS = {
    "toy_ia": Toy((2.5, 8.0, 46.0)),
    "toy_ib": Toy((2.0, 6.0, 46.0), ((0.1, 20.0, 2.0), (0.05, 30.0, 3.0))),
}
