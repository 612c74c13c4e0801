"""Moves of the weights. Each scales some of them, and returns ln of its Jacobian.

They act on each term's *share*: its weight times its ``volume`` VT^β. At β = 1 that is its part of
the detections, which the data fix far better than its weight. `normalise` completes every move.
"""

import math

import numpy as np

from vamana_core.compiled import inlined
from vamana_core.models.protocol import CENTRE, REACH_ABOVE, WEIGHT
from vamana_core.points import Array

__all__ = ["choose_by_share", "choose_neighbour", "hand_over", "normalise", "share_of", "trade"]


@inlined
def _total(position: Array, volumes: Array) -> float:
    total = 0.0
    for j in range(len(position)):
        total += position[j, WEIGHT] * volumes[j]
    return total


@inlined
def share_of(position: Array, volumes: Array, k: int) -> float:
    """Term k's share, of a total of one."""
    return position[k, WEIGHT] * volumes[k] / _total(position, volumes)


@inlined
def choose_by_share(position: Array, volumes: Array, draw: float) -> int:
    """A term with a chance equal to its share, given a uniform ``draw``."""
    total, below, chosen = _total(position, volumes), 0.0, 0
    for j in range(len(position) - 1):
        below += position[j, WEIGHT] * volumes[j]
        chosen += int(below <= draw * total)
    return chosen


@inlined
def normalise(position: Array) -> float:
    """Make the weights add up to one again; return the rest of ln Jacobian."""
    total = 0.0
    for j in range(len(position)):
        total += position[j, WEIGHT]
    for j in range(len(position)):
        position[j, WEIGHT] /= total
    return -len(position) * math.log(total)


@inlined
def choose_neighbour(constants: Array, slots: Array, k: int, spare: Array, draw: float) -> int:
    """Another term, most likely one near term k in chirp mass, given a uniform ``draw``.

    The chances do not depend on the weights, so they cancel between a move and its reverse.
    """
    centre, reach, total = constants[slots[k], CENTRE], constants[slots[k], REACH_ABOVE], 0.0
    for j in range(len(slots)):
        widths = reach**2 + constants[slots[j], REACH_ABOVE] ** 2
        nearness = widths / (widths + (centre - constants[slots[j], CENTRE]) ** 2)
        total += nearness**2 if j != k else 0.0
        spare[j] = total
    chosen = 0
    for j in range(len(slots) - 1):
        chosen += int(spare[j] <= draw * total)
    return chosen


@inlined
def trade(position: Array, volumes: Array, k: int, j: int, log_factor: float) -> float:
    """Multiply the ratio of two terms' shares, and keep their sum."""
    own, other = position[k, WEIGHT] * volumes[k], position[j, WEIGHT] * volumes[j]
    factor = math.exp(log_factor)
    scale = (own + other) / (factor * own + other)
    position[k, WEIGHT] *= factor * scale
    position[j, WEIGHT] *= scale
    return log_factor + 2 * math.log(scale)


@inlined
def hand_over(position: Array, volumes: Array, k: int, heir: int, donor: int, part: float) -> float:
    """Give term k's share to an heir, and take a uniformly drawn ``part`` of a donor's."""
    position[heir, WEIGHT] += position[k, WEIGHT] * volumes[k] / volumes[heir]
    given, taken = position[heir, WEIGHT] * volumes[heir], position[donor, WEIGHT] * volumes[donor]
    position[k, WEIGHT] = part * taken / volumes[k]
    position[donor, WEIGHT] *= 1 - part
    return np.log(taken / given)
