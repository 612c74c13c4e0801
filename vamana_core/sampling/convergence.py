"""Effective sample size and R-hat, on quantities that do not depend on the terms' labels."""

from collections.abc import Sequence

import numpy as np
from arviz_stats.base import array_stats

from vamana_core.points import Array
from vamana_core.sampling.chains import Draws
from vamana_core.sampling.target import Record, Target

__all__ = ["MAX_R_HAT", "indicators", "judge_chains", "stack"]

MAX_R_HAT = 1.01
_ROUNDING = 1e-12


def stack(chains: Sequence[Draws], name: str) -> Array:
    """One quantity over (chain, draw, ...)."""
    return np.stack([chain[name] for chain in chains])


def indicators(target: Target, chains: Sequence[Draws]) -> dict[str, Array]:
    """The quantities that are judged, each over (chain, draw)."""
    judged = target.model.indicators(stack(chains, "position"))
    if target.dataset.injections is not None:
        judged["VT"] = stack(chains, "sensitive_volume")
    if target.dataset.events:
        judged["ln L"] = stack(chains, "log_likelihood_total")
    return judged


def judge_chains(target: Target, chains: Sequence[Draws]) -> Record:
    """The smallest bulk ESS and the largest rank-normalised R-hat among the indicators."""
    values = np.array([0 * stack(chains, "update"), *indicators(target, chains).values()])
    # What the prior fixes, or what underflows to zero in every draw, says nothing about mixing.
    values = values[np.ptp(values, axis=(1, 2)) > _ROUNDING * abs(values).max(axis=(1, 2))]
    if not len(values):
        return {"ess": float(len(chains) * len(chains[0]["position"])), "r_hat": 1.0}
    if (np.ptp(values, axis=2) == 0).all(axis=0).any():  # a chain that never moved
        return {"ess": 0.0, "r_hat": float("inf")}
    return {
        "ess": float(array_stats.ess(values, method="bulk").min()),
        "r_hat": float(array_stats.rhat(values, method="rank").max()),
    }
