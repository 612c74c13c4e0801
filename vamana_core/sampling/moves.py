"""The block sampler: Metropolis-Hastings on prior × L^β, one block at a time.

A block is one term with its weight, all the weights, or the shared parameters. Most updates are
screened (surrogate transitions; Liu 2001, *Monte Carlo Strategies in Scientific Computing*): the
block takes several reversible steps under a cheap likelihood L*, in which its terms are summed
over the thinned table, and the end point is accepted with the ratio of (L/L*)^β. The chain's
target is exact whatever L* is.
"""

import math
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import entry_point, lean
from vamana_core.likelihood.table import Table
from vamana_core.likelihood.term_sums import TermSums, sum_term
from vamana_core.likelihood.total import log_likelihood, log_likelihood_of, mix
from vamana_core.likelihood.variance import variance_parts, variance_within
from vamana_core.models.protocol import Kernel
from vamana_core.points import Array
from vamana_core.sampling.constraint import smoothness
from vamana_core.sampling.proposals import dirichlet_step, rescale_weight

__all__ = ["STATISTICS", "Workspace", "run_updates"]

STATISTICS = (
    "log_likelihood_total",
    "sensitive_volume",
    "likelihood_variance",
    "injection_variance",
    "r_eff",
)
"""The first columns of a draw's statistics. Each event's ln(L_i/VT) follows."""

_UNSCREENED_SHARE = 0.05  # plain updates reach the places where L* is poor


class Workspace(NamedTuple):
    """The data, settings and scratch arrays of one chain. Term k owns slots 2k and 2k + 1."""

    table: Table
    sums: TermSums
    thinned: Table
    thinned_sums: TermSums
    screen_steps: int  # the most steps under L* in one update; below 2 there is no screening
    min_step: float
    trial: Array  # a position
    candidate: Array  # a position
    slots: Array
    trial_slots: Array
    screen_sums: Array  # (slot, group): the terms' sums under L*
    screen_slots: Array
    totals: Array  # over groups
    spare: Array  # over groups
    spare_weights: Array
    run: Array
    bins: Array
    binned: Array


@lean
def _copy(source: Array, target: Array) -> None:
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@lean
def _terms_of(block: int, n_terms: int) -> range:
    """The terms whose densities change. Blocks N and N + 1 are the weights and what is shared."""
    if block < n_terms:
        return range(block, block + 1)
    return range(0, 0 if block == n_terms else n_terms)


@lean
def _propose(
    kernel: Kernel,
    position: Array,
    block: int,
    step: float,
    beta: float,
    spare: Array,
    rng: np.random.Generator,
) -> float:
    n_terms = len(position)
    if block < n_terms:
        return kernel.propose(position[block], step, beta, rng)
    if block > n_terms:
        return kernel.propose_shared(position, step, rng)
    if rng.random() < 0.5:
        return dirichlet_step(position, spare, step, rng)
    return rescale_weight(position, int(n_terms * rng.random()), 2 * step * rng.standard_normal())


@lean
def _volume_ratio(sums: Array, slot: int, n_events: int) -> float:
    """A term's VT over that of the term that it would replace, which has the twin slot."""
    return sums[slot, n_events] / sums[slot ^ 1, n_events] if sums.shape[1] > n_events else 1.0


@lean
def _follow_detections(
    position: Array, k: int, volume_ratio: float, beta: float, step: float, rng: np.random.Generator
) -> float:
    """Keep a moved term's share of the detections, which the data fix, or nudge it."""
    nudge = 1.5 * step * rng.standard_normal() if rng.random() < 0.5 else 0.0
    return rescale_weight(position, k, nudge - beta * math.log(volume_ratio))


@lean
def _screen(
    kernel: Kernel, work: Workspace, block: int, beta: float, rng: np.random.Generator
) -> float:
    """Move ``work.trial`` under L*; return β·ln[L*(start)/L*(end)], or −inf if it stayed."""
    trial, candidate, sums, slots = work.trial, work.candidate, work.screen_sums, work.screen_slots
    thinned, thinned_sums, totals = work.thinned, work.thinned_sums, work.totals
    n_terms = len(trial)
    terms = _terms_of(block, n_terms)
    for k in range(n_terms):
        _copy(work.sums.rough[work.slots[k]], sums[slots[k]])
    most = 2 * n_terms if block == n_terms else work.screen_steps
    n_steps = 1 + int(most * math.sqrt(rng.random()))  # short walks suit a chain near a limit
    start = current = 0.0
    moved = False
    # Round zero proposes nothing: it measures the starting point.
    for round_ in range(n_steps + 1):
        _copy(trial, candidate)
        step, log_ratio = work.min_step ** rng.random(), 0.0
        if round_ > 0:
            log_ratio = _propose(kernel, candidate, block, step, beta, work.spare_weights, rng)
            if log_ratio == -math.inf:
                continue
        for k in terms:
            slots[k] ^= 1
            term = kernel.term(candidate[k], thinned)
            sum_term(term, thinned, thinned_sums, k)
            _copy(thinned_sums.rough[k], sums[slots[k]])
        if round_ > 0 and block < n_terms > 1:
            volume_ratio = _volume_ratio(sums, slots[block], thinned.n_events)
            log_ratio += _follow_detections(candidate, block, volume_ratio, beta, step, rng)
        mix(candidate, slots, sums, totals)
        proposed = log_likelihood_of(totals, thinned)
        if round_ == 0:
            start = current = proposed
        elif -rng.standard_exponential() < log_ratio + beta * (proposed - current):
            _copy(candidate, trial)
            current, moved = proposed, True
        else:
            for k in terms:
                slots[k] ^= 1
    return beta * (start - current) if moved else -math.inf


@lean
def _update(
    kernel: Kernel,
    work: Workspace,
    position: Array,
    current: float,
    block: int,
    beta: float,
    limit: float,
    rng: np.random.Generator,
) -> float:
    """Update one block of ``position``, whose ln L is ``current``; return the new ln L."""
    table, sums, trial, slots = work.table, work.sums, work.trial, work.trial_slots
    n_terms = len(position)
    _copy(position, trial)
    _copy(work.slots, slots)
    step = work.min_step ** rng.random()
    screened = block == n_terms or (
        work.screen_steps > 1 and beta > 0 and rng.random() > _UNSCREENED_SHARE
    )
    if screened:
        log_ratio = _screen(kernel, work, block, beta, rng)
    else:
        log_ratio = _propose(kernel, trial, block, step, beta, work.spare_weights, rng)
    if log_ratio == -math.inf:
        return current
    for k in _terms_of(block, n_terms):
        slots[k] ^= 1
        work.binned[slots[k]] = False
        sum_term(kernel.term(trial[k], table), table, sums, slots[k])
    if not screened and block < n_terms > 1:
        volume_ratio = _volume_ratio(sums.rough, slots[block], table.n_events)
        log_ratio += _follow_detections(trial, block, volume_ratio, beta, step, rng)

    # At β = 0 this is ±inf, and still only a likelihood above zero is accepted.
    needed = current - (rng.standard_exponential() + log_ratio) / beta
    proposed = log_likelihood(kernel, table, sums, trial, slots, work.totals, work.spare, needed)
    if not (
        proposed > needed
        and variance_within(table, sums, trial, slots, work.totals, work.run, limit)
        and (
            kernel.threshold == 0
            or smoothness(kernel, trial, slots, work.bins, work.binned) > kernel.threshold
        )
    ):
        return current
    _copy(trial, position)
    _copy(slots, work.slots)
    return proposed


@lean
def _measure(kernel: Kernel, work: Workspace, position: Array, statistics: Array) -> None:
    table, sums, slots, totals = work.table, work.sums, work.slots, work.totals
    value = log_likelihood(kernel, table, sums, position, slots, totals, work.spare, -math.inf)
    events = injections = math.inf
    if value > -math.inf:
        events, injections = variance_parts(table, sums, position, slots, totals, work.run)
    log_volume = np.log(totals[-1]) + table.log_scale[-1] if len(totals) > table.n_events else 0.0
    statistics[0], statistics[1] = value, math.exp(log_volume)
    statistics[2], statistics[3] = events + injections, injections
    statistics[4] = smoothness(kernel, position, slots, work.bins, work.binned)
    for event in range(table.n_events):
        log_event = np.log(totals[event]) + table.log_scale[event]
        statistics[len(STATISTICS) + event] = log_event - log_volume


@lean
def _start(kernel: Kernel, work: Workspace, position: Array) -> float:
    """Sum every term; return ln L."""
    for k in range(len(position)):
        work.slots[k] = work.screen_slots[k] = 2 * k
        work.binned[2 * k] = False
        sum_term(kernel.term(position[k], work.table), work.table, work.sums, 2 * k)
    return log_likelihood(
        kernel, work.table, work.sums, position, work.slots, work.totals, work.spare, -math.inf
    )


@entry_point
def run_updates(
    kernel: Kernel,
    work: Workspace,
    position: Array,
    done: int,
    betas: Array,
    limit: float,
    recorded: Array,
    trace: Array,
    positions: Array,
    statistics: Array,
    rng: np.random.Generator,
) -> None:
    """Make one update of ``position`` for each β, continuing a chain that has made ``done``.

    An update moves the next term; after the last term it also moves the weights and the shared
    parameters. ``trace[t]`` receives ln L, plus the kernel's tilt, after t updates. ``positions``
    and ``statistics`` receive a row for each t in the ascending array ``recorded``.
    """
    n_terms, current = len(position), _start(kernel, work, position)
    row = 0
    for t in range(len(betas) + 1):
        if t > 0:
            first = (done + t - 1) % n_terms
            last = first if first < n_terms - 1 else n_terms + kernel.has_shared
            for block in range(first, last + 1):
                if block != n_terms or n_terms > 1:  # a lone weight is 1
                    beta = betas[t - 1]
                    current = _update(kernel, work, position, current, block, beta, limit, rng)
        trace[t] = current + kernel.log_tilt(position)
        if row < len(recorded) and recorded[row] == t:
            _copy(position, positions[row])
            _measure(kernel, work, position, statistics[row])
            row += 1
