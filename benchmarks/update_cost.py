"""The CPU time of the sampler's updates and of its passes over the points."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import linregress
from threadpoolctl import threadpool_limits

from vamana_core.dataset import Dataset, Event
from vamana_core.models.chirp_mass_kernel import STD
from vamana_core.points import Points
from vamana_core.sampling.constraint import draw_prior
from vamana_core.sampling.target import Target, Walker
from vamana_workflow import check_study
from vamana_workflow.configuration.models import Context
from vamana_workflow.kernel_cache import load_kernels

N_COMPONENTS = (3, 6, 12, 20)
POINTS = (125_000, 250_000, 500_000, 1_000_000, 2_000_000)
_FEW_SAMPLES, _FEW_INJECTIONS = 64, 2048  # of the kind that is not varied
_REPEATS, _UPDATES, _PASSES, _WIDE_COMPONENTS, _SIDE = 3, 4, 5, 12, 2000
_MULTIPLY_ADDS = 13  # in the inner loop: 7 for the exponent, 5 for its power and 1 for the sum


def _timed(call: Callable[[], object]) -> np.ndarray:
    marks = [time.process_time()]
    for _ in range(_REPEATS):
        call()
        marks.append(time.process_time())
    return np.diff(marks)


class Updates:
    """Times updates on the data of a study of one mixture."""

    def __init__(self, study: Path) -> None:
        check = check_study(study)
        self._dataset = check.plan.dataset
        self._settings = check.study.models["model"]
        self._context = Context(check.plan.reference, True, study.parent)
        self._rng = np.random.default_rng(check.study.seed)
        load_kernels()

    def _start(self, n_components: int, dataset: Dataset) -> tuple[Walker, np.ndarray]:
        """A walker, and a prior draw that reaches every event."""
        settings = self._settings.model_copy(update={"n_components": (n_components,)})
        (model,) = settings.build(self._context)
        walker = Walker(Target(dataset, model, np.inf))
        while True:
            (position,), _ = draw_prior(walker.kernel, 1, self._rng)
            if walker.evaluate(position)["log_likelihood_total"] > -np.inf:
                return walker, position

    def seconds(self, n_components: int) -> np.ndarray:
        """An update's mean CPU time in each of a few short chains, at the longest pace."""
        walker, position = self._start(n_components, self._dataset)
        return _timed(lambda: walker.walk(position, np.ones(_UPDATES), self._rng)) / _UPDATES

    def _passes(self, dataset: Dataset) -> np.ndarray:
        """The CPU time of the likelihood, at components so wide that they visit every point."""
        walker, position = self._start(_WIDE_COMPONENTS, dataset)
        position[:, STD] = 1000
        return _timed(lambda: [walker.evaluate(position) for _ in range(_PASSES)]) / _PASSES

    def limit(self) -> tuple[float, float]:
        """Seconds for each point and component: ours, and that of its multiply-adds alone."""
        points = sum(len(points) for _, points in self._dataset.groups())
        matrix = np.ones((_SIDE, _SIDE), np.float32)
        with threadpool_limits(1):  # a matrix product keeps a core's multipliers busy
            each = _timed(lambda: matrix @ matrix).min() / _SIDE**3
        ours = self._passes(self._dataset).min() / (points * _WIDE_COMPONENTS)
        return ours, _MULTIPLY_ADDS * each

    def growth(self) -> dict[str, tuple[list[float], float, float]]:
        """For samples and for injections: the seconds at `POINTS`, their exponent and its error."""
        n_events = len(self._dataset.events)
        return {
            "samples": self._fitted(lambda n: self._resized(n // n_events, _FEW_INJECTIONS)),
            "injections": self._fitted(lambda n: self._resized(_FEW_SAMPLES, n)),
        }

    def _fitted(self, dataset_of: Callable[[int], Dataset]) -> tuple[list[float], float, float]:
        times = np.array([self._passes(dataset_of(n)) for n in POINTS])
        line = linregress(np.log(POINTS).repeat(_REPEATS), np.log(times).ravel())
        return times.mean(1).tolist(), line.slope, line.stderr

    def _resized(self, n_samples: int, n_injections: int) -> Dataset:
        """Resampled points: a repeated one costs as much as a new one."""

        def resampled(points: Points, size: int) -> Points:
            return points[self._rng.integers(len(points), size=size)].reweighted(len(points) / size)

        events = [Event(e.name, resampled(e.samples, n_samples)) for e in self._dataset.events]
        injections = resampled(self._dataset.injections, n_injections)
        return replace(self._dataset, events=tuple(events), injections=injections)
