"""What is sampled, and the Python face of the compiled sampler."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from vamana_core.dataset import Dataset
from vamana_core.likelihood.table import Tables, pack
from vamana_core.models.protocol import Model
from vamana_core.points import Array
from vamana_core.sampling.moves import STATISTICS, run_updates
from vamana_core.sampling.workspace import allocate_workspace

__all__ = ["SAMPLER_VERSION", "Record", "Target", "Walk", "Walker"]

SAMPLER_VERSION = 1
"""Part of a fit's identity. Raise it with any change to the draws that a seed gives."""

Record = dict[str, Any]
"""A task's state or result: JSON values and float64 arrays."""

_MAX_SCREEN_STEPS = 128
_UNUSED_RNG = np.random.default_rng(0)
_TABLES: WeakKeyDictionary[Dataset, dict[Hashable, Tables]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Target:
    """A posterior. Its likelihood is zero where Var(ln L) exceeds ``max_variance``."""

    dataset: Dataset
    model: Model
    max_variance: float = 1.0


@dataclass(frozen=True)
class Walk:
    """The outcome of some updates."""

    position: Array
    trace: Array  # ln L, plus the kernel's tilt, before the first update and after each
    draws: dict[str, Array]  # position, event_log_likelihood and the STATISTICS


class Walker:
    """Evaluates and moves positions. It holds scratch space, so a thread needs its own.

    A ``pilot``, the positions that a survey keeps under that name, guides the kernel.
    """

    def __init__(self, target: Target, pilot: Array | None = None) -> None:
        self.target, model = target, target.model
        known = _TABLES.setdefault(target.dataset, {})
        if (key := model.table_key) not in known:
            known[key] = pack(target.dataset, model)
        self.kernel = model.kernel(known[key], pilot)
        table, thinned = known[key].full, known[key].thinned
        n_terms, n_groups = self.kernel.shape[0], len(table.log_scale)

        (per_term, per_point), measured = model.cost, n_groups - table.n_exact
        full = per_term + 40 * measured + n_groups * (2 + n_terms) / 2
        full += per_point * len(table.log2_weight)
        cheap = per_term + 4 * measured + n_groups
        cheap += per_point * len(thinned.log2_weight) / (3 if model.has_components else 1)
        screen_steps = min(_MAX_SCREEN_STEPS, int(1.2 * full / cheap)) if full > 2 * cheap else 0
        shared = self.kernel.has_shared * full / 2
        self.update_seconds = 1e-9 * (full + shared + screen_steps * cheap * 2 / 3)
        self.stride = n_terms * max(2, math.ceil(table.n_events**0.5 / 3) * model.has_components)
        """Updates between draws. A mixture's memory grows with the events."""

        self.work = allocate_workspace(self.kernel, known[key], screen_steps)

    def walk(
        self,
        position: Array,
        betas: Array,
        rng: np.random.Generator,
        *,
        done: int = 0,
        recorded: Array | None = None,
        limit: float | None = None,
    ) -> Walk:
        """Make one update at each inverse temperature in ``betas``.

        Parameters
        ----------
        done
            The updates made before these, which decides the first term to move.
        recorded
            After how many of these updates to keep a draw; by default after the last.
        limit
            A variance limit in place of the target's.
        """
        recorded = np.array([len(betas)] if recorded is None else recorded, np.int64)
        position = np.array(position, float, order="C")
        if position.shape != self.kernel.shape:
            raise ValueError(f"expected a position of shape {self.kernel.shape}: {position.shape}")
        trace = np.empty(len(betas) + 1)
        positions = np.empty((len(recorded), *position.shape))
        statistics = np.full((len(recorded), len(STATISTICS) + self.work.table.n_events), np.nan)
        run_updates(
            self.kernel,
            self.work,
            position,
            int(done),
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

        If the variance is plainly above ``limit``, ln L is −inf and the rest is not worked out.
        """
        draws = self.walk(position, np.empty(0), _UNUSED_RNG, limit=limit).draws
        return {name: values[0] for name, values in draws.items()}
