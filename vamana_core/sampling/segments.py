"""Resumable pieces of work, whose lengths depend on the problem and never on a clock."""

import json

import numpy as np

from vamana_core.sampling.target import Walker

__all__ = ["restore_rng", "save_rng", "segment_length"]

_GROWTH = 0.3  # of the work so far, which bounds how far a target is overshot
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.15, 120


def segment_length(walker: Walker, done: int, at_least: int) -> int:
    """The number of updates in the segment that follows ``done`` of them."""
    wanted = max(at_least, _GROWTH * done, _SHORTEST_SECONDS / walker.update_seconds)
    return max(1, int(min(wanted, _LONGEST_SECONDS / walker.update_seconds)))


def save_rng(rng: np.random.Generator) -> str:
    """The generator's state as text, since its 128-bit integers are beyond most JSON readers."""
    return json.dumps(rng.bit_generator.state)


def restore_rng(saved: str) -> np.random.Generator:
    """The generator that `save_rng` saved."""
    rng = np.random.default_rng(0)
    rng.bit_generator.state = json.loads(saved)
    return rng
