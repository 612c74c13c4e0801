"""Populations with known parameters, from which catalogues are simulated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from vamana_core.channel_draws import ChannelDraws
from vamana_core.distributions import (
    cut_normal_pdf,
    cut_normal_quantile,
    power_law_pdf,
    power_law_quantile,
    spin_pdf,
)
from vamana_core.errors import InputError
from vamana_core.models.parametric import Parametric
from vamana_core.points import MAX_SPIN, Array, Points, chirp_mass
from vamana_core.sources import ChannelSources, Drawn, as_sources

__all__ = ["TOYS", "FixedModel", "Population", "Toy", "draw_at"]

_MASS_RATIO = (-2.0, 0.1, 1.0)  # slope and ends
_SPIN_STD = 0.1


class Population(Protocol):
    """What a simulation needs of a population. The mixture's `Components` is one."""

    def draw(self, rng: np.random.Generator, count: int) -> Drawn:
        """Independent binaries at z = 0, and how each changes with redshift."""

    def density(self, points: Points) -> Array:
        """p(θ), which integrates to one at z = 0."""


def draw_at(
    population: Population, rng: np.random.Generator, count: int, redshift: float = 0.0
) -> Points:
    """Independent binaries at one redshift, each weighted by its R(z)/R(0)."""
    sources, redshifts = as_sources(population.draw(rng, count)), np.full(count, redshift)
    binaries = sources.at(rng, redshifts)
    return binaries.reweighted(sources.growth(redshifts)) if redshift else binaries


@dataclass(frozen=True, eq=False)
class FixedModel:
    """A model with named parameters, whose priors fix each of them."""

    model: Parametric

    @cached_property
    def values(self) -> dict[str, float]:
        """The parameters by name."""
        return self.model.values(np.empty(0))

    @cached_property
    def _channels(self) -> list[ChannelDraws]:
        return [ChannelDraws(channel, self.values) for _, channel in self.model.channels]

    @cached_property
    def _rates(self) -> Array:
        rates = [channel.rate(self.values) for _, channel in self.model.channels]
        if not any(rates) and None not in rates:
            raise InputError("the rate is zero at these values. Change them.")
        return np.array([1.0 if rate is None else rate for rate in rates])

    @property
    def rate(self) -> float | None:
        """The merger rate at z = 0 in Gpc⁻³ yr⁻¹, if the model predicts it."""
        return float(self._rates.sum()) if self.model.predicts_rate else None

    def draw(self, rng: np.random.Generator, count: int) -> ChannelSources:
        origin = rng.choice(len(self._rates), count, p=self._rates / self._rates.sum())
        masses = np.empty((2, count))
        for index in np.unique(origin):
            rows = origin == index
            masses[:, rows] = self._channels[index].masses(rng, int(rows.sum()))
        (mass_1, ratio), zero = masses, np.zeros(count)
        binaries = Points(chirp_mass(mass_1, mass_1 * ratio), ratio, zero, zero, zero, zero + 1)
        return ChannelSources(binaries, origin, self._channels)

    def density(self, points: Points) -> Array:
        logarithm = np.empty(len(points), np.float32)
        if len(points):
            self.model.prepare(points)(self.values, logarithm)
        return np.exp2(logarithm, dtype=float) / (self.rate or 1)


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
        masses = np.choose(rng.choice(len(parts), count, p=self._shares), parts)
        spin_1z, spin_2z = cut_normal_quantile(
            np.array(spins), _mean_spin(masses), _SPIN_STD, -MAX_SPIN, MAX_SPIN
        )
        mass_ratio = power_law_quantile(ratio, *_MASS_RATIO)
        binaries = Points(masses, mass_ratio, spin_1z, spin_2z, np.zeros(count), np.ones(count))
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
