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

__all__ = ["check_constraint", "descend", "starting_point", "survey_prior"]

_MAX_TRIALS = 20_000
_MIN_SMOOTH = 20
_SCOUTS = 200
_LEVEL_SHARE = 0.1  # of the draws that pass each level but the last
_MAX_LEVELS = 30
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
    """The shares of the prior that pass, with their errors, and the levels for `descend`.

    ``variance_share`` is among the draws that meet the r_eff threshold. ``starts`` has some that
    pass, and ``pilot`` is left for `vamana_core.sampling.pilot.add_pilot`.
    """
    check_constraint(target.model, seed)
    walker, rng = Walker(target), np.random.default_rng(seed)
    smooth, trials = draw_prior(walker.kernel, 2000, rng, _MAX_TRIALS)
    share = len(smooth) / trials
    levels, passing = _scout_levels(walker, rng)
    # Enough particles that a descent's share has a relative variance of about 1/16.
    particles = max(_MIN_PARTICLES, math.ceil(16 * sum(1 / passed - 1 for passed in passing)))
    ladder = {"levels": np.array(levels), "particles": particles}
    descents = max(_MIN_DESCENTS, _MIN_DESCENDED // particles)
    ends, shares = zip(*(descend(walker, ladder, rng) for _ in range(descents)), strict=True)
    starts = [end for end in ends if end is not None] or [starting_point(walker, ladder, rng)]
    return ladder | {
        "starts": np.array((starts * _STARTS)[:_STARTS]),
        "pilot": None,
        "r_eff_share": share,
        "r_eff_share_error": math.sqrt(share * (1 - share) / trials),
        "variance_share": float(np.mean(shares)),
        "variance_share_error": float(np.std(shares, ddof=1) / math.sqrt(descents)),
    }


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
    flat = np.zeros(2 * walker.kernel.shape[0])
    parents = survivors[rng.integers(len(survivors), size=count)]
    walks = [walker.walk(parent, flat, rng, limit=level) for parent in parents]
    return np.array([w.position for w in walks]), np.array([_variance(w.draws) for w in walks])


def _scout_levels(walker: Walker, rng: np.random.Generator) -> tuple[list[float], list[float]]:
    """Levels that end at the limit, and the share of the scouts that passed each."""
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
        level = max(limit, float(np.sort(variances)[keep - 1]))
        passing.append(float(np.mean(variances <= level)))
        # At the pace of the last level, would the limit be reached within the allowed number?
        if levels and level * (level / levels[-1]) ** (_MAX_LEVELS - len(levels)) > limit:
            raise _unreachable(walker.target, f"the variance hardly falls below {level:.2g}")
        levels.append(level)
        if level == limit:
            return levels, passing
        positions, variances = _multiply(walker, positions[variances <= level], _SCOUTS, level, rng)


def _unreachable(target: Target, cause: str) -> InputError:
    return InputError(
        f"max_variance = {target.max_variance:g} cannot be reached with these data: {cause}. "
        "Add injections or posterior samples, or raise max_variance."
    )
