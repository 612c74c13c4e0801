"""The CPU time of one update of the sampler, against N, the samples and the injections."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import linregress

from vamana_core.dataset import Dataset, Event
from vamana_core.points import Points
from vamana_core.sampling.constraint import draw_prior
from vamana_core.sampling.target import Target, Walker
from vamana_workflow import check_study
from vamana_workflow.configuration.models import Context
from vamana_workflow.kernel_cache import load_kernels

N_COMPONENTS = (3, 6, 12, 20)
POINTS = (125_000, 250_000, 500_000, 1_000_000, 2_000_000)
_FEW_SAMPLES, _FEW_INJECTIONS = 64, 2048  # of the kind that is not varied
_REPEATS, _UPDATES = 3, 6


class Updates:
    """Times updates on the data of a study of one mixture."""

    def __init__(self, study: Path) -> None:
        check = check_study(study)
        self._dataset = check.plan.dataset
        self._settings = check.study.models["model"]
        self._context = Context(check.plan.reference, True, study.parent)
        self._rng = np.random.default_rng(check.study.seed)
        load_kernels()

    def seconds(self, n_components: int, dataset: Dataset | None = None) -> np.ndarray:
        """An update's mean CPU time in each of a few short chains, at the full likelihood."""
        settings = self._settings.model_copy(update={"n_components": (n_components,)})
        (model,) = settings.build(self._context)
        walker, times = Walker(Target(dataset or self._dataset, model, np.inf)), []
        while len(times) < _REPEATS:
            (position,), _ = draw_prior(walker.kernel, 1, self._rng)
            start = time.process_time()
            supported = walker.evaluate(position)["log_likelihood_total"] > -np.inf
            middle = time.process_time()
            if supported:  # a walk starts with one such evaluation, which is no update
                walker.walk(position, np.ones(_UPDATES), self._rng)
                times.append((time.process_time() - middle - (middle - start)) / _UPDATES)
        return np.array(times)

    def growth(self) -> dict[str, tuple[list[float], float, float]]:
        """For samples and for injections: the seconds at `POINTS`, their exponent and its error."""
        n_events = len(self._dataset.events)
        return {
            "samples": self._fitted(lambda n: self._resized(n // n_events, _FEW_INJECTIONS)),
            "injections": self._fitted(lambda n: self._resized(_FEW_SAMPLES, n)),
        }

    def _fitted(self, dataset_of: Callable[[int], Dataset]) -> tuple[list[float], float, float]:
        times = np.array([self.seconds(5, dataset_of(n)) for n in POINTS])
        line = linregress(np.log(POINTS).repeat(_REPEATS), np.log(times).ravel())
        return times.mean(1).tolist(), line.slope, line.stderr

    def _resized(self, n_samples: int, n_injections: int) -> Dataset:
        """Resampled points: a repeated one costs as much as a new one."""

        def resampled(points: Points, size: int) -> Points:
            return points[self._rng.integers(len(points), size=size)].reweighted(len(points) / size)

        events = [Event(e.name, resampled(e.samples, n_samples)) for e in self._dataset.events]
        injections = resampled(self._dataset.injections, n_injections)
        return replace(self._dataset, events=tuple(events), injections=injections)
