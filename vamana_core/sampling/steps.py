"""Metropolis-Hastings steps under a cheap likelihood L*, summed roughly over a thinned table.

A step moves one block: a term, some weights, or the shared parameters. A term that moves keeps its
share of the detections, unless it *leaps*: then it leaves its share to an old neighbour and takes
some of a new neighbour's, which merges two terms in one place and splits one in another.
"""

import math
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import inlined, lean
from vamana_core.likelihood.halves import Halves
from vamana_core.likelihood.rough import halves_of, sum_roughly
from vamana_core.likelihood.table import Table
from vamana_core.likelihood.total import log_likelihood_of
from vamana_core.models.protocol import N_CONSTANTS, WEIGHT, Kernel
from vamana_core.points import Array
from vamana_core.sampling.proposals import dirichlet_step
from vamana_core.sampling.weight_moves import (
    choose_by_share,
    choose_neighbour,
    hand_over,
    normalise,
    share_of,
    trade,
)

__all__ = ["Screen", "allocate_screen", "copy", "take_steps"]

_SHARED, _DIRICHLET, _RESCALE, _TRADE, _LEAP, _TERM, _START = range(7)
_CHANCES = np.array([0.25, 0.005, 0.05, 0.15, 0.12, 0.7])  # the first is shared among the terms
_LEAP_STEP = 3.0


class Screen(NamedTuple):
    """Scratch space. Term k owns slots 2k and 2k + 1: one for itself, and one for a candidate."""

    table: Table
    halves: Halves
    chances: Array  # cumulative, of each kind of step
    constants: Array  # (slot, constant)
    sums: Array  # (slot, group)
    totals: Array  # over groups
    candidate: Array  # a position
    slots: Array  # (present or candidate, term)
    volumes: Array  # (present or candidate, term): VT^β
    spare: Array  # over terms


def allocate_screen(kernel: Kernel, table: Table) -> Screen:
    """One for this kernel on this thinned table."""
    n_terms, n_groups = kernel.shape[0], len(table.log_scale)
    chances = _CHANCES * [kernel.has_shared / n_terms, *[n_terms > 1] * 4, 1]
    return Screen(
        table=table,
        halves=halves_of(table),
        chances=np.cumsum(chances) / np.cumsum(chances)[-1],
        constants=np.zeros((2 * n_terms, N_CONSTANTS)),
        sums=np.zeros((2 * n_terms, n_groups)),
        totals=np.empty(n_groups),
        candidate=np.empty(kernel.shape),
        slots=np.tile(2 * np.arange(n_terms), (2, 1)),
        volumes=np.ones((2, n_terms)),
        spare=np.empty(n_terms),
    )


@inlined
def copy(source: Array, target: Array) -> None:
    """As ``target[...] = source``, which would allocate."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@inlined
def _move_parameters(
    kernel: Kernel, screen: Screen, kind: int, k: int, beta: float, rng: np.random.Generator
) -> float:
    """The more events a term accounts for, the shorter its step. The step keeps that number."""
    events, step = beta * screen.table.n_events, 0.5 + 3 * rng.random() ** 2
    if kind == _SHARED:
        return kernel.propose_shared(screen.candidate, step / math.sqrt(1 + events), rng)
    step /= math.sqrt(1 + events * share_of(screen.candidate, screen.volumes[0], k))
    return kernel.propose(screen.candidate[k], _LEAP_STEP if kind == _LEAP else step, beta, rng)


@inlined
def _renew_term(kernel: Kernel, screen: Screen, k: int, beta: float) -> float:
    """Sum the candidate's term k, and keep its share; return the factor of its weight."""
    table, slot = screen.table, screen.slots[0, k] ^ 1
    constants, sums, volume = screen.constants[slot], screen.sums[slot], 1.0
    kernel.prepare(screen.candidate[k], table, constants)
    if beta > 0:
        sum_roughly(kernel.term(constants, table), constants, table, screen.halves, sums)
        if len(sums) > table.n_events:
            volume = sums[table.n_events] if beta == 1 else sums[table.n_events] ** beta
    screen.slots[1, k], screen.volumes[1, k] = slot, volume
    return screen.volumes[0, k] / volume


@inlined
def _move_weights(
    screen: Screen, kind: int, k: int, beta: float, rng: np.random.Generator
) -> float:
    candidate, volumes, spare = screen.candidate, screen.volumes[1], screen.spare
    step = math.exp(-math.log1p(beta * screen.table.n_events) / 2 * rng.random())
    if kind == _DIRICHLET:
        return dirichlet_step(candidate, spare, step, rng)
    log_factor = 2 * step * rng.standard_normal()
    if kind == _RESCALE:
        candidate[k, WEIGHT] *= math.exp(log_factor)
        return log_factor
    j = choose_neighbour(screen.constants, screen.slots[0], k, spare, rng.random())
    if kind == _TRADE:
        return trade(candidate, volumes, k, j, log_factor)
    donor = choose_neighbour(screen.constants, screen.slots[1], k, spare, rng.random())
    return hand_over(candidate, volumes, k, j, donor, rng.random())


@inlined
def _log_likelihood(screen: Screen) -> float:
    totals = screen.totals
    for group in range(len(totals)):
        totals[group] = 0.0
    for k in range(len(screen.candidate)):
        weight, sums = screen.candidate[k, WEIGHT], screen.sums[screen.slots[1, k]]
        for group in range(len(totals)):
            totals[group] += weight * sums[group]
    return log_likelihood_of(totals, screen.table)


@lean
def take_steps(
    kernel: Kernel,
    screen: Screen,
    position: Array,
    count: int,
    beta: float,
    is_continued: bool,
    rng: np.random.Generator,
) -> float:
    """Move ``position``; return ln of all of the end's acceptance ratio but L^β, or −inf if still.

    With a ``count`` of zero it makes one proposal, which L* does not judge. A walk that
    ``is_continued`` starts where the last ended, and needs none of its terms summed again.
    """
    candidate, slots, volumes = screen.candidate, screen.slots, screen.volumes
    n_terms = len(position)
    is_summed = n_terms > 1 or (count > 0 and beta > 0)
    start, current, moved = 0.0, 0.0, False
    for round_ in range(1 + max(count, 1)):
        copy(position, candidate)
        for j in range(n_terms):
            slots[1, j], volumes[1, j] = slots[0, j], volumes[0, j]
        kind, k, log_ratio = _START, int(n_terms * rng.random()), 0.0
        if round_ > 0:
            kind, draw = 0, rng.random()
            for chance in screen.chances:
                kind += int(chance <= draw)
        if kind == _TERM and rng.random() < 0.5:  # the large ones move most slowly
            k = choose_by_share(position, volumes[0], rng.random())
        first, last = (0, n_terms) if kind == _START and not is_continued else (k, k)
        if kind == _SHARED or kind == _LEAP or kind == _TERM:  # noqa: SIM109
            first, last = (0, n_terms) if kind == _SHARED else (k, k + 1)
            log_ratio = _move_parameters(kernel, screen, kind, k, beta, rng)
            if log_ratio == -math.inf:
                continue
        for j in range(first, last if is_summed else first):
            factor = _renew_term(kernel, screen, j, beta)
            if kind != _START and n_terms > 1:
                candidate[j, WEIGHT] *= factor
                log_ratio += math.log(factor)
        if _SHARED < kind < _TERM:
            log_ratio += _move_weights(screen, kind, k, beta, rng)
        if kind != _START:
            log_ratio += normalise(candidate)
            if count == 0:
                copy(candidate, position)
                return log_ratio
        proposed = beta * _log_likelihood(screen) if count > 0 and beta > 0 else 0.0
        if kind == _START:
            start = proposed
        elif -rng.standard_exponential() < log_ratio + proposed - current:
            moved = True
        else:
            continue
        current = proposed
        copy(candidate, position)
        for j in range(n_terms):
            slots[0, j], volumes[0, j] = slots[1, j], volumes[1, j]
    return start - current if moved else -math.inf
