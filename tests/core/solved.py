"""A problem whose evidence and posterior are known by quadrature, and loops that fit a target."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import logsumexp

from tests.core import plain
from vamana_core.sampling.chains import advance_chain, retain
from vamana_core.sampling.convergence import judge_chains
from vamana_core.sampling.evidence import N_STREAMS, advance_stream, judge_evidence, plan_evidence
from vamana_core.sampling.pilot import run_pilot
from vamana_core.sampling.survey import survey_prior
from vamana_core.sampling.target import Target

# Two components, in which only the two means and the weight are free.
FIXED = {
    "chirp_mass_relative_std": 0.12,
    "spin_mean": 0.0,
    "spin_std": 0.25,
    "q_slope": -2.0,
    "q_min": 0.1,
}


@dataclass
class Solved:
    target: Target
    log_evidence: float
    variance_share: float
    mean_log_likelihood: float
    mean_volume: float


@cache
def solved_problem(max_variance, cells=160):
    dataset = plain.toy_dataset((8, 9, 10, 22, 26, 30), n_samples=1000, n_injections=8000)
    model = plain.mixture(2, **{name: (value, value) for name, value in FIXED.items()})
    centres = (np.arange(cells) + 0.5) / cells
    rows = [(1, mean, 0.12 * mean, 0, 0.25, -2, 0.1, 0) for mean in 7 * (40 / 7) ** centres]
    w, n = centres[:, None, None], len(dataset.events)
    log_l, variance = 0, 0
    for index, (_, points) in enumerate(dataset.groups()):
        terms = points.weight * np.exp([plain.log_density([row], points) for row in rows])
        sums, products = terms.sum(1), terms @ terms.T
        total = w * sums[:, None] + (1 - w) * sums
        own = np.diag(products)
        squares = w**2 * own[:, None] + (1 - w) ** 2 * own + 2 * w * (1 - w) * products
        log_l = log_l + np.log(total) * (1 if index < n else -n)
        relative = squares / total**2
        variance = variance + (relative - 1 / len(points) if index < n else n**2 * relative)
    passes = variance <= max_variance
    posterior = np.exp(log_l[passes] - logsumexp(log_l[passes]))
    return Solved(
        Target(dataset, model, max_variance),
        log_evidence=logsumexp(log_l[passes]) - np.log(passes.size),
        variance_share=passes.mean(),
        mean_log_likelihood=posterior @ log_l[passes],
        mean_volume=posterior @ total[passes],
    )


def surveyed(target, seed):
    survey = survey_prior(target, seed)
    return survey | {"pilot": run_pilot(target, survey["starts"], seed.generate_state(4))}


def paced(walker, leg, walk):
    """The same walker, with so many steps in a leg and in a walk."""
    walker.pace.steps[:] = leg, walk
    return walker


def evidence(target, seed, error=0.1):
    root = np.random.SeedSequence(seed)
    plan = plan_evidence(target, surveyed(target, *root.spawn(1)), *root.spawn(1))
    states, seeds = [None] * N_STREAMS, root.spawn(N_STREAMS)
    while True:
        states = [advance_stream(target, plan, *each) for each in zip(states, seeds, strict=True)]
        result = judge_evidence(plan, states)
        if result["next_plan"]:
            plan, states, seeds = result["next_plan"], [None] * N_STREAMS, root.spawn(N_STREAMS)
        elif result["reliable"] and result["log_evidence_error"] <= error:
            return result


def chains(target, seed, ess):
    first, *seeds = np.random.SeedSequence(seed).spawn(5)
    survey, states, kept = surveyed(target, first), [None] * 4, [None] * 4
    while kept[0] is None or judge_chains(target, kept)["ess"] < ess:
        for i in range(4):
            states[i], draws = advance_chain(target, survey, states[i], seeds[i], 10**8)
            kept[i] = retain(kept[i], draws, states[i])
    return kept, survey
