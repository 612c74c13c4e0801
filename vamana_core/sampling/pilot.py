"""A short run that learns how to sample a posterior quickly. Its draws are not kept."""

import numpy as np

from vamana_core.points import Array
from vamana_core.sampling.guide import fit_guide
from vamana_core.sampling.target import Record, Target, Walk, Walker

__all__ = ["run_pilot"]

# Lengths are in units of two strides for a mixture, and otherwise of an update for each parameter.
_ANNEALING = 12  # of each walker
_QUENCHING = 2  # of each scout, which cools so quickly that it ends in the nearest mode
_SCOUTS_LEAVE = (0.0, 0.1, 0.2, 0.3)  # each walker, at these shares of its annealing
_COOLING = 0.4  # the share from which they cool
_ROUNDS = (12, 16, 24, 50)  # of all walkers together
_TUNING = (0.4, 0.3, 0.2, 0.08)  # in each round, ever more finely
_LEAST_SIZE = 8  # parameters: tails take as long to find however few there are
_LAGGING = 3.0  # how far a walker's ln L may lie below the best one's, per √parameter
_LONGEST_STRIDE = 3  # early walks are short, but grow within a round
_SLOW_UPDATE_SECONDS = 0.01  # from where the unit is one update, since other cores wait for this
_THINNING_DRAWS = 128


def run_pilot(target: Target, starts: Array, seed: np.random.SeedSequence) -> Record:
    """What a `Walker` takes as its pilot, learnt on the way from these prior draws."""
    walker, rng = Walker(target), np.random.default_rng(seed)
    is_mixture = target.model.has_components
    size = max(walker.kernel.shape[1], _LEAST_SIZE)
    starts = starts[:1] if is_mixture else starts  # whose leaps find the modes

    def unit() -> int:
        if not is_mixture:
            return size
        is_slow = walker.update_seconds > _SLOW_UPDATE_SECONDS
        return 1 if is_slow else 2 * min(walker.stride, _LONGEST_STRIDE)

    def follow(position: Array, betas: Array, tuning: float = _TUNING[0]) -> Walk:
        recorded = np.arange(1, len(betas) + 1)
        return walker.walk(position, betas, rng, recorded=recorded, tuning=tuning)

    betas = np.linspace(0, 1, _ANNEALING * unit()) ** 3
    history = [follow(start, betas) for start in starts]
    positions = [walk.position for walk in history]
    if not is_mixture:
        times = (len(betas) * np.array(_SCOUTS_LEAVE)).astype(int)
        scouts = np.concatenate([walk.draws["position"][times] for walk in history])
        history += [follow(at, np.linspace(_COOLING, 1, _QUENCHING * size) ** 3) for at in scouts]
    for units, tuning in zip(_ROUNDS, _TUNING, strict=True):
        length = -(-units * unit() // len(starts))
        walks = [follow(at, np.ones(length), tuning) for at in positions]
        levels = np.array([walk.draws["log_likelihood_total"].mean() for walk in walks])
        kept = np.flatnonzero(levels >= levels.max() - _LAGGING * np.sqrt(size))
        seen = np.concatenate([walks[index].draws["position"] for index in kept])
        positions = [
            walks[i if i in kept else rng.choice(kept)].position for i in range(len(walks))
        ]
        history += walks
        guide = None if is_mixture else fit_guide(seen, history)
        served = seen[:: -(-len(seen) // _THINNING_DRAWS)]
        if guide:
            served = np.concatenate([served, guide["outposts"]])
        pilot = {
            "guide": guide,
            "thinned": target.thinner.choose(walker.squared_shares(served)),
            "pace": walker.pace.tuned(),
        }
        walker = Walker(target, pilot)
    return pilot
