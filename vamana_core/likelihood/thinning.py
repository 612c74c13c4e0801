"""Small subsets of a table's points with about the same sums. Their quality affects speed alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from vamana_core.dataset import Dataset
from vamana_core.likelihood.table import BLOCK, Table, pieces, sorted_rows
from vamana_core.models.protocol import Model
from vamana_core.points import Array, Points

__all__ = ["Thinner", "thinned_size"]

_UNIT = 64  # points that the inner loop takes in one turn
_GOLDEN = (5**0.5 - 1) / 2
_EVEN_SHARE, _GUESSED_SHARE = 0.1, 0.25  # of what is guessed; and of that, once more is known


def _spans(table: Table, model: Model) -> list[tuple[int, int, int]]:
    """The first and last point, and the number to keep, of each group that is not exact."""
    ends = BLOCK * table.starts[table.n_exact :]
    n_events, sizes = table.n_events, np.diff(ends)  # the error of ln L grows with the events
    wanted = np.maximum(np.minimum(sizes / 16, 256), 14 * n_events**0.5)
    if len(sizes) > n_events - table.n_exact:
        wanted[-1] = max(np.clip(sizes[-1] / 8, 1024, 4096), min(2.4 * n_events, 150) * n_events)
    scale = 1.0 if model.has_components else 0.4  # which varies in fewer ways
    kept = np.minimum(sizes, _UNIT * np.ceil(scale * wanted / _UNIT).astype(int))
    return list(zip(ends, ends[1:], kept, strict=False))


def thinned_size(table: Table, model: Model) -> int:
    """How many points a `Thinner` keeps."""
    dropped = sum(last - first - kept for first, last, kept in _spans(table, model))
    return int(len(table.log2_weight) - dropped)


@dataclass(frozen=True, eq=False)
class Thinner:
    """Chooses points of one table. Both arrays are over its points."""

    spans: list[tuple[int, int, int]]
    order: Array  # within each group, one in which neighbours are alike
    guess: Array  # at each point's share of its group's sum

    @classmethod
    def of(cls, table: Table, dataset: Dataset, model: Model) -> Self:
        """For the table of this dataset."""
        order = np.arange(len(table.log2_weight), dtype=np.int32)
        guess = np.zeros(len(order), np.float32)
        spans = _spans(table, model)
        groups = dataset.groups()[table.n_exact :]
        for (_, points), (first, last, size) in zip(groups, spans, strict=True):
            if size < last - first:
                rows = sorted_rows(points)
                shares, coordinates = np.empty(len(rows)), np.empty((len(rows), 5))
                for place, piece in pieces(points, rows):
                    shares[place] = piece.weight * model.reference.broad_density(piece)
                    coordinates[place] = _coordinates(piece)
                shares = (1 - _EVEN_SHARE) * shares / shares.sum() + _EVEN_SHARE / len(rows)
                guess[first:][: len(rows)] = shares
                order[first:][: len(rows)] = first + KDTree(coordinates, leafsize=8).indices
        return cls(spans, order, guess)

    def choose(self, squares: Array | None = None) -> tuple[Array, Array]:
        """The rows and their chances of inclusion, for `vamana_core.likelihood.table.subset`.

        ``squares`` has each point's squared share of its group's sum, added up over some draws
        of the posterior. Chances in proportion to its root give those sums the least variance.
        """
        inclusion = np.ones(len(self.order), np.float32)
        is_kept = np.ones(len(self.order), bool)
        for first, last, size in self.spans:
            if size < last - first:
                order = self.order[first:last]
                shares = self.guess[order].astype(float)
                if squares is not None:
                    learnt = np.sqrt(squares[order], dtype=float)
                    shares = _GUESSED_SHARE * shares + (1 - _GUESSED_SHARE) * learnt / learnt.sum()
                # Were all of a sum's terms alike, the errors of their rough powers would add up.
                shares *= np.exp2(np.arange(len(shares)) * _GOLDEN % 1)
                inclusion[order] = chances = _chances(shares, size)
                # Even steps along a k-d tree's order stratify every coordinate.
                is_kept[order] = np.diff(np.round(np.cumsum(chances)), prepend=0) > 0
        return np.flatnonzero(is_kept).astype(np.int32), inclusion[is_kept]


def _coordinates(points: Points) -> Array:
    """In units of the scales on which populations vary."""
    return np.column_stack(
        [
            np.log(points.chirp_mass_source) / 0.12,
            points.mass_ratio / 0.15,
            (points.spin_1z + points.spin_2z) / 0.3,
            abs(points.spin_1z - points.spin_2z) / 0.3,
            points.redshift / 0.5,
        ]
    )


def _chances(shares: Array, size: int) -> Array:
    """In proportion to the shares but below one, and adding up to ``size``."""
    most = 1 - 1e-6  # so that rounding can never take a point twice
    chances = shares * (size / shares.sum())
    while chances.max() > most:
        is_free = chances < most
        scale = (size - most * (~is_free).sum()) / chances[is_free].sum()
        chances = np.where(is_free, chances * scale, most)
    return chances
