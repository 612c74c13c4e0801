"""Models whose density is a call to Python, against plain sums and quadrature."""

from dataclasses import dataclass

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

from tests.core import plain, solved
from vamana_core.dataset import Dataset
from vamana_core.errors import InputError
from vamana_core.likelihood.table import RATE_PRIOR
from vamana_core.models.own_channel import OwnClass, own_channel
from vamana_core.models.parametric import Parametric
from vamana_core.models.power_law_peak import PowerLawPeak
from vamana_core.points import component_masses
from vamana_core.sampling import segments
from vamana_core.sampling.convergence import judge_chains, stack
from vamana_core.sampling.guide import fit_guide
from vamana_core.sampling.survey import measure_share
from vamana_core.sampling.target import Target, Walk, Walker

DATASET = plain.toy_dataset((8, 9, 10, 22, 26, 30), n_samples=400, n_injections=4000)
CENTRES = (np.arange(60) + 0.5) / 60
SOURCE = """
import numpy as np

class Law:
    priors = {"slope": (1.1, 8), "spin_mean": (-0.7, 0.7), "spin_std": 0.25, "kappa": 1}
    mass_range = (5, 90)

    def masses(self, mass_1_source, mass_ratio, slope):
        area = (5 ** (1 - slope) - 90 ** (1 - slope)) / (slope - 1)
        return mass_1_source**-slope / area * 3 * mass_ratio**2

class Predicting(Law):
    priors = Law.priors | {"log10_rate": (-1, 3)}

    def rate(self, log10_rate):
        return 10**log10_rate
"""


@pytest.fixture(autouse=True)
def no_padding(monkeypatch):
    monkeypatch.setattr(segments, "_SHORTEST_SECONDS", 0)


def model(name="Law", source=SOURCE, **overrides):
    channel = own_channel(OwnClass(f"law:{name}", source), overrides)
    return Parametric(name, (("population", channel),), plain.REFERENCE)


def log_density(values, points, masses):
    mass_1, _ = component_masses(points.chirp_mass_source, points.mass_ratio)
    mean, std = values["spin_mean"], values["spin_std"]
    spins = np.array([points.spin_1z, points.spin_2z])
    area = np.diff(stats.norm.cdf([-0.99, 0.99], mean, std)) * np.sqrt(2 * np.pi) * std
    normal = np.where(abs(spins) <= 0.99, np.exp(-0.5 * ((spins - mean) / std) ** 2) / area, 0)
    density = masses(mass_1, points.mass_ratio) * mass_1 / points.chirp_mass_source
    return np.log(density * normal.prod(0) * (1 + points.redshift) ** values["kappa"])


@dataclass
class Grid:
    log_likelihood: np.ndarray
    variance: np.ndarray
    slope: np.ndarray


@pytest.fixture(scope="module")
def grid():
    slopes, means = 1.1 + 6.9 * CENTRES, 1.4 * CENTRES - 0.7
    law, n = OwnClass("law:Law", SOURCE).instance, len(DATASET.events)
    value = variance = 0
    for index, (_, points) in enumerate(DATASET.groups()):
        mass_1, _ = component_masses(points.chirp_mass_source, points.mass_ratio)
        masses = law.masses(mass_1, points.mass_ratio, slopes[:, None]) * (
            (mass_1 > 5) & (mass_1 < 90)
        )
        with np.errstate(divide="ignore"):
            rest = points.weight * np.exp(
                [
                    log_density(
                        {"spin_mean": m, "spin_std": 0.25, "kappa": 1}, points, lambda *_: 1
                    )
                    for m in means
                ]
            )
        total, squares = masses @ rest.T, masses**2 @ (rest**2).T
        value = value + np.log(total) * (1 if index < n else -n)
        relative = squares / total**2
        variance = variance + (relative - 1 / len(points) if index < n else n**2 * relative)
    return Grid(value, variance, slopes[:, None] + 0 * means)


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32))
def test_the_likelihood_of_power_law_peak_anywhere_in_the_prior(seed):
    channel = PowerLawPeak.with_ranges({"min_mass": (2, 6)})
    fitted = Parametric("power_law_peak", (("population", channel),), plain.REFERENCE)
    position = np.r_[1, np.random.default_rng(seed).standard_normal(11)][None]
    values = fitted.values(position[0, 1:])
    expected, variance, _ = plain.likelihood(
        values,
        DATASET,
        lambda _, at: log_density(values, at, lambda *m: plain.power_law_peak(*m, **values)),
    )
    found = Walker(Target(DATASET, fitted)).evaluate(position)
    assert found["log_likelihood_total"] == pytest.approx(expected, abs=1e-3)
    assert found["likelihood_variance"] == pytest.approx(variance, rel=1e-3)


def test_the_posterior_and_the_evidence_agree_with_quadrature(grid):
    """Under a limit that cuts off part of the posterior."""
    weights = np.exp(grid.log_likelihood - logsumexp(grid.log_likelihood))
    limit = np.quantile(grid.variance, 0.6, weights=weights, method="inverted_cdf")
    target, passes = Target(DATASET, model(), limit), grid.variance <= limit
    kept, survey = solved.chains(target, 0, ess=1000)
    slope = target.model.parameters(stack(kept, "position"))["slope"]
    expected = np.average(grid.slope, weights=weights * passes)
    # A twentieth of a cell, for the grid's own error at the limit's edge.
    assert slope.mean() == pytest.approx(expected, abs=4 * array_stats.mcse(slope) + 0.006)
    share = measure_share(target, survey, np.random.SeedSequence(0))
    assert share["variance_share"] == pytest.approx(
        passes.mean(), abs=4 * share["variance_share_error"]
    )
    result = solved.evidence(target, 1, 0.03)
    truth = logsumexp(grid.log_likelihood[passes]) - np.log(passes.size)
    assert result["log_evidence"] == pytest.approx(truth, abs=4 * result["log_evidence_error"])


def test_a_rate_predicted_under_the_usual_prior_has_the_evidence_of_a_marginalised_one(grid):
    assert RATE_PRIOR == (0.1, 1000)
    dataset = Dataset(DATASET.events, DATASET.injections.reweighted(1e-2), DATASET.coverage)
    target = Target(dataset, model("Predicting"), np.inf)
    result = solved.evidence(target, 2, 0.03)
    truth = logsumexp(grid.log_likelihood) - np.log(grid.slope.size) + 6 * np.log(100)
    assert result["log_evidence"] == pytest.approx(truth, abs=4 * result["log_evidence_error"])
    kept, _ = solved.chains(target, 3, ess=300)
    events = stack(kept, "rate") * stack(kept, "sensitive_volume")
    assert events.mean() == pytest.approx(6, abs=4 * array_stats.mcse(events))


@pytest.mark.parametrize("beta", [0.4, 1.0])
def test_a_poor_guide_leaves_the_target_as_it_is(beta):
    """With a flat likelihood the target at β is guide^(1 − β)·prior^β."""
    rng, outposts = np.random.default_rng(4), np.array([[[1, -1.5]], [[1, -1.0]], [[1, 2.0]]])
    poor = {"centre": np.ones(1), "root": np.full((1, 1), 0.4), "outposts": outposts}
    walker = Walker(Target(Dataset(()), model(spin_mean=(0, 0))), {"guide": poor})
    recorded = 30 * np.arange(1, 2001)
    walk = walker.walk(outposts[0], np.full(recorded[-1], beta), rng, recorded=recorded)
    x = np.linspace(-12, 12, 6001)
    guide = stats.t(3, 1, 0.4)
    below = np.cumsum(guide.pdf(x) ** (1 - beta) * stats.norm.pdf(x) ** beta)
    latent = walk.draws["position"][:, 0, 1]
    assert stats.kstest(latent, lambda at: np.interp(at, x, below / below[-1])).pvalue > 1e-5
    tilt = stats.norm.logpdf(latent) - guide.logpdf(latent)
    np.testing.assert_allclose(walk.trace[recorded], tilt, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_minor_mode_that_lies_apart_gets_its_share(seed):
    """Only the rate depends on x and y. It is so low that the six events make L go as rate⁶."""
    source = f"""{SOURCE}
class Islands(Law):
    priors = Law.priors | {{"slope": 2, "spin_mean": 0, "x": (0, 1), "y": (0, 1)}}

    def rate(self, x, y):
        major, minor = (1 / (1 + 200 * ((x - at) ** 2 + (y - at) ** 2)) for at in (0.7, 0.25))
        return 1e-8 * (major**6 + minor**6 / 16) ** (1 / 6)
"""
    target = Target(DATASET, model("Islands", source), np.inf)
    kept, _ = solved.chains(target, seed, ess=1000)
    is_minor = target.model.parameters(stack(kept, "position"))["x"] < 0.4
    assert (np.diff(is_minor.astype(int)) > 0).sum(1).min() >= 3  # each chain comes and goes
    assert is_minor.mean() == pytest.approx(1 / 17, abs=4 * array_stats.mcse(1.0 * is_minor))


def test_a_far_mode_that_was_often_seen_leaves_outposts_for_a_nearer_one():
    rng, centres = np.random.default_rng(5), 0.1 * np.array([0, 8, -20])
    latent = 0.1 * rng.standard_normal((600, 4))
    latent[:, 0] += centres.repeat([400, 8, 192])
    modes = [stats.multivariate_normal([at, 0, 0, 0], 0.01).pdf(latent) for at in centres]
    log_likelihood = np.log(np.dot([0.87, 0.1, 0.03], modes)) - stats.norm.logpdf(latent).sum(1)
    positions = np.c_[np.ones(600), latent][:, None]
    draws = {"position": positions, "log_likelihood_total": log_likelihood}
    outposts = fit_guide(positions[:400], [Walk(None, None, draws)])["outposts"][:, 0, 1]
    assert (abs(outposts - centres[1:, None]) < 0.4).sum(1).min() >= 4


def test_a_model_with_every_parameter_fixed_has_its_likelihood_for_evidence():
    target = Target(DATASET, model(slope=(2, 2), spin_mean=(0, 0)), np.inf)
    value = Walker(target).evaluate(np.ones((1, 1)))["log_likelihood_total"]
    assert solved.evidence(target, 0)["log_evidence"] == pytest.approx(value)
    assert judge_chains(target, solved.chains(target, 0, ess=10)[0])["r_hat"] == 1


def test_the_stored_weights_of_the_events_samples_are_the_models_own():
    fitted, position = model(), np.array([[[1, 0.3, -0.2]]])
    values, law = fitted.values(position[0, 0, 1:]), OwnClass("law:Law", SOURCE).instance
    found = fitted.tabulate(position, DATASET)["sample_weight"].values.reshape(6, -1)
    for weights, event in zip(found, DATASET.events, strict=True):
        with np.errstate(divide="ignore"):
            logs = log_density(
                values, event.samples, lambda *m: law.masses(*m, values["slope"]) * (m[0] < 90)
            )
        terms = event.samples.weight * np.exp(logs)
        np.testing.assert_allclose(weights, terms / terms.sum(), rtol=1e-4)


@pytest.mark.parametrize("log10_rate", [-1, 3])
def test_a_predicted_rate_scales_the_variance_only_beyond_the_events_seen(log10_rate):
    position, rate = np.array([[1, 0.3, -0.2]]), {"log10_rate": (log10_rate, log10_rate)}
    dataset = Dataset(DATASET.events, DATASET.injections.reweighted(1e-2), DATASET.coverage)
    usual, found = (
        Walker(Target(dataset, each)).evaluate(position)
        for each in (model(), model("Predicting", **rate))
    )
    excess = found["sensitive_volume"] / len(DATASET.events)
    assert (excess > 1) == (log10_rate == 3)
    expected = max(excess, 1) ** 2 * usual["injection_variance"]
    assert found["injection_variance"] == pytest.approx(expected, rel=1e-4)


def test_an_error_within_the_class_comes_out_of_the_compiled_sampler():
    source = SOURCE.replace("        area =", "        assert slope < 3\n        area =")
    walker = Walker(Target(DATASET, model(source=source), np.inf))
    with pytest.raises(InputError, match="AssertionError at line 9"):
        walker.walk(np.array([[1, -2.0, 0]]), np.zeros(200), np.random.default_rng(0))
