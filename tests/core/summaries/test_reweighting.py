import numpy as np
import pytest
import xarray as xr
from scipy.stats import norm

from tests.core.summaries.mixtures import draws_of, flat_injections, measured_catalogue
from vamana_core.dataset import make_dataset
from vamana_core.models.chirp_mass_mixture import Components
from vamana_core.reference import fit_reference
from vamana_core.summaries.influence import compare_without, left_out_weights
from vamana_core.summaries.reweighting import (
    events_by_draw,
    predictive_checks,
    reweighted_events,
    tally,
)


def rows(mean=20.0):
    return [(0.7, mean, 4, 0.1, 0.15, -2, 0.2, 0), (0.3, 9, 1, 0, 0.15, -1, 0.2, 0)]


@pytest.fixture(scope="module")
def dataset():
    events, _ = measured_catalogue(Components.of(rows()), 80, n_samples=100)
    return make_dataset(events, flat_injections(20_000))


def test_events_are_weighted_by_each_draw_in_turn(dataset):
    rng, positions = np.random.default_rng(0), [rows(16), rows(24)]
    tallied = tally(draws_of(*positions), dataset, rng)
    events = reweighted_events(dataset, tallied.posteriors, 4000, rng)
    for row in (0, 41, 79):
        samples = dataset.events[row].samples
        terms = np.array([samples.weight * Components.of(p).density(samples) for p in positions])
        expected = (terms / terms.sum(1, keepdims=True)).mean(0)
        np.testing.assert_allclose(tallied.posteriors[row], expected, rtol=1e-4, atol=1e-12)
        drawn = events["chirp_mass_source"][row]
        mean = expected @ samples.chirp_mass_source
        assert drawn.mean() == pytest.approx(mean, abs=4 * float(drawn.std()) / np.sqrt(4000))
    # An event's mass ratio is exact here, which shows that each sample is that event's own.
    own = [event.samples.mass_ratio[0] for event in dataset.events]
    np.testing.assert_array_equal(events_by_draw(dataset, tallied)["mass_ratio"], [own, own])


@pytest.mark.parametrize("selection", [True, False])
def test_predictive_checks_pass_the_truth_and_fail_another_population(dataset, selection):
    dataset = dataset if selection else make_dataset(dataset.events, None)

    def p_values(mean):
        population, rng = draws_of(*[rows(mean)] * 20), np.random.default_rng(0)
        tallied, reference = tally(population, dataset, rng), fit_reference(dataset)
        checks = predictive_checks(population, dataset, tallied, reference, rng)
        return [float(checks[name]["p_value"]) for name in ("chirp_mass_source", "mass_ratio")]

    assert min(p_values(20)) > 0.01
    assert p_values(28)[0] < 0.01


def test_reweighting_leaves_an_observation_out_of_a_normal_mean():
    data = np.array([-1.2, -0.4, 0.1, 0.3, 0.5, 0.9, 1.1, 2.5])
    draws = np.random.default_rng(0).normal(data.mean(), len(data) ** -0.5, 20_000)
    weights, quality = left_out_weights(norm.logpdf(data[:, None], draws), 1.0)
    others = (data.sum() - data) / (len(data) - 1)
    curves = xr.Dataset({"log_rate": ("draw", draws)})
    change = compare_without(curves, curves, weights)
    tolerance = 4 / np.sqrt(quality["ess"].values.min())
    expected = (others - data.mean()) * np.sqrt(len(data))
    np.testing.assert_allclose(change["shift_rate"], expected, atol=tolerance)
    np.testing.assert_allclose(np.log(change["rate_median"]), others, atol=tolerance / 2)
    predictive = norm.logpdf(data, others, np.sqrt(1 + 1 / (len(data) - 1)))
    np.testing.assert_allclose(quality["log_predictive"], predictive, atol=tolerance)
    assert quality["pareto_k"].max() < 0.7


def test_an_observation_that_decides_the_fit_has_a_high_pareto_k():
    draws = np.random.default_rng(0).normal(0, 1, 4000)
    _, quality = left_out_weights(norm.logpdf(0, draws, 1.0)[None] * 1.5, 1.0)
    assert quality["pareto_k"].item() > 0.7


def test_a_chain_that_stood_still_is_unreliable_and_no_error():
    weights, quality = left_out_weights(np.zeros((1, 100)), 1.0)
    np.testing.assert_allclose(weights, 0.01)
    assert quality["pareto_k"].item() == np.inf
