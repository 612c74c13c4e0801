"""A dataset laid out for the compiled likelihood."""

import math
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vamana_core.dataset import Dataset
from vamana_core.fast_math import LOG2_ZERO
from vamana_core.points import Array, Points

if TYPE_CHECKING:
    from vamana_core.models.protocol import Model

__all__ = [
    "BLOCK",
    "N_COLUMNS",
    "RATE_PRIOR",
    "Table",
    "aligned",
    "pack",
    "pieces",
    "sorted_rows",
    "subset",
]

BLOCK = 32
"""Points are visited in whole blocks, so that loops run wholly in vector registers."""

N_COLUMNS = 5
"""That a model's terms read: one for each dimension of θ."""

RATE_PRIOR = (0.1, 1000.0)
"""The ends of the log-uniform prior, in Gpc⁻³ yr⁻¹, against which a predicted rate is weighed."""

_CACHE_LINE = 64
_PIECE = 2**16  # points converted at a time, which bounds the memory


class Table(NamedTuple):
    """Groups of points, each sorted by chirp mass: the events, then any injections.

    A group's weights are divided by its largest, so that float32 cannot overflow. Weightless
    points fill up its last block. The leading exact events share their blocks.
    """

    columns: Array  # (column, point), float32
    log2_weight: Array  # float32
    chirp_mass: Array  # float32
    inclusion: Array  # float32: each point's chance to be in this subset; empty in a full table
    blocks: Array  # (4, block): least and most chirp mass; the group's weight up to and from it
    groups: Array  # (3, group), float32: least and most chirp mass, and weight
    starts: Array  # the first block of each group that is not exact, and the end of the last
    log_scale: Array  # ln of what each group's weights were divided by
    n_events: int
    n_exact: int  # the leading events that are one point each, which a faster loop sums
    max_log_redshift: float  # the largest ln(1 + z)
    inverse_samples: float  # Σ 1/n_i
    predicts_rate: bool  # whether the density includes the rate, which is otherwise marginalised
    rate_offset: float  # which puts the evidences of both kinds on one scale


def aligned(*shape: int) -> Array:
    """Float32 zeros that start on a cache line. A vector across two lines costs two loads."""
    size = math.prod(shape)
    memory = np.zeros(size + _CACHE_LINE // 4, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // 4
    return memory[start : start + size].reshape(shape)


def sorted_rows(points: Points) -> Array:
    """The rows that can count, by chirp mass."""
    kept = np.flatnonzero((points.weight > 0) & points.has_allowed_spins)
    return kept[np.argsort(points.chirp_mass_source[kept].astype(np.float32), kind="stable")]


def pieces(points: Points, rows: Array) -> Iterator[tuple[slice, Points]]:
    """These rows a few at a time, each with its place among them."""
    for start in range(0, len(rows), _PIECE):
        piece = points[rows[start : start + _PIECE]]
        yield slice(start, start + len(piece)), piece


def pack(dataset: Dataset, model: "Model") -> Table:
    """Lay a dataset out for a model."""
    n_events = len(dataset.events)
    groups = [(points, sorted_rows(points)) for _, points in dataset.groups()]
    n_exact = sum(1 for _ in takewhile(lambda group: len(group[1]) == 1, groups[:n_events]))
    exact = Points.concatenate([Points(*np.empty((6, 0))), *(p[r] for p, r in groups[:n_exact])])
    parts = [(exact, np.arange(n_exact)), *groups[n_exact:]]
    ends = np.cumsum([-(-len(rows) // BLOCK) for _, rows in parts])
    columns = aligned(N_COLUMNS + 2, BLOCK * ends[-1])
    log_scale, max_redshift = [], 0.0
    for (points, rows), (first, last) in zip(parts, pairwise([0, *BLOCK * ends]), strict=True):
        weight = np.empty(last - first)
        for place, piece in pieces(points, np.pad(rows, (0, len(weight) - len(rows)), "edge")):
            columns[:-1, first:][:, place] = *model.columns(piece), piece.chirp_mass_source
            weight[place] = piece.weight * model.jacobian(piece)
            max_redshift = max(max_redshift, piece.redshift.max())
        scale = weight[:n_exact] if points is exact else weight.max(keepdims=True)
        columns[-1, first:last] = LOG2_ZERO
        columns[-1, first:][: len(rows)] = np.log2(weight[: len(rows)] / scale)
        log_scale.append(np.log(scale))
    starts = np.r_[np.zeros(n_exact, np.int64), ends]
    return Table(
        columns[:-2],
        columns[-1],
        columns[-2],
        aligned(0),
        *_index(columns[-2], columns[-1], starts, n_exact),
        starts,
        log_scale=np.concatenate(log_scale),
        n_events=n_events,
        n_exact=n_exact,
        max_log_redshift=math.log1p(max_redshift),
        inverse_samples=float(sum(1 / len(event.samples) for event in dataset.events)),
        predicts_rate=model.predicts_rate,
        rate_offset=math.log(math.log(RATE_PRIOR[1] / RATE_PRIOR[0]))
        - math.lgamma(max(n_events, 1)),
    )


def subset(table: Table, rows: Array, inclusion: Array) -> Table:
    """These points, ascending and in whole blocks, each weighted by 1/inclusion."""
    columns = aligned(N_COLUMNS + 3, len(rows))
    columns[:-3] = table.columns[:, rows]
    columns[-3:] = table.log2_weight[rows] - np.log2(inclusion), table.chirp_mass[rows], inclusion
    starts = np.searchsorted(rows, BLOCK * table.starts) // BLOCK
    blocks, groups = _index(columns[-2], columns[-3], starts, table.n_exact)
    return table._replace(
        columns=columns[:-3],
        log2_weight=columns[-3],
        chirp_mass=columns[-2],
        inclusion=columns[-1],
        blocks=blocks,
        groups=groups,
        starts=starts,
    )


def _index(masses: Array, log2_weight: Array, starts: Array, n_exact: int) -> tuple[Array, Array]:
    """A table's ``blocks`` and ``groups``."""
    weights = np.exp2(log2_weight, dtype=float).reshape(-1, BLOCK).sum(1)
    blocks = np.array([masses[::BLOCK], masses[BLOCK - 1 :: BLOCK], weights, weights])
    groups = np.zeros((3, len(starts) - 1), np.float32)
    for group, (first, last) in enumerate(pairwise(starts[n_exact:]), n_exact):
        blocks[2, first:last] = np.cumsum(weights[first:last])
        blocks[3, first:last] = np.cumsum(weights[first:last][::-1])[::-1]
        groups[:, group] = blocks[0, first], blocks[1, last - 1], blocks[3, first]
    return blocks, groups
