from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import kstest, norm

from tests.core.summaries.mixtures import (
    Known,
    draws_of,
    exact_catalogue,
    flat_injections,
    measured_catalogue,
)
from vamana_core.dataset import make_dataset
from vamana_core.distributions import power_law_cdf, power_law_pdf
from vamana_core.populations import TOYS
from vamana_core.reference import fit_reference
from vamana_core.summaries.featureless import featureless_population, null_catalogue
from vamana_core.summaries.peaks import false_alarm_probability, find_peaks
from vamana_core.summaries.response import respond
from vamana_core.summaries.reweighting import tally

IA, IB = TOYS["toy_ia"], TOYS["toy_ib"]
WINDOWS = [(16, 24), (24, 36)]
PAPERS = partial(power_law_pdf, slope=2, low=6, high=46)


def peaks_of(population, dataset, **options):
    reference = fit_reference(dataset)
    terms = tally(population, dataset, np.random.default_rng(0)).terms
    response = respond(
        dataset,
        terms,
        lambda mass: population.marginal("chirp_mass_source", mass, {}, 0).mean(0),
        reference,
    )
    return find_peaks(population, dataset, response, reference, **options)


def masses_of(dataset):
    return np.array([np.median(event.samples.chirp_mass_source) for event in dataset.events])


@pytest.fixture(scope="module")
def toy_ib():
    dataset = exact_catalogue(IB, 1000)
    return dataset, peaks_of(Known(IB), dataset, windows=WINDOWS, rivals={"paper": PAPERS})


def test_window_sums_are_the_papers(toy_ib):
    dataset, peaks = toy_ib
    mass = masses_of(dataset)
    for (low, high), score, paper in zip(WINDOWS, peaks["score_paper"], [97.9, 43.5], strict=True):
        gains = np.log(IB.chirp_mass_pdf(mass) / PAPERS(mass)) * (low < mass) * (mass < high)
        assert score == pytest.approx(gains.sum(), abs=0.15)  # masses are binned to 0.4%
        assert score == pytest.approx(paper, abs=3 * gains.std() * np.sqrt(len(mass)))


def test_score_is_the_loss_to_the_best_power_law_in_the_window(toy_ib):
    dataset, peaks = toy_ib
    mass, (low, high) = masses_of(dataset), WINDOWS[0]
    grid, inside = np.linspace(low, high, 2001), (low < mass) & (mass < high)
    outside = 1 - np.trapezoid(IB.chirp_mass_pdf(grid), grid)

    def loss(line):
        share, slope = line
        replaced = share * power_law_pdf(mass[inside], slope, low, high)
        ratio = np.log(IB.chirp_mass_pdf(mass[inside]) / replaced).sum()
        return ratio + len(mass) * np.log(outside + share)

    best = minimize(loss, [0.2, 0.5], bounds=[(0.01, 1), (-5, 5)])
    assert peaks["score"][0] == pytest.approx(best.fun, abs=0.3)


def test_peaks_are_found_where_they_are():
    rng = np.random.default_rng(0)
    rest = (0.1, 0.2, -2, 0.1, 0)
    centres = rng.normal([10, 30], [0.2, 1.0], (2000, 2))
    population = draws_of(*([(0.8, a, 1, *rest), (0.2, b, 3, *rest)] for a, b in centres))
    truth = draws_of([(0.8, 10, 1, *rest), (0.2, 30, 3, *rest)]).components
    one = type(truth)(*(values[0] for values in vars(truth).values()))
    peaks = peaks_of(population, exact_catalogue(one, 60))
    found = peaks[["position_05", "position_median", "position_95"]].to_dataarray()
    np.testing.assert_allclose(found, np.quantile(centres, [0.05, 0.5, 0.95], 0), rtol=0.004)
    assert peaks["n_events"].sum() == 60
    assert (peaks["probability"] > 0.99).all()
    assert (peaks["score"] > 0).all()


@pytest.fixture(scope="module")
def measured():
    events, _ = measured_catalogue(IA, 300)
    dataset = make_dataset(events, flat_injections(20_000))
    return dataset, fit_reference(dataset)


def test_a_cut_off_is_no_peak(measured):
    dataset, reference = measured
    assert reference.chirp_mass_low < 7
    peaks = peaks_of(Known(IA), dataset, windows=[(reference.chirp_mass_low, 14)])
    assert peaks["score"].item() < 0.1  # the truth is among the power laws, so none loses to it


def test_the_featureless_population_finds_the_true_ends(measured):
    null = featureless_population(*measured)
    # About three standard errors, for 300 events with errors of 10%.
    assert null.chirp_mass_low == pytest.approx(8, abs=0.45)
    assert null.chirp_mass_high == pytest.approx(46, abs=9)
    assert null.chirp_mass_slope == pytest.approx(2.5, abs=0.45)


def test_null_catalogues_differ_from_the_real_one_in_mass_alone(measured):
    dataset, reference = measured
    null = null_catalogue(dataset, reference, np.random.SeedSequence(0))
    real = {event.name: event.samples for event in dataset.events}
    assert sorted(event.name for event in null.events) == sorted(real)
    for event in null.events:
        before, after = real[event.name], event.samples
        assert np.ptp(after.chirp_mass_source / before.chirp_mass_source) < 1e-12
        assert np.array_equal(after.spin_1z, before.spin_1z)
    assert np.array_equal(null.injections.weight, dataset.injections.weight)


def test_null_catalogues_are_measured_as_real_ones_are():
    """The real one has peaks. Its nulls must look like measurements of a power law."""
    events, _ = measured_catalogue(IB, 500, error=0.2, n_samples=100)
    dataset = make_dataset(events, flat_injections(20_000))
    null = featureless_population(dataset, fit_reference(dataset))
    catalogues = [null_catalogue(dataset, null, np.random.SeedSequence(n)) for n in range(8)]
    found = np.concatenate([masses_of(catalogue) for catalogue in catalogues])
    exact = partial(
        power_law_cdf,
        slope=null.chirp_mass_slope,
        low=null.chirp_mass_low,
        high=null.chirp_mass_high,
    )
    # Errors spill some events below the power law's end, which exact masses would never do.
    errors = np.exp(0.2 * norm.ppf((np.arange(400) + 0.5) / 400))
    for mass in (0.85 * null.chirp_mass_low, null.chirp_mass_low, 17, 23, null.chirp_mass_high):
        expected = exact(mass / errors).mean()
        # A pivot drawn under the power law shifts ln Mc by (slope − 1)·0.2², under 0.01.
        error = np.sqrt(expected * (1 - expected) / len(found))
        assert np.mean(found < mass) == pytest.approx(expected, abs=4 * error + 0.005)
    assert np.mean(found < null.chirp_mass_low) > 0.02


def test_exact_null_catalogues_follow_the_power_law(toy_ib):
    dataset, _ = toy_ib
    null = featureless_population(dataset, fit_reference(dataset))
    shape = null.chirp_mass_slope, null.chirp_mass_low, null.chirp_mass_high
    found = masses_of(null_catalogue(dataset, null, np.random.SeedSequence(0)))
    assert kstest(power_law_cdf(found, *shape), "uniform").pvalue > 0.01
    in_peak = [np.sum(abs(masses - 20) < 2) for masses in (found, masses_of(dataset))]
    assert in_peak[1] - in_peak[0] > 2 * np.sqrt(in_peak[0])


def test_false_alarm_probability_counts_ties_and_is_never_zero():
    nulls = np.array([-np.inf, 1.0, 2.0, 3.0])
    found = false_alarm_probability(np.array([9.0, 2.0, -5.0]), nulls)
    assert found.tolist() == [1 / 5, 3 / 5, 4 / 5]
