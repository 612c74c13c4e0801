"""How much of the prior meets the r_eff threshold and the variance limit, and how to get there.

Where few prior draws pass the variance limit, it is lowered in stages (multilevel splitting):
the draws that pass one level are copied and moved, and then tried against the next.
"""

import math

import numpy as np

from vamana_core.errors import InputError
from vamana_core.models.protocol import Model
from vamana_core.points import Array
from vamana_core.sampling.constraint import draw_prior
from vamana_core.sampling.target import Record, Target, Walker

__all__ = [
    "check_constraint",
    "descend",
    "descent_seconds",
    "measure_share",
    "starting_point",
    "survey_prior",
]

_MAX_TRIALS = 20_000
_MIN_SMOOTH = 20
_SCOUTS = 200
_LEVEL_SHARE = 0.1  # of the draws that pass each level but the last
_FEWEST_PASSING = 3  # scouts, for the limit to be the last level: copies cost more than fresh draws
_MAX_LEVELS = 30
_MOVES = 4  # updates of each copy
_MIN_PARTICLES = 8
_STARTS = 4
_MIN_DESCENTS, _MIN_DESCENDED = 8, 256  # for the share that is reported


def check_constraint(model: Model, seed: np.random.SeedSequence) -> None:
    """Refuse an r_eff threshold that almost no prior draw meets."""
    if not model.r_eff:
        return
    kernel = model.kernel()
    smooth, trials = draw_prior(kernel, _MIN_SMOOTH, np.random.default_rng(seed), _MAX_TRIALS)
    if len(smooth) < _MIN_SMOOTH:
        raise InputError(
            f"r_eff > {kernel.threshold:g} cannot be reached with {kernel.shape[0]} components: "
            f"{len(smooth)} of {trials} prior draws meet it, and {_MIN_SMOOTH} must. "
            "Lower r_eff, add components, or allow wider ones (chirp_mass_relative_std)."
        )


def survey_prior(target: Target, seed: np.random.SeedSequence) -> Record:
    """The share of the prior that meets r_eff, the levels for `descend`, and some ``starts``."""
    check_constraint(target.model, seed)
    walker, rng = Walker(target), np.random.default_rng(seed)
    smooth, trials = draw_prior(walker.kernel, 2000, rng, _MAX_TRIALS)
    share = len(smooth) / trials
    levels, passing, starts = _scout_levels(walker, rng)
    # Enough particles that a descent's share has a relative variance of about 1/16.
    particles = max(_MIN_PARTICLES, math.ceil(16 * sum(1 / passed - 1 for passed in passing)))
    return {
        "levels": np.array(levels),
        "particles": particles,
        "starts": starts[np.arange(_STARTS) % len(starts)],
        "r_eff_share": share,
        "r_eff_share_error": math.sqrt(share * (1 - share) / trials),
    }


def measure_share(target: Target, ladder: Record, seed: np.random.SeedSequence) -> Record:
    """The share that passes the variance limit, among the prior draws that meet r_eff."""
    walker, rng = Walker(target), np.random.default_rng(seed)
    descents = max(_MIN_DESCENTS, _MIN_DESCENDED // ladder["particles"])
    shares = [descend(walker, ladder, rng)[1] for _ in range(descents)]
    return {
        "variance_share": float(np.mean(shares)),
        "variance_share_error": float(np.std(shares, ddof=1) / math.sqrt(descents)),
    }


def descent_seconds(walker: Walker, ladder: Record) -> float:
    """Roughly what `descend` costs."""
    evaluations = ladder["particles"] * (0.5 + (1 + _MOVES) * (len(ladder["levels"]) - 1))
    return float(1e-9 * evaluations * walker.costs.walk)


def descend(walker: Walker, ladder: Record, rng: np.random.Generator) -> tuple[Array | None, float]:
    """A prior draw that passes the variance limit, and an unbiased estimate of the passing share.

    Weighted by the share, the draw follows the prior within the limit exactly. If no particle
    gets through there is no draw, and the share is zero.
    """
    positions, variances = _fresh(walker, ladder["particles"], rng, ladder["levels"][0])
    share = 1.0
    for index, level in enumerate(ladder["levels"]):
        survivors = positions[variances <= level]
        share *= len(survivors) / len(positions)
        if not len(survivors):
            return None, 0.0
        if index + 1 < len(ladder["levels"]):
            positions, variances = _multiply(walker, survivors, len(positions), level, rng)
    return survivors[rng.integers(len(survivors))], share


def starting_point(walker: Walker, ladder: Record, rng: np.random.Generator) -> Array:
    """A prior draw that passes the variance limit."""
    for _ in range(100):
        position, _ = descend(walker, ladder, rng)
        if position is not None:
            return position
    raise _unreachable(walker.target, "it was reached too rarely to start a chain")


def _variance(draws: dict[str, Array]) -> float:
    """NaN where the likelihood is zero, which no limit lets pass."""
    supported = draws["log_likelihood_total"] > -np.inf
    return np.where(supported, draws["likelihood_variance"], np.nan).item()


def _fresh(
    walker: Walker, count: int, rng: np.random.Generator, level: float = math.inf
) -> tuple[Array, Array]:
    positions, _ = draw_prior(walker.kernel, count, rng)
    return positions, np.array([_variance(walker.evaluate(each, level)) for each in positions])


def _multiply(
    walker: Walker, survivors: Array, count: int, level: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    # A few steps each, with no legs: a thinned table knows little of the prior's variance.
    flat, steps = np.zeros(_MOVES), np.full(2, max(1, walker.kernel.shape[0] / 2))
    pace = walker.pace._replace(steps=steps)
    parents = survivors[rng.integers(len(survivors), size=count)]
    walks = [walker.walk(parent, flat, rng, limit=level, pace=pace) for parent in parents]
    return np.array([w.position for w in walks]), np.array([_variance(w.draws) for w in walks])


def _scout_levels(
    walker: Walker, rng: np.random.Generator
) -> tuple[list[float], list[float], Array]:
    """Levels down to the limit, the share of the scouts that passed each, and the survivors."""
    limit, keep = walker.target.max_variance, round(_LEVEL_SHARE * _SCOUTS)
    for count in (_SCOUTS, 10 * _SCOUTS, _MAX_TRIALS):
        positions, variances = _fresh(walker, count, rng)
        if np.isfinite(variances).sum() >= keep:
            break
    else:
        raise InputError(
            f"only {np.isfinite(variances).sum()} of {count} prior draws give every event a "
            "likelihood above zero. Widen the prior in mass or mass ratio to reach them all."
        )
    levels: list[float] = []
    passing = []
    while True:
        is_last = (variances <= limit).sum() >= _FEWEST_PASSING
        level = limit if is_last else float(np.sort(variances)[keep - 1])
        passing.append(float(np.mean(variances <= level)))
        # At the pace of the last level, would the limit be reached within the allowed number?
        if levels and level * (level / levels[-1]) ** (_MAX_LEVELS - len(levels)) > limit:
            raise _unreachable(walker.target, f"the variance hardly falls below {level:.2g}")
        levels.append(level)
        if is_last:
            return levels, passing, positions[variances <= limit]
        positions, variances = _multiply(walker, positions[variances <= level], _SCOUTS, level, rng)


def _unreachable(target: Target, cause: str) -> InputError:
    return InputError(
        f"max_variance = {target.max_variance:g} cannot be reached with these data: {cause}. "
        "Add injections or posterior samples, or raise max_variance."
    )
