from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats

from tests.core import plain, solved
from vamana_core.errors import InputError
from vamana_core.sampling import chains, segments
from vamana_core.sampling.convergence import MAX_R_HAT, indicators, judge_chains, stack
from vamana_core.sampling.evidence import advance_stream, judge_evidence, plan_evidence
from vamana_core.sampling.survey import (
    check_constraint,
    measure_share,
    starting_point,
    survey_prior,
)
from vamana_core.sampling.target import Target, Walker
from vamana_core.summaries.fit import summarise_fit

SEED = np.random.SeedSequence(8)


@pytest.fixture(autouse=True)
def no_padding(monkeypatch):
    """Segments need not be long enough to be worth a task here."""
    monkeypatch.setattr(segments, "_SHORTEST_SECONDS", 0)


def test_evidence_errors_match_the_scatter_about_the_truth():
    problem = solved.solved_problem(0.1)
    assert problem.variance_share < 0.6  # so that leaving out ln P_pass would show
    results = [solved.evidence(problem.target, seed) for seed in range(20)]
    pulls = [(r["log_evidence"] - problem.log_evidence) / r["log_evidence_error"] for r in results]
    assert abs(np.mean(pulls)) < 0.7
    assert 0.6 < np.std(pulls, ddof=1) < 1.5


def test_a_limit_that_few_draws_pass_is_reached_in_stages(monkeypatch):
    monkeypatch.setattr("vamana_core.sampling.survey._MIN_DESCENTS", 40)  # a sure error
    problem = solved.solved_problem(0.05)
    survey, result = survey_prior(problem.target, SEED), solved.evidence(problem.target, 0)
    assert len(survey["levels"]) > 1
    share = measure_share(problem.target, survey, SEED)
    assert share["variance_share"] == pytest.approx(
        problem.variance_share, abs=4 * share["variance_share_error"]
    )
    assert result["log_evidence"] == pytest.approx(
        problem.log_evidence, abs=4 * result["log_evidence_error"]
    )


@pytest.mark.parametrize("max_variance", [np.inf, 0.06])
def test_posterior_means_agree_with_quadrature(max_variance):
    problem = solved.solved_problem(max_variance)
    kept, _ = solved.chains(problem.target, 0, ess=6000)
    for name, truth in [
        ("log_likelihood_total", problem.mean_log_likelihood),
        ("sensitive_volume", problem.mean_volume),
    ]:
        values = stack(kept, name)
        assert values.mean() == pytest.approx(truth, abs=4 * array_stats.mcse(values))
    expected_events = stack(kept, "rate") * stack(kept, "sensitive_volume")
    assert expected_events.mean() == pytest.approx(6, abs=4 * np.sqrt(6 / expected_events.size))


@pytest.mark.slow
def test_evidence_under_a_threshold_obeys_the_identity():
    """Z(t) = Z(0)·P_posterior(r_eff > t)/P_prior(r_eff > t)."""
    dataset = plain.toy_dataset((8, 8.5, 9, 9.5, 10, 28), n_samples=200, n_injections=4000)
    free, smooth = (Target(dataset, plain.mixture(4, threshold)) for threshold in (0, 0.3))
    above = stack(solved.chains(free, 1, ess=2000)[0], "r_eff") > 0.3
    survey = survey_prior(smooth, SEED)
    z_free, z_smooth = solved.evidence(free, 2, 0.04), solved.evidence(smooth, 3, 0.04)
    error = np.linalg.norm(
        [
            z_free["log_evidence_error"],
            z_smooth["log_evidence_error"],
            array_stats.mcse(above.astype(float)) / above.mean(),
            survey["r_eff_share_error"] / survey["r_eff_share"],
        ]
    )
    gain = np.log(above.mean() / survey["r_eff_share"])
    assert z_smooth["log_evidence"] - z_free["log_evidence"] == pytest.approx(gain, abs=4 * error)
    assert min(-np.log(survey["r_eff_share"]), -np.log(above.mean())) > 8 * error  # a real test


def test_replicates_that_span_segments_estimate_the_same_evidence(monkeypatch):
    problem = solved.solved_problem(0.1)
    plan = plan_evidence(problem.target, solved.surveyed(problem.target, SEED), SEED)
    seconds = 0.37 * plan["length"] * Walker(problem.target, plan["pilot"]).update_seconds
    monkeypatch.setattr(segments, "_LONGEST_SECONDS", seconds)
    state = None
    for _ in range(150):
        state = advance_stream(problem.target, plan, state, SEED)
    result = judge_evidence(plan, [state])
    assert 40 < len(result["replicates"]) < 75
    assert result["log_evidence"] == pytest.approx(
        problem.log_evidence, abs=4 * result["log_evidence_error"]
    )


@pytest.mark.parametrize("stuck_from", [0, 1e-9])
def test_a_pilot_that_sticks_skips_no_temperatures(monkeypatch, stuck_from):
    def sticking(walker, position, betas, *args, **options):
        done = walk(walker, position, betas, *args, **options)
        is_stuck = (betas >= stuck_from).any()
        return replace(done, trace=np.zeros_like(done.trace)) if is_stuck else done

    target, walk = solved.solved_problem(np.inf).target, Walker.walk
    survey = solved.surveyed(target, SEED)
    monkeypatch.setattr(Walker, "walk", sticking)
    plan = plan_evidence(target, survey, SEED)
    steps, shares = np.diff(plan["betas"]), np.diff(plan["progress"])
    assert steps[0] < 0.1  # the longest is 0.2
    assert (steps[1:] <= 2.001 * steps[:-1]).all()
    assert shares[1] > shares[0] / 2


def test_each_phase_of_a_replicate_has_its_pace_across_segments(monkeypatch):
    def watching(walker, position, betas, *args, **options):
        if "recorded" in options:
            used.extend([options["pace"].steps[0]] * len(betas))
        return walk(walker, position, betas, *args, **options)

    target, walk, used, state = solved.solved_problem(np.inf).target, Walker.walk, [], None
    plan = plan_evidence(target, solved.surveyed(target, SEED), SEED) | {"length": 7}
    plan["paces"][:, 0] = 1, 2, 3, 4
    monkeypatch.setattr(Walker, "walk", watching)
    monkeypatch.setattr("vamana_core.sampling.evidence.segment_length", lambda *_: 3)
    for _ in range(7):
        state = advance_stream(target, plan, state, SEED)
    assert used == 3 * [1, 1, 2, 2, 3, 3, 4]


def test_few_or_scattered_replicates_are_not_trusted():
    plan = {"stage": 0, "length": 100, "particles": 32, "levels": [1.0]}
    rng = np.random.default_rng(9)
    few = judge_evidence(plan, [{"replicates": rng.normal(0, 0.01, 8)}])
    scattered = judge_evidence(plan, [{"replicates": rng.normal(0, 3, 400)}])
    lagging = judge_evidence(plan, [{"replicates": np.r_[-30, rng.normal(0, 0.5, 39)]}])
    assert lagging["reliable"]
    assert not few["reliable"]
    assert few["next_plan"] is None
    assert not scattered["reliable"]
    assert scattered["next_plan"]["length"] > plan["length"]


def test_chains_that_disagree_or_stand_still_have_not_converged():
    target = solved.solved_problem(np.inf).target
    kept, _ = solved.chains(target, 4, ess=5000)  # R-hat − 1 is of the order of 10/ESS
    assert judge_chains(target, kept)["r_hat"] <= MAX_R_HAT
    shifted = kept[0] | {"log_likelihood_total": kept[0]["log_likelihood_total"] - 1}
    still = {name: np.repeat(values[:1], len(values), 0) for name, values in kept[0].items()}
    assert judge_chains(target, [shifted, *kept[1:]])["r_hat"] > MAX_R_HAT
    assert judge_chains(target, [still, *kept[1:]])["r_hat"] > MAX_R_HAT


def test_a_long_chain_keeps_few_and_evenly_spaced_draws(monkeypatch):
    monkeypatch.setattr(chains, "_MAX_DRAWS", 300)
    target = solved.solved_problem(np.inf).target
    survey, state, kept = solved.surveyed(target, SEED), None, None
    while state is None or state["updates"] < 9001:
        state, draws = chains.advance_chain(target, survey, state, SEED, 9001)
        kept = chains.retain(kept, draws, state)
    assert state["updates"] == 9001
    assert 130 < len(kept["update"]) <= 300
    assert set(np.diff(kept["update"])) == {state["stride"]}


def test_what_cannot_be_reached_is_refused():
    with pytest.raises(InputError, match=r"r_eff > 0\.9 cannot be reached with 3 components"):
        check_constraint(plain.mixture(3, 0.9), SEED)
    with pytest.raises(InputError, match=r"max_variance = 0\.01 cannot be reached"):
        survey_prior(replace(solved.solved_problem(0.1).target, max_variance=0.01), SEED)


@pytest.mark.parametrize("limit", [0.1, 0.06])
def test_the_factor_that_frees_a_limited_fit_is_that_of_an_unlimited_one(limit):
    free = solved.chains(solved.solved_problem(np.inf).target, 5, ess=1000)[0]
    needed = np.quantile(stack(free, "likelihood_variance"), 0.9) / (0.9 * limit)
    target = solved.solved_problem(limit).target
    _, row = summarise_fit(target, solved.chains(target, 6, ess=500)[0])
    assert row["variance_limited"] == (needed > 1)
    assert row["variance_factor"] == pytest.approx(max(1, needed), rel=0.1)


@pytest.mark.parametrize("limit", [0.15, np.inf])
def test_walks_keep_the_posterior_of_plain_updates_however_poor_the_thinning(limit):
    """With all that quadrature cannot reach: a shared κ, a threshold and a variance limit."""
    dataset = plain.toy_dataset(n_samples=500, n_injections=6000)
    target = Target(dataset, plain.mixture(3, 0.2, preset="auto"), max_variance=limit)
    rows, inclusion = target.thinner.choose()
    tilted = inclusion * (target.table.chirp_mass[rows] / 20) ** 0.3  # so that L* is biased
    means, errors = [], []
    for steps, length in (((4, 20), 10_000), ((0, 0), 60_000)):
        walker = solved.paced(Walker(target, {"thinned": (rows, tilted)}), *steps)
        rng = np.random.default_rng(length)
        start = starting_point(walker, {"levels": [limit], "particles": 200}, rng)
        recorded = np.arange(length // 20, length, length // 2000)
        walk = walker.walk(start, np.ones(length), rng, recorded=recorded)
        values = np.array([*indicators(target, [walk.draws]).values(), walk.draws["r_eff"][None]])
        means.append(values.mean((1, 2)))
        errors.append(array_stats.mcse(values))
    assert (abs(means[0] - means[1]) < 4 * np.hypot(*errors)).all()
