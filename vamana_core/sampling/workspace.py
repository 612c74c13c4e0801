"""The data, settings and scratch arrays of one chain."""

import math
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import inlined
from vamana_core.likelihood.table import Table, Tables
from vamana_core.likelihood.term_sums import TermSums, allocate_sums
from vamana_core.likelihood.variance import allocate_run
from vamana_core.models.protocol import Kernel
from vamana_core.points import Array

__all__ = ["Workspace", "allocate_workspace", "copy"]


class Workspace(NamedTuple):
    """Term k owns slots 2k and 2k + 1: one for its present sums, and one for a trial's."""

    table: Table
    sums: TermSums
    thinned: Table
    screen_steps: int  # the most steps under L* in one update; below 2 there is no screening
    min_step: float  # of the weights and the shared parameters
    trial: Array  # a position
    candidate: Array  # a position
    slots: Array
    trial_slots: Array
    screen_sums: Array  # (term, group): the terms' sums under L*
    screen_slots: Array
    others: Array  # over groups
    totals: Array  # over groups
    spare: Array  # over groups
    spare_weights: Array
    run: Array
    bins: Array
    binned: Array


def allocate_workspace(kernel: Kernel, tables: Tables, screen_steps: int) -> Workspace:
    """One for this kernel on these tables."""
    n_terms, n_groups = kernel.shape[0], len(tables.full.log_scale)
    return Workspace(
        table=tables.full,
        sums=allocate_sums(tables.full, 2 * n_terms),
        thinned=tables.thinned,
        screen_steps=screen_steps,
        min_step=1 / math.sqrt(tables.full.n_events + 1),
        trial=np.empty(kernel.shape),
        candidate=np.empty(kernel.shape),
        slots=np.empty(n_terms, np.int64),
        trial_slots=np.empty(n_terms, np.int64),
        screen_sums=np.empty((n_terms, n_groups)),
        screen_slots=np.arange(n_terms),
        others=np.empty(n_groups),
        totals=np.empty(n_groups),
        spare=np.empty(n_groups),
        spare_weights=np.empty(n_terms),
        run=allocate_run(),
        bins=np.empty((2 * n_terms + 1, len(kernel.bin_edges) - 1)),
        binned=np.empty(2 * n_terms, bool),
    )


@inlined
def copy(source: Array, target: Array) -> None:
    """As ``target[...] = source``, which would allocate."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]
