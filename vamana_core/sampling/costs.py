"""What the sampler's work costs, roughly. It is sized by these figures, and never by a clock."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from vamana_core.likelihood.table import Table
from vamana_core.likelihood.thinning import thinned_size
from vamana_core.models.protocol import Model
from vamana_core.sampling.pace import FEWEST_LEGS, WALK, Pace

__all__ = ["Costs"]

_MOST_STEPS_ALONE = 128
_FIRST_VARIANCE = (0.05, 0.0, 0.3)
_BIN = 2000  # nanoseconds for a term's bins of r_eff


@dataclass(frozen=True)
class Costs:
    """In nanoseconds."""

    step: float
    leg: float  # to judge its end
    walk: float  # likewise
    steps_per_draw: float  # zero for a model of one term, whose guide forgets quickly

    @classmethod
    def of(cls, model: Model, table: Table, max_variance: float) -> Self:
        """For a model on this table."""
        (per_term, per_point), n_terms = model.cost, model.n_components
        n_groups = len(table.log_scale)
        measured, thinned = n_groups - table.n_exact, thinned_size(table, model)

        def evaluation(points: int) -> float:
            return n_terms * (per_term + 20 * measured + per_point * points)

        visited = thinned * (0.4 if model.has_components else 1)
        step = per_term + 3 * measured + n_groups * (1 + n_terms / 8) + per_point * visited
        bins = _BIN * n_terms
        leg = step + evaluation(thinned) * (max_variance < math.inf) + bins * (model.r_eff > 0)
        per_draw = 6 * n_terms * max(table.n_events, 9) ** 0.5 * model.has_components
        walk = evaluation(len(table.log2_weight)) + n_terms * step + bins
        return cls(step, leg, walk, per_draw)

    def longest_pace(self) -> Pace:
        """The one from which tuning starts."""
        checks = np.array([self.leg, self.walk]) / self.step
        if self.steps_per_draw:
            most = max(1.5 * checks[WALK], 1.3 * self.steps_per_draw)
        else:
            most = min(_MOST_STEPS_ALONE, checks[WALK]) * (checks[WALK] > 3)
        return Pace(np.full(2, most, float), checks, np.array(_FIRST_VARIANCE), float(most), 0.0)

    def stride(self, pace: Pace) -> int:
        """Updates between draws."""
        return (
            max(1, int(self.steps_per_draw / max(pace.steps[WALK], 1)))
            if self.steps_per_draw
            else 2
        )

    def update_seconds(self, pace: Pace) -> float:
        """The mean cost of an update at this pace."""
        leg, walk = pace.steps
        checks = walk / leg + 1 if 0 < FEWEST_LEGS * leg <= walk else 0
        return float(1e-9 * (self.walk + self.step * walk + self.leg * checks))
