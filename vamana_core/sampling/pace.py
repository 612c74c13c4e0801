"""How many steps a leg and a walk take. Pilot runs tune these, and chains keep them fixed."""

import math
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import lean
from vamana_core.points import Array

__all__ = [
    "EVENTS",
    "EVENTS_STD",
    "FEWEST_LEGS",
    "LEG",
    "SOFTNESS",
    "WALK",
    "Pace",
    "adapt",
    "adapt_variance",
]

LEG, WALK = range(2)
FEWEST_LEGS = 2
"""A walk with room for fewer is not cut into legs."""

SOFTNESS, EVENTS, EVENTS_STD = range(3)
"""The variance's relative error under L*; and the mean and scatter of the events' part."""


class Pace(NamedTuple):
    """How walks are made."""

    steps: Array  # their mean number in a leg and in a walk, where none makes updates plain
    checks: Array  # what it costs to judge the end of each, in steps
    variance: Array  # what is known of Var(ln L), in the order below
    most: float
    gain: float  # zero unless tuning

    def tuned(self) -> Array:
        """The numbers that tuning changes."""
        return np.r_[self.steps, self.variance]

    def retuned(self, tuned: Array) -> "Pace":
        """A copy with the numbers that `tuned` gave."""
        steps, variance = np.split(np.array(tuned, float), [len(self.steps)])
        return self._replace(steps=steps, variance=variance)


@lean
def adapt_variance(pace: Pace, error: float, events: float) -> None:
    """Follow these two, which give the `SOFTNESS` and the rest, in moving averages."""
    known, rate = pace.variance, pace.gain / 4
    mean_square = (1 - rate) * known[SOFTNESS] ** 2 + rate * 2 * min(error**2, 0.04)
    known[SOFTNESS] = max(math.sqrt(mean_square), 0.01)
    offset = events - known[EVENTS]
    known[EVENTS] += rate * offset
    known[EVENTS_STD] = math.sqrt((1 - rate) * known[EVENTS_STD] ** 2 + rate * offset**2)


@lean
def adapt(pace: Pace, which: int, is_accepted: bool, weight: float) -> None:
    """Nudge a length towards the one that makes the most progress for its cost.

    Progress is steps × acceptance, and rejections grow as √steps. So at the best length the odds
    of a rejection are twice the share of the cost that goes on judging.
    """
    if pace.gain == 0:
        return
    odds = 2 * pace.checks[which] / (pace.checks[which] + pace.steps[which])
    factor = math.exp(weight * pace.gain * (is_accepted - 1 / (1 + odds)))
    pace.steps[which] = min(max(factor * pace.steps[which], 1.0), pace.most)
