"""ln Z by annealed importance sampling (Neal 2001, arXiv:physics/9803008).

A replicate draws from the prior within the variance limit and raises β from 0 to 1. Its weight,
the share of the prior that passes the limit times exp Σ Δβ·ln L, is an unbiased estimate of Z.
A kernel with a guide starts from that instead, and its L is tilted by prior/guide to make up.
Replicates are independent, because a separate pilot run fixes their schedule; so their scatter
gives the standard error. Each of `N_STREAMS` resumable streams makes one replicate after another.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from vamana_core.sampling.segments import restore_rng, save_rng, segment_length
from vamana_core.sampling.survey import descend, descent_seconds, starting_point
from vamana_core.sampling.target import Record, Target, Walker

__all__ = ["MIN_REPLICATES", "N_STREAMS", "advance_stream", "judge_evidence", "plan_evidence"]

N_STREAMS = 8
MIN_REPLICATES = 32
_PLANNED_VARIANCE = 0.25  # of the replicates' logarithms
_MAX_VARIANCE = 1.0  # beyond this, rare large weights make the scatter an unsafe guide
_WEIGHTLESS = 3.0  # below their median, where it no longer matters how far a replicate lags
_LENGTHENING = 4
_GUIDED_PARTICLES, _GUIDED_LENGTH = 16, 10  # the latter for each parameter
_LEAST_LENGTH = 8
_TUNING_UPDATES, _BATCHES, _BATCH_STRIDES = 8, 6, 8  # the pilot's work at each β
_STEEPEST_FALL = 0.5  # of a spread from one β to the next. A pilot that sticks would see none
_FIRST_DRAWS = 4  # independent ones, whose spread stands before the first β's
_PHASES = 4  # of a replicate, each with its own pace: the variance limit binds most at low β


def plan_evidence(target: Target, survey: Record, seed: np.random.SeedSequence) -> Record:
    """Choose the schedule: most updates go where ln L varies most and decorrelates slowest.

    With s² the variance of ln L times its autocorrelation time, spacing β by 1/s gives replicates
    of T updates the least variance, (∫s dβ)²/T.
    """
    walker, rng = Walker(target, survey["pilot"]), np.random.default_rng(seed)
    ladder = {name: survey[name] for name in ("levels", "particles")}
    if is_guided := survey["pilot"]["guide"] is not None:  # most of a guide's draws pass the limit
        ladder |= {"levels": survey["levels"][-1:], "particles": _GUIDED_PARTICLES}
    starts = [starting_point(walker, ladder, rng) for _ in range(_FIRST_DRAWS)]
    std = max(1e-6, float(np.std([walker.walk(each, np.empty(0), rng).trace for each in starts])))
    position, betas, spreads, paces, spread = starts[0], [0.0], [], [], 0.0
    while True:
        position = walker.walk(
            position, np.full(_TUNING_UPDATES, betas[-1]), rng, tuning=0.3
        ).position
        batch = _BATCH_STRIDES * walker.stride
        walk = walker.walk(position, np.full(_BATCHES * batch, betas[-1]), rng, tuning=0.1)
        position, trace = walk.position, walk.trace[1:]
        paces.append(walker.pace.tuned())
        batch_means = trace.reshape(_BATCHES, batch).mean(1)
        std = max(trace.std(), _STEEPEST_FALL * std)
        spread = max(math.sqrt(batch) * batch_means.std(ddof=1), std, _STEEPEST_FALL * spread)
        spreads.append(spread)
        if betas[-1] == 1:
            break
        betas.append(min(1.0, betas[-1] + min(0.2, 0.5 / std)))
    # Harmonic means suit a spread that falls as 1/β.
    steps = np.diff(betas) * 2 / (1 / np.array(spreads[1:]) + 1 / np.array(spreads[:-1]))
    distance = np.concatenate([[0], np.cumsum(steps)])
    progress, middles = distance / distance[-1], (np.arange(_PHASES) + 0.5) / _PHASES
    least = _GUIDED_LENGTH * walker.kernel.shape[1] if is_guided else _LEAST_LENGTH
    return ladder | {
        "pilot": survey["pilot"] | {"pace": np.median(paces, 0)},
        "paces": np.transpose([np.interp(middles, progress, each) for each in np.transpose(paces)]),
        "stage": 0,
        "betas": np.array(betas),
        "progress": progress,
        "length": max(least, math.ceil(distance[-1] ** 2 / _PLANNED_VARIANCE)),
    }


def advance_stream(
    target: Target, plan: Record, state: Record | None, seed: np.random.SeedSequence
) -> Record:
    """Run one segment of a stream. A replicate may span segments."""
    walker, length = Walker(target, plan["pilot"]), plan["length"]
    if state is None:
        rng = np.random.default_rng(seed)
        state = {"segment": 0, "updates": 0, "replicates": [], "position": None, "log_weight": 0.0}
    else:
        rng = restore_rng(state["rng"])
    done, position, log_weight = state["updates"], state["position"], state["log_weight"]
    replicates = list(state["replicates"])

    first_round = MIN_REPLICATES // N_STREAMS * length
    # Descents are not counted in updates, so short replicates are charged for theirs.
    descent = int(descent_seconds(walker, plan) / walker.update_seconds)
    budget = segment_length(walker, done, length if done else first_round)
    if budget > length:
        least = length if done else min(budget, first_round)
        budget = max(least, budget * length // (length + descent))
        budget -= (done + budget) % length
    end = done + budget
    while done < end:
        step = done % length
        if step == 0:
            position, share = descend(walker, plan, rng)
            log_weight = math.log(share) if share else 0.0
        phase = step * _PHASES // length
        count = min(math.ceil((phase + 1) * length / _PHASES) - step, end - done)
        if position is not None:
            progress = np.arange(step, step + count + 1) / length
            betas = np.interp(progress, plan["progress"], plan["betas"])
            pace = walker.pace.retuned(plan["paces"][phase])
            walk = walker.walk(position, betas[1:], rng, recorded=np.empty(0), pace=pace)
            position = walk.position
            log_weight += float((np.diff(betas) * walk.trace[:-1]).sum())
        done += count
        if done % length == 0:
            replicates.append(-math.inf if position is None else log_weight)
    return {
        "segment": state["segment"] + 1,
        "updates": done,
        "replicates": np.array(replicates),
        "position": position,
        "log_weight": log_weight,
        "rng": save_rng(rng),
    }


def judge_evidence(plan: Record, states: Sequence[Record]) -> Record:
    """ln of the replicates' mean and its standard error, and whether those can be trusted.

    ``next_plan`` is set where the replicates scatter too much: start again with that slower one.
    """
    replicates = np.concatenate([state["replicates"] for state in states])
    finite, count = replicates[np.isfinite(replicates)], len(replicates)
    log_evidence, error, too_scattered = math.nan, math.inf, count >= MIN_REPLICATES // 2
    if len(finite) > 1:
        log_evidence = float(logsumexp(replicates) - math.log(count))
        error = float(np.exp(replicates - log_evidence).std(ddof=1) / math.sqrt(count))
        logs = np.maximum(finite, np.median(finite) - _WEIGHTLESS)
        too_scattered &= bool(logs.var(ddof=1) > _MAX_VARIANCE or len(finite) < count / 2)
    slower = {
        "stage": plan["stage"] + 1,
        "length": _LENGTHENING * plan["length"],
        "particles": (_LENGTHENING if len(plan["levels"]) > 1 else 1) * plan["particles"],
    }
    return {
        "log_evidence": log_evidence,
        "log_evidence_error": error,
        "reliable": count >= MIN_REPLICATES and not too_scattered,
        "replicates": replicates,
        "next_plan": plan | slower if too_scattered else None,
    }
