"""The likelihood as a function of the chirp-mass distribution alone, and its best power laws.

Mass ratios, spins and evolution at each chirp mass stay those of one given population.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from vamana_core.dataset import Dataset
from vamana_core.points import Array, Points
from vamana_core.reference import Reference

__all__ = ["Curve", "PowerLaw", "Response", "respond"]

Curve = Callable[[Array], Array]
"""A density in chirp mass."""

_LOG_STEP = 0.004
_SLOPES = (-30.0, 30.0)
_MAX_ROUNDS = 20
_TINY = 1e-300


@dataclass(frozen=True)
class PowerLaw:
    """Mc^(−slope) from ``low`` to ``high``, and the ln L of the population that it is part of."""

    low: float
    high: float
    slope: float
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class Response:
    """For a density on the grid, L_i = events @ density and VT = volume @ density."""

    grid: Array
    events: Array
    volume: Array

    def log_likelihoods(self, density: Array) -> Array:
        """Each event's ln(L_i/VT)."""
        with np.errstate(divide="ignore"):
            return np.log(self.events @ density / (self.volume @ density))

    def best_power_law(
        self, density: Array, inside: Array, *, free_low: bool, free_high: bool
    ) -> PowerLaw:
        """The likeliest power law to replace a density on the nodes ``inside``, at any height.

        At a free end it replaces all that lies beyond too, and stops wherever suits it best.
        """
        nodes, index = np.flatnonzero(inside), np.arange(len(self.grid))
        replaced = ((index >= nodes[0]) | free_low) & ((index <= nodes[-1]) | free_high)
        rows = np.vstack([self.events, self.volume])
        rows = rows / (rows @ density)[:, None]
        kept, rows = rows[:, ~replaced] @ density[~replaced] + _TINY, rows[:, replaced]
        powers = np.r_[np.ones(len(self.events)), -len(self.events)]
        mass, level = self.grid[replaced], density[inside].mean()
        basis = np.array([mass**0, np.log(self.grid[nodes]).mean() - np.log(mass)])

        def cost(line: Array, span: slice) -> tuple[float, Array]:
            heights = level * np.exp(line @ basis[:, span])
            sums = kept + rows[:, span] @ heights
            by_node = heights * ((powers / sums) @ rows[:, span])
            return -powers @ np.log(sums), -basis[:, span] @ by_node

        def best_length(columns: Array) -> int:
            sums = kept[:, None] + np.cumsum(columns, 1)
            possible = (sums > _TINY).all(0)
            return 1 + int(np.where(possible, powers @ np.log(sums), -np.inf).argmax())

        first = int(nodes[0]) if free_low else 0
        line, span = np.zeros(2), slice(first, first + len(nodes))
        for _ in range(_MAX_ROUNDS):
            best = minimize(cost, line, (span,), jac=True, bounds=[(-30, 30), _SLOPES])
            line, start, stop = best.x, span.start, span.stop
            columns = rows * (level * np.exp(line @ basis))
            if free_high:
                stop = start + best_length(columns[:, start:])
            if free_low:
                start = stop - best_length(columns[:, :stop][:, ::-1])
            if slice(start, stop) == span:
                break
            span = slice(start, stop)
        total = self.log_likelihoods(density).sum() - cost(line, span)[0]
        return PowerLaw(*map(float, (mass[span][0], mass[span][-1], line[1], total)))


def respond(
    dataset: Dataset, terms: Sequence[Array], curve: Curve, reference: Reference
) -> Response:
    """From weight·p(θ) for each of the dataset's groups, and that population's density in Mc."""
    masses = [event.samples.chirp_mass_source for event in dataset.events]
    reach = np.log([min(map(np.min, masses)) / 2, max(map(np.max, masses)) * 2])
    # Two nodes lie on the reference's ends, so that an exact observation there is within it.
    ends = np.array([reference.chirp_mass_low, reference.chirp_mass_high])
    origin, span = np.log(ends[0]), np.log(ends[1] / ends[0])
    steps = max(8, round(span / _LOG_STEP))
    step = span / steps
    first, last = np.clip(np.round((reach - origin) / step), -2000, steps + 2000).astype(int)
    grid = np.exp(origin + step * np.arange(first, last + 1))
    grid[[-first, steps - first]] = ends
    log_density = np.log(np.maximum(curve(grid), _TINY))

    def binned(points: Points, term: Array) -> Array:
        mass = points.chirp_mass_source
        node = np.round((np.log(mass) - origin) / step).astype(int) - first
        per_density = term / np.exp(np.interp(mass, grid, log_density))
        return np.bincount(node.clip(0, len(grid) - 1), per_density, len(grid))

    groups = zip(dataset.groups(), terms, strict=True)
    rows = [binned(points, term) for (_, points), term in groups]
    volume = step * grid if dataset.injections is None else rows.pop()
    return Response(grid, np.array(rows), volume)
