"""A dataset laid out for the compiled likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from vamana_core.dataset import Dataset
from vamana_core.distributions import MAX_SPIN
from vamana_core.points import Array, Points

if TYPE_CHECKING:
    from vamana_core.models.protocol import Model

__all__ = ["LANES", "RATE_PRIOR", "Table", "Tables", "pack"]

RATE_PRIOR = (0.1, 1000.0)
"""The ends of the log-uniform prior, in Gpc⁻³ yr⁻¹, against which a predicted rate is weighed."""

LANES = 32
"""Loops over a multiple of this many points run wholly in vector registers."""


class Table(NamedTuple):
    """Groups of points, each sorted by chirp mass: the events, then any injections.

    A group's weights are divided by its largest, so that float32 cannot overflow.
    """

    columns: Array  # (the model's columns, point), float32
    log2_weight: Array  # float32
    chirp_mass: Array
    weight_up_to: Array  # of the group's points up to and including this one
    weight_from: Array  # of the group's points from this one on
    starts: Array  # of each group, and the end of the last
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


def pack(dataset: Dataset, model: "Model") -> Tables:
    """Lay a dataset out for a model. No model has aligned spins beyond ±0.99."""
    groups = []
    for _, points in dataset.groups():
        spin = np.maximum(abs(points.spin_1z), abs(points.spin_2z))
        points = points[(points.weight > 0) & (spin <= MAX_SPIN)]
        groups.append(points[np.argsort(points.chirp_mass_source, kind="stable")])
    scales = [points.weight.max() for points in groups]
    groups = [points.reweighted(1 / scale) for points, scale in zip(groups, scales, strict=True)]

    # These sizes keep the thinned table's error in ln L from growing with the number of events.
    n_events = len(dataset.events)
    thinned = [_thin(points, model, max(64, 2 * n_events)) for points in groups[:n_events]]
    thinned += [_thin(points, model, max(1024, 2 * n_events**2)) for points in groups[n_events:]]
    log_scale = np.log(scales)
    full, cheap = (_lay_out(each, dataset, model, log_scale) for each in (groups, thinned))
    return Tables(full, cheap._replace(is_thinned=True))


def _thin(points: Points, model: "Model", size: int) -> Points:
    """An evenly spread subset with about the same sums. Its quality affects speed alone."""
    size = -(-size // LANES) * LANES
    if len(points) <= size:
        return points
    importance = points.weight * model.reference.broad_density(points)
    importance = 0.9 * importance / importance.sum() + 0.1 / len(points)
    # In units of the scales on which populations vary.
    coordinates = np.array(
        [
            np.log(points.chirp_mass_source) / 0.12,
            points.mass_ratio / 0.3,
            (points.spin_1z + points.spin_2z) / 0.3,
            abs(points.spin_1z - points.spin_2z) / 0.3,
            points.redshift / 0.5,
        ]
    )
    # Neighbours in a k-d tree's order are alike, so even steps along it stratify every coordinate.
    order = KDTree(coordinates.T, leafsize=8).indices
    rows = order[np.searchsorted(np.cumsum(importance[order]), (np.arange(size) + 0.5) / size)]
    rows.sort()
    return points[rows].reweighted(1 / (size * importance[rows]))


def _lay_out(groups: Sequence[Points], dataset: Dataset, model: "Model", log_scale: Array) -> Table:
    padded = [Points(*np.empty((6, 0))), *groups]  # a flat likelihood has no group to join
    joined = Points.concatenate(padded)
    return Table(
        columns=np.ascontiguousarray(model.columns(joined), dtype=np.float32),
        log2_weight=np.log2(joined.weight).astype(np.float32),
        chirp_mass=joined.chirp_mass_source,
        weight_up_to=np.concatenate([np.cumsum(points.weight) for points in padded]),
        weight_from=np.concatenate([np.cumsum(points.weight[::-1])[::-1] for points in padded]),
        starts=np.cumsum([0, *map(len, groups)]),
        log_scale=log_scale,
        n_events=len(dataset.events),
        n_exact=sum(1 for _ in takewhile(lambda p: len(p) == 1, groups[: len(dataset.events)])),
        max_log_redshift=float(np.log1p(joined.redshift.max(initial=0))),
        inverse_samples=float(sum(1 / len(event.samples) for event in dataset.events)),
        is_thinned=False,
        predicts_rate=model.predicts_rate,
        rate_offset=math.log(math.log(RATE_PRIOR[1] / RATE_PRIOR[0]))
        - math.lgamma(max(len(dataset.events), 1)),
    )
