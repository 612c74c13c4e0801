"""The block sampler: Metropolis-Hastings on prior × L^β, one block at a time.

A block is one term with its weight, all the weights, or the shared parameters. Most updates are
screened (surrogate transitions; Liu 2001, *Monte Carlo Strategies in Scientific Computing*): the
block takes many reversible steps under a cheap likelihood L*, in which its terms are summed
roughly over the thinned table, and the end point is accepted with the ratio of (L/L*)^β. The
chain's target is exact whatever L* is.
"""

import math

import numpy as np

from vamana_core.compiled import entry_point, lean
from vamana_core.likelihood.term_sums import sum_roughly, sum_term
from vamana_core.likelihood.total import log_likelihood, log_likelihood_of, mix
from vamana_core.likelihood.variance import (
    Mixed,
    injections_exceed,
    variance_parts,
    variance_within,
)
from vamana_core.models.protocol import Kernel
from vamana_core.points import Array
from vamana_core.sampling.constraint import smoothness
from vamana_core.sampling.proposals import dirichlet_step, rescale_weight
from vamana_core.sampling.term_moves import propose_term, screen_term
from vamana_core.sampling.workspace import Workspace, copy

__all__ = ["STATISTICS", "run_updates"]

STATISTICS = (
    "log_likelihood_total",
    "sensitive_volume",
    "likelihood_variance",
    "injection_variance",
    "r_eff",
)
"""The first columns of a draw's statistics. Each event's ln(L_i/VT) follows."""

# Plain updates reach, and leave, the places where L* is poor. A lone term may have a sharp edge.
_UNSCREENED_SHARE, _UNSCREENED_SHARE_ALONE = 0.05, 0.3
_SHARED_STEPS = 4


@lean
def _screen_all(
    kernel: Kernel, work: Workspace, is_shared: bool, beta: float, rng: np.random.Generator
) -> float:
    """As `screen_term`, for the weights or else for the shared parameters."""
    trial, candidate, thinned, n_terms = work.trial, work.candidate, work.thinned, len(work.trial)
    sums, slots = (
        (work.screen_sums, work.screen_slots) if is_shared else (work.sums.rough, work.slots)
    )
    start = current = 0.0
    moved = False
    for round_ in range(1 + (_SHARED_STEPS if is_shared else 2 * n_terms)):
        copy(trial, candidate)
        step = work.min_step ** rng.random()
        if round_ == 0:
            log_ratio = 0.0
        elif is_shared:
            log_ratio = kernel.propose_shared(candidate, step, rng)
        elif rng.random() < 0.3:
            log_ratio = dirichlet_step(candidate, work.spare_weights, step, rng)
        else:
            k = int(n_terms * rng.random())
            log_ratio = rescale_weight(candidate, k, 2 * step * rng.standard_normal())
        if log_ratio == -math.inf:
            continue
        for k in range(n_terms if is_shared else 0):
            sum_roughly(kernel.term(candidate[k], thinned), thinned, sums[k])
        mix(candidate, slots, sums, work.totals)
        proposed = log_likelihood_of(work.totals, thinned)
        if round_ == 0:
            start = current = proposed
        elif -rng.standard_exponential() < log_ratio + beta * (proposed - current):
            copy(candidate, trial)
            current, moved = proposed, True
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
    """Update one block of ``position``, whose ln L is ``current``; return the new ln L.

    Blocks N and N + 1 are the weights and the shared parameters.
    """
    table, sums, trial, slots = work.table, work.sums, work.trial, work.trial_slots
    n_terms = len(position)
    copy(position, trial)
    copy(work.slots, slots)
    unscreened = _UNSCREENED_SHARE if n_terms > 1 else _UNSCREENED_SHARE_ALONE
    screened = work.screen_steps > 1 and beta > 0 and rng.random() > unscreened
    if block < n_terms and screened:
        log_ratio = screen_term(kernel, work, block, beta, rng)
    elif block < n_terms:
        log_ratio = propose_term(kernel, work, block, beta, rng)
    elif block == n_terms or screened:
        log_ratio = _screen_all(kernel, work, block > n_terms, beta, rng)
    else:
        log_ratio = kernel.propose_shared(trial, work.min_step ** rng.random(), rng)
    if log_ratio == -math.inf:
        return current
    for k in range(n_terms):
        if k == block or block > n_terms:
            slots[k] ^= 1
            work.binned[slots[k]] = False
            if screened or block > n_terms:
                sum_term(kernel.term(trial[k], table), table, sums, slots[k])

    # At β = 0 this is ±inf, and still only a likelihood above zero is accepted.
    needed = current - (rng.standard_exponential() + log_ratio) / beta
    proposed = log_likelihood(kernel, table, sums, trial, slots, work.totals, work.spare, needed)
    if not (
        proposed > needed
        and variance_within(kernel, table, sums, Mixed(trial, slots, work.totals), work.run, limit)
        and (
            kernel.threshold == 0
            or smoothness(kernel, trial, slots, work.bins, work.binned) > kernel.threshold
        )
    ):
        return current
    copy(trial, position)
    copy(slots, work.slots)
    return proposed


@lean
def _measure(kernel: Kernel, work: Workspace, position: Array, statistics: Array) -> None:
    table, sums, slots, totals = work.table, work.sums, work.slots, work.totals
    value = log_likelihood(kernel, table, sums, position, slots, totals, work.spare, -math.inf)
    events = injections = math.inf
    if value > -math.inf:
        events, injections = variance_parts(
            kernel, table, sums, Mixed(position, slots, totals), work.run
        )
    log_volume = np.log(totals[-1]) + table.log_scale[-1] if len(totals) > table.n_events else 0.0
    statistics[0], statistics[1] = value, math.exp(log_volume)
    statistics[2], statistics[3] = events + injections, injections
    statistics[4] = smoothness(kernel, position, slots, work.bins, work.binned)
    for event in range(table.n_events):
        log_event = np.log(totals[event]) + table.log_scale[event]
        statistics[len(STATISTICS) + event] = log_event - log_volume


@lean
def _start(kernel: Kernel, work: Workspace, position: Array, limit: float) -> float:
    """Sum every term and return ln L; or −inf at once, if the injections exceed the limit."""
    for k in range(len(position)):
        work.slots[k] = 2 * k
        work.binned[2 * k] = False
    mixed = Mixed(position, work.slots, work.totals)
    if limit < math.inf and injections_exceed(
        kernel, work.table, work.sums, mixed, work.run, limit
    ):
        return -math.inf
    for k in range(len(position)):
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

    An update moves the next term. After the last term it also moves the weights and, every other
    time, the shared parameters. ``trace[t]`` receives ln L, plus the kernel's tilt, after t
    updates. ``positions`` and ``statistics`` receive a row for each t in ``recorded``, ascending.
    With no update, a position that is found to have L = 0 under the limit gets only that ln L.
    """
    n_terms, current = (
        len(position),
        _start(kernel, work, position, math.inf if len(betas) else limit),
    )
    if current == -math.inf and not len(betas) and limit < math.inf:
        trace[0] = statistics[0, 0] = current
        return
    row = 0
    for t in range(len(betas) + 1):
        if t > 0:
            sweep, first = divmod(done + t - 1, n_terms)
            last = first if first < n_terms - 1 else n_terms + kernel.has_shared * (sweep % 2)
            for block in range(first, last + 1):
                if block != n_terms or n_terms > 1:  # a lone weight is 1
                    beta = betas[t - 1]
                    current = _update(kernel, work, position, current, block, beta, limit, rng)
        trace[t] = current + kernel.log_tilt(position)
        if row < len(recorded) and recorded[row] == t:
            copy(position, positions[row])
            _measure(kernel, work, position, statistics[row])
            row += 1
