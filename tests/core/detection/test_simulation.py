from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest, norm

from tests.core import channels
from tests.core.detection import population
from vamana_core.detection import simulation
from vamana_core.detection.antenna import Orientations
from vamana_core.detection.campaign import snr_at_one_gpc
from vamana_core.detection.measurement import Measurement
from vamana_core.detection.simulation import SIMULATED_PRIOR, detect_binaries, simulate_events
from vamana_core.errors import InputError
from vamana_core.points import Points, chirp_mass
from vamana_core.sampling_prior import weigh_samples

KAPPA = 2.0
QUANTITIES = ("chirp_mass_source", "mass_ratio", "spin_1z", "spin_2z", "chi_eff", "redshift")
LEAST_P = 0.01 / len(QUANTITIES)  # a false alarm in one of a hundred seeds


def simulate(noisy, n_events, n_samples, draw=population.draw):
    settings = {"n_events": n_events, "n_samples": n_samples, "kappa": KAPPA}
    return simulate_events(draw, *noisy, seed=np.random.SeedSequence(0), **settings)


def weighted(points):
    return points.weight * population.density(points) * (1 + points.redshift) ** KAPPA


@pytest.fixture(scope="module")
def events(noisy):
    return simulate(noisy, 300, 500)


def least_p_value(events, samples, weights):
    """Of the truths' ranks among weighted samples, against a uniform distribution."""
    ranks = [
        [
            np.average(getattr(s, name) < getattr(event.truth, name), weights=w)
            for name in QUANTITIES
        ]
        for event, s, w in zip(events, samples, weights, strict=True)
    ]
    return min(kstest(column, "uniform").pvalue for column in np.transpose(ranks))


def test_ranks_are_uniform_once_the_population_replaces_the_prior(noisy, events):
    samples = [weigh_samples(e.samples, SIMULATED_PRIOR, noisy[0].cosmology) for e in events]
    assert least_p_value(events, samples, map(weighted, samples)) > LEAST_P
    prior_left_in = [weighted(replace(s, weight=1.0)) for s in samples]
    assert least_p_value(events, samples, prior_left_in) < LEAST_P


def test_events_are_distributed_as_the_injections_predict(noisy, events):
    found = population.injections(*noisy, 3)
    assert min(event.observed_snr for event in events) >= noisy[0].snr_threshold
    assert least_p_value(events, len(events) * [found], len(events) * [weighted(found)]) > LEAST_P


@pytest.mark.slow
def test_each_binary_may_have_its_own_redshift_evolution(campaign, table):
    def kappa(points):
        return np.where(points.chirp_mass_source < 16, 5.0, -1.0)

    def draw(rng, size):
        binaries = population.draw(rng, size)
        return binaries, kappa(binaries)

    seed = np.random.SeedSequence(0)
    detected, snrs = detect_binaries(draw, campaign, table, n_events=3000, seed=seed)
    assert len(np.unique(detected.chirp_mass_source)) == 3000
    assert snrs.min() >= campaign.snr_threshold
    found = population.injections(campaign, table, 3)
    terms = found.weight * population.density(found) * (1 + found.redshift) ** kappa(found)
    for name in ("chirp_mass_source", "redshift"):
        values, expected = getattr(detected, name), getattr(found, name)
        mean = np.average(expected, weights=terms)
        error = np.sqrt(
            ((terms * (expected - mean) / terms.sum()) ** 2).sum() + values.var() / 3000
        )
        assert values.mean() == pytest.approx(mean, abs=3.5 * error)


@pytest.mark.parametrize("name", ["tilted", "both"])
def test_any_growth_and_spins_are_detected_as_the_injections_predict(campaign, table, name):
    model, count = channels.fixed(name), 2000
    seed = np.random.SeedSequence(0)
    detected, _ = detect_binaries(model.draw, campaign, table, n_events=count, seed=seed)
    assert len(np.unique(detected.redshift)) > 0.995 * count
    found = population.injections(campaign, table, 3)
    terms = found.weight * model.density(found)
    for values, expected in [
        *((getattr(detected, name), getattr(found, name)) for name in QUANTITIES),
        (detected.chi_eff * detected.redshift, found.chi_eff * found.redshift),
    ]:
        mean = np.average(expected, weights=terms)
        spread = ((terms * (expected - mean) / terms.sum()) ** 2).sum() + values.var() / count
        assert np.sqrt(spread) < 0.05 * values.std()
        assert values.mean() == pytest.approx(mean, abs=4.5 * np.sqrt(spread))


def test_posterior_matches_prior_draws_weighted_by_the_likelihood(noisy):
    campaign, table = noisy
    rng, size, snr = np.random.default_rng(0), 600_000, 9.0
    data = np.array([1.0, -0.3, 0.1])
    mass_2, mass_1 = np.sort(rng.uniform(15, 250, (2, size)), axis=0)
    spins = rng.random((2, size)) * rng.uniform(-1, 1, (2, size))
    prior = Points(chirp_mass(mass_1, mass_2), mass_2 / mass_1, *spins, np.zeros(size), mass_1)
    cycles = (70 / prior.chirp_mass_source) ** (5 / 3)
    coordinates = np.c_[cycles + np.log(cycles), np.log(prior.mass_ratio), prior.chi_eff]
    misfit = ((data - coordinates) * snr / [4.0, 3.0, 1.2]) ** 2
    prior = prior[rng.random(size) < np.exp(-misfit.sum(1) / 2)]
    prior = prior[np.tile(np.arange(len(prior)), 8)]
    epoch = rng.choice(2, len(prior), p=campaign.days / campaign.days.sum())
    unit = snr_at_one_gpc(campaign, table, prior, Orientations.isotropic(rng, len(prior)), epoch)
    distance = rng.uniform(0, 25, len(prior))
    weight = distance**2 * norm.pdf(snr - unit / distance) * (snr - unit / distance < 5)

    drawn = Measurement(snr, data).sample_posterior(rng, campaign, table, 10_000)
    assert len(np.unique(drawn.mass_1)) >= 0.97 * 10_000
    for expected, samples in (
        (prior.chirp_mass_source, chirp_mass(drawn.mass_1, drawn.mass_2)),
        (prior.mass_ratio, drawn.mass_2 / drawn.mass_1),
        (prior.spin_1z, drawn.spin_1z),
        (prior.spin_2z, drawn.spin_2z),
        (1000 * distance, drawn.luminosity_distance),
    ):
        mean = np.average(expected, weights=weight)
        by_binary = (weight * (expected - mean)).reshape(8, -1).sum(0) / weight.sum()
        error = np.sqrt(by_binary @ by_binary + samples.var() / 10_000)
        assert error < 0.04 * samples.std()
        assert samples.mean() == pytest.approx(mean, abs=4 * error)


def test_same_seed_gives_the_same_events(noisy):
    first, second = simulate(noisy, 2, 50), simulate(noisy, 2, 50)
    assert [len(event.truth) for event in first] == [1, 1]
    np.testing.assert_equal([vars(e.samples) for e in first], [vars(e.samples) for e in second])


def test_campaign_must_detect_on_the_observed_snr(campaign, table):
    with pytest.raises(InputError, match="observed_snr"):
        simulate((campaign, table), 1, 1)


def test_undetectable_population_is_refused(noisy, monkeypatch):
    def too_heavy(rng, size):
        return replace(population.draw(rng, size), chirp_mass_source=np.full(size, 500.0))

    monkeypatch.setattr(simulation, "_MAX_BARREN_BATCHES", 2)
    with pytest.raises(InputError, match="chirp_mass_range"):
        simulate(noisy, 1, 1, too_heavy)
