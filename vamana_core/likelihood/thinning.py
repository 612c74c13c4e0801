"""Small subsets of points with about the same sums. Their quality affects speed alone."""

import numpy as np
from scipy.spatial import KDTree

from vamana_core.points import Points
from vamana_core.reference import Reference

__all__ = ["thin", "thinned_sizes"]

_UNIT = 64  # points that the inner loop takes in one turn


def thinned_sizes(n_events: int) -> tuple[int, int]:
    """The points to keep of each event and of the injections. The error of ln L grows with n."""
    per_event, injections = 14 * n_events**0.5, max(1024, min(1.6 * n_events**2, 120 * n_events))
    return int(-(-per_event // _UNIT) * _UNIT), int(-(-injections // _UNIT) * _UNIT)


def thin(points: Points, reference: Reference, size: int) -> Points:
    """An evenly spread subset, in the order of the points."""
    if len(points) <= size:
        return points
    importance = points.weight * reference.broad_density(points)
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
