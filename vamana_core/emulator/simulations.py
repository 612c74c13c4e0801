"""What an emulator learns from: the mergers of many simulations, each with its parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vamana_core.emulator.space import Space
from vamana_core.points import MAX_SPIN, Array

__all__ = ["MIN_SIMULATIONS", "Rates", "Simulations", "Split"]

MIN_SIMULATIONS = 10
_HELD_OUT = 10  # one simulation in so many chooses among the weights, and one scores them


class Split(NamedTuple):
    """Which simulations do what."""

    training: Array
    validation: Array
    test: Array

    @classmethod
    def of(cls, parameters: Array, rng: np.random.Generator) -> "Split":
        """80, 10 and 10%. The ends of each range train, so that no prior reaches beyond them."""
        order = rng.permutation(len(parameters))
        ends = [parameters[order].argmin(0), parameters[order].argmax(0)]
        order = order[np.argsort(np.isin(np.arange(len(order)), ends), kind="stable")]
        held = len(order) // _HELD_OUT
        return cls(order[2 * held :], order[held : 2 * held], order[:held])


@dataclass(frozen=True, eq=False)
class Rates:
    """The merger rate at z = 0 in Gpc⁻³ yr⁻¹, at parameters over (simulation, parameter)."""

    parameters: Array
    rate: Array


@dataclass(frozen=True, eq=False)
class Simulations:
    """Simulations within a space.

    Attributes
    ----------
    parameters
        Over (simulation, parameter), in the order of the space's ranges.
    starts
        The first merger of each simulation, and the end of the last.
    mergers
        Over (coordinate, merger): source-frame m1, q, z and, if the space has it, χ_eff.
    weight
        Of each merger. Only ratios within a simulation matter.
    rates
        If there are any. They need not be of the same simulations.
    """

    space: Space
    parameters: Array
    starts: Array
    mergers: Array
    weight: Array
    rates: Rates | None

    @cached_property
    def _cumulative(self) -> Array:
        """Rises from i to i + 1 over the mergers of simulation i."""
        totals = np.add.reduceat(self.weight, self.starts[:-1], dtype=float)
        return np.cumsum(self.weight / np.repeat(totals, np.diff(self.starts)))

    def draw(self, simulations: Array, size: int, rng: np.random.Generator) -> Array:
        """Mergers of equal weight, over (coordinate, *simulations.shape, merger)."""
        which = simulations[..., None]
        quantiles = (np.arange(size) + rng.random((*simulations.shape, size))) / size
        rows = np.searchsorted(self._cumulative, which + quantiles)
        rows = rows.clip(self.starts[which], self.starts[which + 1] - 1)
        return self._smoothed(self.mergers[:, rows], rng)

    def whole(self, simulation: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """All of one simulation's mergers, and their weights, which sum to one."""
        rows = slice(*self.starts[simulation : simulation + 2])
        weight = self.weight[rows].astype(float)
        return self._smoothed(self.mergers[:, rows].copy(), rng), weight / weight.sum()

    def _smoothed(self, mergers: Array, rng: np.random.Generator) -> Array:
        """With fresh normal noise on χ_eff, reflected at ±0.99."""
        if self.space.chi_eff_width is not None:
            spin = mergers[3] + self.space.chi_eff_width * rng.standard_normal(mergers[3].shape)
            mergers[3] = 2 * spin.clip(-MAX_SPIN, MAX_SPIN) - spin
        return mergers
