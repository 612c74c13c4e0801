"""A dataset laid out for the compiled likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vamana_core.dataset import Dataset
from vamana_core.distributions import MAX_SPIN
from vamana_core.fast_math import LOG2_ZERO
from vamana_core.likelihood.thinning import thin, thinned_sizes
from vamana_core.points import Array, Points

if TYPE_CHECKING:
    from vamana_core.models.protocol import Model

__all__ = ["BLOCK", "RATE_PRIOR", "Table", "Tables", "aligned", "pack"]

BLOCK = 32
"""Points are visited in whole blocks, so that loops run wholly in vector registers."""

RATE_PRIOR = (0.1, 1000.0)
"""The ends of the log-uniform prior, in Gpc⁻³ yr⁻¹, against which a predicted rate is weighed."""

_CACHE_LINE = 64


class Table(NamedTuple):
    """Groups of points, each sorted by chirp mass: the events, then any injections.

    A group's weights are divided by its largest, so that float32 cannot overflow. Weightless
    points fill up its last block. The leading exact events share their blocks.
    """

    columns: Array  # (the model's columns, point), float32
    log2_weight: Array  # float32
    blocks: Array  # (4, block): least and most chirp mass; the group's weight up to and from it
    groups: Array  # (3, group), float32: least and most chirp mass, and weight
    starts: Array  # the first block of each group that is not exact, and the end of the last
    log_scale: Array  # ln of what each group's weights were divided by
    n_events: int
    n_exact: int  # the leading events that are one point each, which a faster loop sums
    max_log_redshift: float  # the largest ln(1 + z)
    inverse_samples: float  # Σ 1/n_i
    is_thinned: bool
    predicts_rate: bool  # whether the density includes the rate, which is otherwise marginalised
    rate_offset: float  # which puts the evidences of both kinds on one scale


@dataclass(frozen=True, eq=False)
class Tables:
    """The table of all points that matter, and a thinned one that approximates it cheaply."""

    full: Table
    thinned: Table


def aligned(*shape: int) -> Array:
    """Float32 zeros that start on a cache line. A vector across two lines costs two loads."""
    size = math.prod(shape)
    memory = np.zeros(size + _CACHE_LINE // 4, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // 4
    return memory[start : start + size].reshape(shape)


def pack(dataset: Dataset, model: "Model") -> Tables:
    """Lay a dataset out for a model. No model has aligned spins beyond ±0.99."""
    n_events = len(dataset.events)
    per_event, of_injections = thinned_sizes(n_events)
    full, thinned, scales = [], [], []
    for index, (_, points) in enumerate(dataset.groups()):
        spin = np.maximum(abs(points.spin_1z), abs(points.spin_2z))
        kept = np.flatnonzero((points.weight > 0) & (spin <= MAX_SPIN))
        points = points[kept[np.argsort(points.chirp_mass_source[kept], kind="stable")]]
        subset = thin(points, model.reference, per_event if index < n_events else of_injections)
        points = points.reweighted(model.jacobian(points))
        scales.append(points.weight.max())
        full.append(points.reweighted(1 / scales[-1]))
        thinned.append(subset.reweighted(model.jacobian(subset) / scales[-1]))
    whole, cheap = (_lay_out(each, dataset, model, np.log(scales)) for each in (full, thinned))
    return Tables(whole, cheap._replace(is_thinned=True))


def _filled(points: Points) -> Points:
    rows = np.arange(len(points) + -len(points) % BLOCK)
    return points[np.minimum(rows, len(points) - 1)].reweighted(rows < len(points))


def _lay_out(groups: Sequence[Points], dataset: Dataset, model: "Model", log_scale: Array) -> Table:
    n_events = len(dataset.events)
    n_exact = sum(1 for _ in takewhile(lambda points: len(points) == 1, groups[:n_events]))
    exact = Points.concatenate([Points(*np.empty((6, 0))), *groups[:n_exact]])
    parts = [_filled(points) for points in (exact, *groups[n_exact:])]
    joined = Points.concatenate(parts)
    sums = [points.weight.reshape(-1, BLOCK).sum(1) for points in parts]
    masses, given = joined.chirp_mass_source, model.columns(joined)
    columns = aligned(len(given) + 1, len(joined))
    columns[:-1], columns[-1] = given, LOG2_ZERO
    columns[-1, joined.weight > 0] = np.log2(joined.weight[joined.weight > 0])
    spans = [(*p.chirp_mass_source[[0, -1]], p.weight.sum()) for p in groups]
    return Table(
        columns=columns[:-1],
        log2_weight=columns[-1],
        blocks=np.array(
            [
                masses[::BLOCK],
                masses[BLOCK - 1 :: BLOCK],
                np.concatenate([np.cumsum(each) for each in sums]),
                np.concatenate([np.cumsum(each[::-1])[::-1] for each in sums]),
            ]
        ),
        groups=np.ascontiguousarray(np.reshape(spans, (-1, 3)).T, np.float32),
        starts=np.r_[np.zeros(n_exact, np.int64), np.cumsum([len(each) for each in sums])],
        log_scale=log_scale,
        n_events=n_events,
        n_exact=n_exact,
        max_log_redshift=float(np.log1p(joined.redshift.max(initial=0))),
        inverse_samples=float(sum(1 / len(event.samples) for event in dataset.events)),
        is_thinned=False,
        predicts_rate=model.predicts_rate,
        rate_offset=math.log(math.log(RATE_PRIOR[1] / RATE_PRIOR[0]))
        - math.lgamma(max(n_events, 1)),
    )
