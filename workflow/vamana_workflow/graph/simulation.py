"""The jobs that simulate a catalogue."""

import math
from collections.abc import Callable

import numpy as np

from vamana_core.detection.campaign import Campaign, SnrTable, draw_block
from vamana_core.detection.simulation import (
    SIMULATED_PRIOR,
    SimulatedEvent,
    detect_binaries,
    simulate_events,
)
from vamana_core.points import Points
from vamana_core.populations import Population
from vamana_core.sampling_prior import weigh_samples
from vamana_workflow.identity import content_hash, derive_seed
from vamana_workflow.jobs import Job, Task

__all__ = ["ObservingRun"]

_VOLUME_BLOCKS = 8
_EVENTS_PER_TASK = 25


def _block_sums(
    population: Population, campaign: Campaign, table: SnrTable, seed: np.random.SeedSequence
) -> tuple[float, float, int]:
    found = draw_block(campaign, table, seed)
    terms = found.weight * population.density(found)
    return terms.sum(), (terms**2).sum(), len(found)


def _detect(
    population: Population,
    campaign: Campaign,
    table: SnrTable,
    seed: np.random.SeedSequence,
    n_events: int,
) -> Points:
    return detect_binaries(population.draw, campaign, table, n_events=n_events, seed=seed)[0]


def _measure(
    population: Population,
    campaign: Campaign,
    table: SnrTable,
    seed: np.random.SeedSequence,
    n_events: int,
    n_samples: int,
) -> list[tuple[SimulatedEvent, float]]:
    events = simulate_events(
        population.draw, campaign, table, n_events=n_events, n_samples=n_samples, seed=seed
    )
    return [(event, _variance(population, campaign, event)) for event in events]


def _variance(population: Population, campaign: Campaign, event: SimulatedEvent) -> float:
    """What an event's samples add to Var(ln L) at the true population."""
    points = weigh_samples(event.samples, SIMULATED_PRIOR, campaign.cosmology)
    terms = points.weight * population.density(points)
    return float((terms**2).sum() / terms.sum() ** 2 - 1 / len(terms)) if terms.any() else 1.0


class ObservingRun:
    """Jobs in which one campaign observes one population."""

    def __init__(self, population: Population, campaign: Campaign, table: SnrTable, seed: int):
        key = content_hash(campaign)
        self._arguments = population, campaign, table
        self._shared = {key: campaign, f"{key}-table": table}
        self._seed = seed

    def _task(self, function: Callable[..., object], index: int, *counts: int) -> Task:
        seed = derive_seed("simulation", self._seed, function.__name__, index)
        return Task(function, (*self._arguments, seed, *counts), self._shared)

    def sensitive_volume(self) -> Job[tuple[float, float, int]]:
        """VT in Gpc³ yr, its standard error, and the found injections that gave them."""
        sums = yield [self._task(_block_sums, index) for index in range(_VOLUME_BLOCKS)]
        total, squares, found = np.sum(sums, axis=0).tolist()
        return total / _VOLUME_BLOCKS, math.sqrt(squares) / _VOLUME_BLOCKS, int(found)

    def detect(self, n_events: int) -> Job[Points]:
        """Detected binaries."""
        (binaries,) = yield [self._task(_detect, 0, n_events)]
        return binaries

    def measure(
        self, n_events: int, n_samples: int, receive: Callable[[int, SimulatedEvent], None]
    ) -> Job[float]:
        """Detect and measure events, and return what their samples add to Var(ln L).

        Each goes to ``receive`` with its index, in no set order.
        """

        def batch(first: int) -> Job[float]:
            count = min(_EVENTS_PER_TASK, n_events - first)
            (events,) = yield [self._task(_measure, first, count, n_samples)]
            for index, (event, _) in enumerate(events, first):
                receive(index, event)
            return sum(variance for _, variance in events)

        return sum((yield [batch(first) for first in range(0, n_events, _EVENTS_PER_TASK)]))
