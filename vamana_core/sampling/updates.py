"""The sampler of prior × L^β: walks under a cheap likelihood L*, each judged by the true one.

These are surrogate transitions (Liu 2001, *Monte Carlo Strategies in Scientific Computing*). An
*update* takes many reversible steps under L*, and accepts their end with the ratio of (L/L*)^β, so
the chain's target is exact whatever L* is. Steps ignore the variance limit and the r_eff threshold.
Where those matter, a walk is cut into *legs*, and a leg that seems to break either is taken back.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from vamana_core.compiled import entry_point, inlined, lean
from vamana_core.likelihood.sums import Likelihood, Sums, evaluate
from vamana_core.likelihood.table import Table
from vamana_core.models.protocol import Kernel
from vamana_core.points import Array
from vamana_core.sampling.constraint import is_smooth, smoothness
from vamana_core.sampling.pace import (
    EVENTS,
    EVENTS_STD,
    FEWEST_LEGS,
    LEG,
    SOFTNESS,
    WALK,
    Pace,
    adapt,
    adapt_variance,
)
from vamana_core.sampling.steps import Screen, copy, take_steps

__all__ = ["STATISTICS", "Workspace", "run_updates"]

STATISTICS = (
    "log_likelihood_total",
    "sensitive_volume",
    "likelihood_variance",
    "injection_variance",
    "r_eff",
)
"""The first columns of a draw's statistics. Each event's ln(L_i/VT) follows."""

_PLAIN, _WHOLE, _IN_LEGS = range(3)  # the kinds of update
# Plain updates reach, and leave, the places where L* is poor. A lone term may have a sharp edge.
_PLAIN_SHARE, _PLAIN_SHARE_ALONE = 0.02, 0.3
_BARRED = 4.0  # ln of the odds against a move
_STEADY = 0.05  # of the variance limit
_FRESH = cast(bool, np.False_)  # as a literal, it would have the steps compiled twice


class Workspace(NamedTuple):
    """The data and scratch arrays of one chain."""

    table: Table
    sums: Sums
    screen: Screen
    trial: Array  # a position
    anchor: Array  # a position: where the present leg began
    totals: Array  # each group's sum at the chain's position
    bins: Array


@inlined
def _thinned_variance(kernel: Kernel, work: Workspace, pace: Pace, limit: float) -> float:
    """The trial's. The events' part is not worth summing where it hardly varies."""
    is_steady = pace.variance[EVENTS_STD] < _STEADY * limit
    found = evaluate(
        kernel, work.screen.table, work.sums, work.trial, 0.0 if is_steady else math.inf
    )
    return found.injection_variance + (pace.variance[EVENTS] if is_steady else found.event_variance)


@lean
def _penalty(kernel: Kernel, work: Workspace, pace: Pace, limit: float) -> float:
    """What stands for the constraints under L*, as a loss in ln density at the trial."""
    if not is_smooth(kernel, work.trial, work.bins):
        return math.inf
    if limit == math.inf:
        return 0.0
    ratio = min(_thinned_variance(kernel, work, pace, limit) / limit, 1e6)
    excess = max(0.0, (ratio - 1) / pace.variance[SOFTNESS] + 1)
    return math.sqrt(9 + 3 * excess**2) - 3  # a parabola that straightens, so that none is trapped


@lean
def _some(mean: float, rng: np.random.Generator) -> int:
    """A random count. The short ones leave places where L* is poor."""
    return max(1, int(1.5 * mean * math.sqrt(rng.random()) + 0.5))


@lean
def _walk(
    kernel: Kernel, work: Workspace, pace: Pace, beta: float, limit: float, rng: np.random.Generator
) -> tuple[float, int]:
    """Move the trial; return ln of all of its acceptance ratio but L^β, and its kind."""
    trial, steps = work.trial, pace.steps
    plain_share = _PLAIN_SHARE if len(trial) > 1 else _PLAIN_SHARE_ALONE
    is_plain = steps[WALK] < 1 or rng.random() < plain_share
    if is_plain or steps[WALK] < FEWEST_LEGS * steps[LEG]:
        count, kind = (0, _PLAIN) if is_plain else (_some(steps[WALK], rng), _WHOLE)
        return take_steps(kernel, work.screen, trial, count, beta, _FRESH, rng), kind
    n_legs, log_ratio = _some(steps[WALK] / steps[LEG], rng), 0.0
    moved = is_kept = _FRESH
    first = penalty = _penalty(kernel, work, pace, limit)
    for _ in range(n_legs):
        copy(trial, work.anchor)
        part = take_steps(kernel, work.screen, trial, _some(steps[LEG], rng), beta, is_kept, rng)
        proposed = _penalty(kernel, work, pace, limit)
        is_kept = -rng.standard_exponential() < penalty - proposed
        adapt(pace, LEG, is_kept, 1 / n_legs)
        is_kept &= part > -math.inf
        if is_kept:
            log_ratio, penalty, moved = log_ratio + part, proposed, True
        else:
            copy(work.anchor, trial)
    return log_ratio + penalty - first if moved else -math.inf, _IN_LEGS


@lean
def _update(
    kernel: Kernel,
    work: Workspace,
    pace: Pace,
    position: Array,
    current: Likelihood,
    beta: float,
    limit: float,
    rng: np.random.Generator,
) -> Likelihood:
    """Update ``position``, whose likelihood is ``current``; return the new one."""
    copy(position, work.trial)
    log_ratio, kind = _walk(kernel, work, pace, beta, limit, rng)
    if not log_ratio > -math.inf:
        return current
    is_allowed, found, variance = is_smooth(kernel, work.trial, work.bins), current, 0.0
    if is_allowed:
        found = evaluate(kernel, work.table, work.sums, work.trial, limit)
        variance = found.event_variance + found.injection_variance
        is_allowed = found.value != -math.inf and not variance > limit
    rise = beta * (found.value - current.value)
    # Far from the posterior L* is much too low, and the ratio would keep a tuning run out.
    is_barred = pace.gain > 0 and rise > 0 and log_ratio + rise < -_BARRED
    # A NaN is accepted, so that it is reported.
    is_accepted = is_allowed and (is_barred or not log_ratio + rise < -rng.standard_exponential())
    if kind == _WHOLE:
        adapt(pace, LEG, is_allowed, 1.0)
    if kind != _PLAIN:
        adapt(pace, WALK, is_accepted, 1.0)
    if not is_accepted:
        return current
    copy(work.trial, position)
    copy(work.sums.totals, work.totals)
    if pace.gain > 0 and kind == _IN_LEGS:
        error = (_thinned_variance(kernel, work, pace, limit) - variance) / limit
        adapt_variance(pace, error, found.event_variance)
    return found


@lean
def _describe(
    kernel: Kernel, work: Workspace, position: Array, found: Likelihood, statistics: Array
) -> None:
    table, totals = work.table, work.totals
    log_volume = np.log(totals[-1]) + table.log_scale[-1] if len(totals) > table.n_events else 0.0
    statistics[0], statistics[1] = found.value, math.exp(log_volume)
    statistics[2] = found.event_variance + found.injection_variance
    statistics[3], statistics[4] = found.injection_variance, smoothness(kernel, position, work.bins)
    for event in range(table.n_events):
        log_event = np.log(totals[event]) + table.log_scale[event]
        statistics[len(STATISTICS) + event] = log_event - log_volume


@entry_point
def run_updates(
    kernel: Kernel,
    work: Workspace,
    pace: Pace,
    position: Array,
    betas: Array,
    limit: float,
    recorded: Array,
    trace: Array,
    positions: Array,
    statistics: Array,
    rng: np.random.Generator,
) -> None:
    """Make one update of ``position`` for each β.

    ``trace[t]`` receives ln L, plus the kernel's tilt, after t updates. ``positions`` and
    ``statistics`` receive a row for each t in ``recorded``, ascending. With no update, a position
    whose injections exceed the limit gets ln L = −inf and no more work.
    """
    current = evaluate(kernel, work.table, work.sums, position, math.inf if len(betas) else limit)
    copy(work.sums.totals, work.totals)
    row = 0
    for t in range(len(betas) + 1):
        if t > 0:
            current = _update(kernel, work, pace, position, current, betas[t - 1], limit, rng)
        trace[t] = current.value + kernel.log_tilt(position)
        if row < len(recorded) and recorded[row] == t:
            copy(position, positions[row])
            _describe(kernel, work, position, current, statistics[row])
            row += 1
