"""A short run whose draws teach a parametric model's kernel the posterior's rough shape."""

import numpy as np

from vamana_core.sampling.target import Record, Target, Walker

__all__ = ["add_pilot"]

_ANNEALING = 12  # updates of each walker, for each parameter
_ROUNDS = (12, 16, 24, 50)  # updates of all walkers together, for each parameter
_LEAST_SIZE = 8  # parameters: tails take as long to find however few there are
_LAGGING = 3.0  # how far a walker's ln L may lie below the best one's, per √parameter


def add_pilot(target: Target, survey: Record, seed: np.random.SeedSequence) -> Record:
    """The survey with a ``pilot``: positions near the posterior, reached from its ``starts``."""
    walker, starts, rng = Walker(target), survey["starts"], np.random.default_rng(seed)
    size = max(walker.kernel.shape[1], _LEAST_SIZE)
    betas = np.linspace(0, 1, _ANNEALING * size) ** 3
    positions = [walker.walk(start, betas, rng).position for start in starts]
    for updates in _ROUNDS:
        length = -(-updates * size // len(starts))
        recorded = np.arange(1, length + 1)
        walks = [walker.walk(at, np.ones(length), rng, recorded=recorded) for at in positions]
        levels = np.array([walk.draws["log_likelihood_total"].mean() for walk in walks])
        kept = np.flatnonzero(levels >= levels.max() - _LAGGING * np.sqrt(size))
        pilot = np.concatenate([walks[index].draws["position"] for index in kept])
        positions = [
            walks[i if i in kept else rng.choice(kept)].position for i in range(len(walks))
        ]
        walker = Walker(target, pilot)
    return survey | {"pilot": pilot}
