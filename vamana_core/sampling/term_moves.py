"""Proposals for one term together with its weight.

The weight moves as its odds w/(1 − w), while the other weights keep their proportions. The more
events a term accounts for, the less it can move, so the size of its step is drawn about
1/√(1 + β·events); that draw is part of the acceptance ratio.
"""

import math
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import inlined, lean
from vamana_core.likelihood.term_sums import sum_roughly, sum_term
from vamana_core.likelihood.total import log_likelihood_of
from vamana_core.models.protocol import WEIGHT, Kernel
from vamana_core.points import Array
from vamana_core.sampling.workspace import Workspace, copy

__all__ = ["propose_term", "screen_term"]

_STEP_SPREAD = 0.7  # of ln step
_NUDGE = 2.0


class _Weight(NamedTuple):
    """A term's weight, and what follows from it and from the term's VT."""

    odds: float
    volume: float
    log_prior: float  # per unit ln odds
    log_step: float


@inlined
def _volume(sums: Array, n_events: int) -> float:
    return sums[n_events] if len(sums) > n_events else 1.0


@inlined
def _weigh(work: Workspace, odds: float, volume: float, beta: float) -> _Weight:
    n_terms, n_events = len(work.slots), work.table.n_events
    if n_terms == 1:
        return _Weight(1.0, 1.0, 0.0, -math.log1p(beta * n_events) / 2)
    events = n_events * odds * volume / (odds * volume + _volume(work.others, n_events))
    log_prior = math.log(odds) - n_terms * math.log1p(odds)
    return _Weight(odds, volume, log_prior, -math.log1p(beta * events) / 2)


@inlined
def _follow_detections(
    work: Workspace,
    old: _Weight,
    sums: Array,
    log_step: float,
    beta: float,
    rng: np.random.Generator,
) -> tuple[_Weight, float]:
    """Keep a moved term's share of the detections, which the data fix, or nudge it."""
    volume = _volume(sums, work.table.n_events)
    shift = -beta * math.log(volume / old.volume)
    if rng.random() < 0.5:
        shift += min(_NUDGE * math.exp(log_step), 1.5) * rng.standard_normal()
    new = _weigh(work, old.odds * math.exp(shift), volume, beta)
    steps = (log_step - old.log_step) ** 2 - (log_step - new.log_step) ** 2
    return new, new.log_prior - old.log_prior + steps / (2 * _STEP_SPREAD**2)


@inlined
def _set_others(work: Workspace, k: int, first_group: int) -> float:
    """Mix the other terms' sums, with weights that add up to one; return the term's odds."""
    trial, others, rest = work.trial, work.others[first_group:], 0.0
    for j in range(len(trial)):
        rest += trial[j, WEIGHT] if j != k else 0.0
    for group in range(len(others)):
        others[group] = 0.0
    for j in range(len(trial)):
        if j != k:
            weight, row = trial[j, WEIGHT] / rest, work.sums.rough[work.slots[j], first_group:]
            for group in range(len(others)):
                others[group] += weight * row[group]
    return trial[k, WEIGHT] / rest if len(trial) > 1 else 1.0


@inlined
def _set_weights(trial: Array, k: int, odds: float) -> None:
    if len(trial) > 1:
        trial[k, WEIGHT] = rest = 0.0
        for j in range(len(trial)):
            rest += trial[j, WEIGHT]
        for j in range(len(trial)):
            trial[j, WEIGHT] /= rest * (1 + odds)
        trial[k, WEIGHT] = odds / (1 + odds)


@lean
def propose_term(
    kernel: Kernel, work: Workspace, k: int, beta: float, rng: np.random.Generator
) -> float:
    """Move term k of ``work.trial`` once and sum it; return ln of the ratio but for L^β."""
    n_events, sums, slot = work.table.n_events, work.sums, work.slots[k]
    old = _weigh(work, _set_others(work, k, n_events), _volume(sums.rough[slot], n_events), beta)
    log_step = old.log_step + _STEP_SPREAD * rng.standard_normal()
    log_ratio = kernel.propose(work.trial[k], math.exp(log_step), beta, rng)
    if log_ratio == -math.inf:
        return log_ratio
    sum_term(kernel.term(work.trial[k], work.table), work.table, sums, slot ^ 1)
    new, part = _follow_detections(work, old, sums.rough[slot ^ 1], log_step, beta, rng)
    _set_weights(work.trial, k, new.odds)
    return log_ratio + part


@lean
def screen_term(
    kernel: Kernel, work: Workspace, k: int, beta: float, rng: np.random.Generator
) -> float:
    """Walk term k of ``work.trial`` under L*; return β·ln[L*(start)/L*(end)], or −inf if still."""
    row, candidate, thinned = work.trial[k], work.candidate[k], work.thinned
    own, others, totals = work.screen_sums[k], work.others, work.totals
    now = _Weight(_set_others(work, k, 0), 1.0, 0.0, 0.0)
    n_steps = 1 + int(work.screen_steps * math.sqrt(rng.random()))  # short ones suit a limit
    start = current = 0.0
    moved = False
    # Round zero proposes nothing: it measures the starting point.
    for round_ in range(n_steps + 1):
        copy(row, candidate)
        log_step = log_ratio = 0.0
        if round_ > 0:
            log_step = now.log_step + _STEP_SPREAD * rng.standard_normal()
            log_ratio = kernel.propose(candidate, math.exp(log_step), beta, rng)
            if log_ratio == -math.inf:
                continue
        sum_roughly(kernel.term(candidate, thinned), thinned, own)
        if round_ > 0:
            new, part = _follow_detections(work, now, own, log_step, beta, rng)
        else:
            new, part = _weigh(work, now.odds, _volume(own, thinned.n_events), beta), 0.0
        rest = 1 / (1 + new.odds) if len(work.slots) > 1 else 1.0
        for group in range(len(totals)):
            totals[group] = rest * (others[group] + new.odds * own[group])
        proposed = log_likelihood_of(totals, thinned)
        if round_ == 0:
            start, current, now = proposed, proposed, new
        elif -rng.standard_exponential() < log_ratio + part + beta * (proposed - current):
            copy(candidate, row)
            current, now, moved = proposed, new, True
    if not moved:
        return -math.inf
    _set_weights(work.trial, k, now.odds)
    return beta * (start - current)
