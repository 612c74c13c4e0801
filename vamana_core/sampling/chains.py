"""Posterior chains, advanced one segment at a time."""

import numpy as np

from vamana_core.points import Array
from vamana_core.sampling.segments import restore_rng, save_rng, segment_length
from vamana_core.sampling.survey import starting_point
from vamana_core.sampling.target import Record, Target, Walker

__all__ = ["Draws", "advance_chain", "retain"]

Draws = dict[str, Array]
"""A chain's positions and statistics by name, with the draw on the first axis."""

_MAX_DRAWS = 2**15  # past this a chain keeps every other draw, so memory stays bounded
_MIN_DRAWS = 16  # even the smallest budget yields these, so that R-hat is defined
_ANNEALING_STRIDES, _LEAST_STRIDES = 100, 64
_WARM_UP_SHARE = 0.1


def advance_chain(
    target: Target,
    survey: Record,
    state: Record | None,
    seed: np.random.SeedSequence,
    max_updates: int,
) -> tuple[Record, Draws]:
    """Run one segment; return the chain's new state and the segment's draws.

    With no state the chain starts from a prior draw, which is annealed to the posterior. The seed
    is used only then.
    """
    walker = Walker(target, survey["pilot"])
    if state is None:
        # Unguided, so that chains can disagree if the pilot missed part of the posterior.
        rng, unguided = (
            np.random.default_rng(seed),
            Walker(target, survey["pilot"] | {"guide": None}),
        )
        length = min(_ANNEALING_STRIDES * walker.stride, max_updates)
        betas = np.minimum(np.linspace(0, 1.25, length), 1) ** 3
        start = starting_point(unguided, survey, rng)
        position = unguided.walk(start, betas, rng, tuning=0.3).position
        segment, done, stride = 0, 0, walker.stride
    else:
        rng, position = restore_rng(state["rng"]), state["position"]
        segment, done, stride = state["segment"], state["updates"], state["stride"]

    end = min(done + segment_length(walker, done, _LEAST_STRIDES * walker.stride), max_updates)
    end = max(end, done, _MIN_DRAWS * walker.stride)
    while end > _MAX_DRAWS * stride:
        stride *= 2
    updates = np.arange((done // stride + 1) * stride, end + 1, stride)
    walk = walker.walk(position, np.ones(end - done), rng, recorded=updates - done)
    draws = walk.draws | {"update": updates.astype(float)}
    if target.dataset.injections is not None and target.model.predicts_rate:
        draws["rate"] = target.model.rate(draws["position"])
        draws["sensitive_volume"] = draws["sensitive_volume"] / draws["rate"]
    elif target.dataset.injections is not None:
        # The rate's posterior given the rest, under the log-uniform prior that ln L integrates.
        expected_events = rng.standard_gamma(len(target.dataset.events), len(updates))
        draws["rate"] = expected_events / draws["sensitive_volume"]
    counts = {"segment": segment + 1, "updates": end, "stride": stride}
    return counts | {"position": walk.position, "rng": save_rng(rng)}, draws


def retain(earlier: Draws | None, new: Draws, state: Record) -> Draws:
    """Join a segment's draws to the chain's, less its first tenth and those thinned away.

    A draw that is dropped would also be dropped after any later segment.
    """
    if earlier is not None:
        new = {name: np.concatenate([earlier[name], values]) for name, values in new.items()}
    update = new["update"]
    keep = (update > _WARM_UP_SHARE * state["updates"]) & (update % state["stride"] == 0)
    return {name: values[keep] for name, values in new.items()}
