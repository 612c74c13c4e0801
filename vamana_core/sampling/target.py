"""What is sampled, and the Python face of the compiled sampler."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from vamana_core.dataset import Dataset
from vamana_core.likelihood.sums import allocate_sums
from vamana_core.likelihood.table import BLOCK, Table, pack, subset
from vamana_core.likelihood.thinning import Thinner
from vamana_core.models.protocol import Model
from vamana_core.points import Array
from vamana_core.sampling.costs import Costs
from vamana_core.sampling.pace import Pace
from vamana_core.sampling.steps import allocate_screen
from vamana_core.sampling.updates import STATISTICS, Workspace, run_updates

__all__ = ["SAMPLER_VERSION", "Record", "Target", "Walk", "Walker"]

SAMPLER_VERSION = 3
"""Part of a fit's identity. Raise it with any change to the draws that a seed gives."""

Record = dict[str, Any]
"""A task's state or result: JSON values and arrays."""

Made = TypeVar("Made")

_UNUSED_RNG = np.random.default_rng(0)
_MADE: WeakKeyDictionary[Dataset, dict[Hashable, Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Target:
    """A posterior. Its likelihood is zero where Var(ln L) exceeds ``max_variance``."""

    dataset: Dataset
    model: Model
    max_variance: float = 1.0

    def _once(self, kind: type[Made], make: Callable[[], Made]) -> Made:
        made, key = _MADE.setdefault(self.dataset, {}), (kind.__name__, self.model.table_key)
        if key not in made:
            made[key] = make()
        return cast(Made, made[key])

    @property
    def table(self) -> Table:
        """All its points. A process lays each dataset out once."""
        return self._once(Table, lambda: pack(self.dataset, self.model))

    @property
    def thinner(self) -> Thinner:
        """Likewise made once."""
        return self._once(Thinner, lambda: Thinner.of(self.table, self.dataset, self.model))

    @property
    def costs(self) -> Costs:
        """Those of sampling it."""
        return Costs.of(self.model, self.table, self.max_variance)


@dataclass(frozen=True)
class Walk:
    """The outcome of some updates."""

    position: Array
    trace: Array  # ln L, plus the kernel's tilt, before the first update and after each
    draws: dict[str, Array]  # position, event_log_likelihood and the STATISTICS


class Walker:
    """Evaluates and moves positions. It holds scratch space, so a thread needs its own.

    A ``pilot`` is what `vamana_core.sampling.pilot` has learnt, of which any part may be left out:
    the ``guide`` of the kernel, the points of the ``thinned`` table, and the ``pace``.
    """

    def __init__(self, target: Target, pilot: Record | None = None) -> None:
        self.target, model, table, pilot = target, target.model, target.table, pilot or {}
        thinned = subset(table, *(pilot.get("thinned") or target.thinner.choose()))
        self.kernel = model.kernel((table, thinned), pilot.get("guide"))
        n_terms, n_groups = self.kernel.shape[0], len(table.log_scale)
        self.work = Workspace(
            table=table,
            sums=allocate_sums(table, n_terms),
            screen=allocate_screen(self.kernel, thinned),
            trial=np.empty(self.kernel.shape),
            anchor=np.empty(self.kernel.shape),
            totals=np.empty(n_groups),
            bins=np.empty(len(self.kernel.bin_edges) - 1),
        )
        self.costs = target.costs
        self.pace = self.costs.longest_pace()
        if "pace" in pilot:
            self.pace = self.pace.retuned(pilot["pace"])

    @property
    def stride(self) -> int:
        """Updates between draws."""
        return self.costs.stride(self.pace)

    @property
    def update_seconds(self) -> float:
        """A rough cost, which sizes the work."""
        return self.costs.update_seconds(self.pace)

    def walk(
        self,
        position: Array,
        betas: Array,
        rng: np.random.Generator,
        *,
        recorded: Array | None = None,
        limit: float | None = None,
        tuning: float = 0.0,
        pace: Pace | None = None,
    ) -> Walk:
        """Make one update at each inverse temperature in ``betas``.

        Parameters
        ----------
        recorded
            After how many of these updates to keep a draw; by default after the last.
        limit
            A variance limit in place of the target's.
        tuning
            How quickly to adapt the pace. Any but zero leaves the draws only roughly right.
        pace
            One in place of its own.
        """
        recorded = np.array([len(betas)] if recorded is None else recorded, np.int64)
        position = np.array(position, float, order="C")
        if position.shape != self.kernel.shape:
            raise ValueError(f"expected a position of shape {self.kernel.shape}: {position.shape}")
        trace = np.empty(len(betas) + 1)
        positions = np.empty((len(recorded), *position.shape))
        statistics = np.empty((len(recorded), len(STATISTICS) + self.work.table.n_events))
        run_updates(
            self.kernel,
            self.work,
            (pace or self.pace)._replace(gain=float(tuning)),
            position,
            np.array(betas, float),
            float(self.target.max_variance if limit is None else limit),
            recorded,
            trace,
            positions,
            statistics,
            rng,
        )
        if np.isnan(trace).any():
            raise FloatingPointError(f"ln L is NaN on the way to {position.tolist()}")
        draws = dict(zip(STATISTICS, statistics.T, strict=False))
        draws["event_log_likelihood"] = statistics[:, len(STATISTICS) :]
        return Walk(position, trace, {"position": positions, **draws})

    def evaluate(self, position: Array, limit: float = math.inf) -> dict[str, Array]:
        """ln L, VT, the variance and the rest at one position, before the variance limit.

        If the injections alone exceed ``limit``, ln L is −inf and the rest means nothing.
        """
        draws = self.walk(position, np.empty(0), _UNUSED_RNG, limit=limit).draws
        return {name: values[0] for name, values in draws.items()}

    def squared_shares(self, positions: Array) -> Array:
        """Each point's squared share of its group's sum, added up over these positions."""
        table, usual = self.work.table, self.work
        self.work = usual._replace(sums=allocate_sums(table, len(usual.trial), keeps_values=True))
        ends = BLOCK * table.starts[table.n_exact :]
        squares = np.zeros(ends[-1], np.float32)
        values = self.work.sums.values[ends[0] : ends[-1]]
        for position in positions:
            self.evaluate(position)
            values /= np.add.reduceat(values, ends[:-1] - ends[0]).repeat(np.diff(ends))
            squares[ends[0] :] += np.square(values, out=values)
        self.work = usual
        return squares
