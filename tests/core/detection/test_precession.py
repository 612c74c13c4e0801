from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ks_2samp

from tests.core.detection import population
from tests.core.detection.direct import direct_precessing_snr, random_binaries
from vamana_core.detection import campaign as campaigns
from vamana_core.detection.antenna import Orientations
from vamana_core.detection.campaign import (
    Epoch,
    optimal_snr,
    snr_at_one_gpc,
    sort_conditions,
    tabulate,
)
from vamana_core.detection.noise import lal_noise_curve
from vamana_core.detection.precession import Precession
from vamana_core.detection.simulation import detect_binaries, simulate_events
from vamana_core.errors import InputError
from vamana_core.points import Points

HANFORD = (-2.08406, np.sin(0.81080))
UNEQUAL = ((1.0, 30, 7, 0.0, 0.2, 0.5, 0.1),)


@pytest.fixture(scope="module")
def precessing(campaign):
    campaign = replace(campaign, waveform="IMRPhenomXPHM")
    return campaign, tabulate(campaign)


def one_detector(campaign, name, low):
    epoch = Epoch(1.0, {"H1": lal_noise_curve(name)})
    settings = {"waveform": "IMRPhenomXPHM", "frequency_range": (low, 1024.0)}
    campaign = replace(campaign, epochs=(epoch,), **settings)
    return campaign, tabulate(campaign)


def test_in_plane_spins_complete_an_isotropic_spin():
    rng, size = np.random.default_rng(0), 20_000
    direction = rng.normal(size=(size, 2, 3))
    spins = (
        direction * (rng.uniform(0, 0.99, (size, 2)) / np.linalg.norm(direction, axis=2))[..., None]
    )
    ones = np.ones(size)
    drawn = Precession.isotropic(rng, Points(ones, ones, *spins[..., 2].T, ones, ones)).in_plane
    for rows in (abs(spins[..., 2]) < 0.1, abs(spins[..., 2]) > 0.4):
        for axis in range(2):
            assert ks_2samp(drawn[rows][:, axis], spins[rows][:, axis]).pvalue > 0.01 / 4
    assert (np.hypot(np.linalg.norm(drawn, axis=2), spins[..., 2]) <= 0.99 + 1e-12).all()


def assert_matches_a_fine_grid(campaign, table, masses, size, n_nodes):
    rng, epoch = np.random.default_rng(0), len(campaign.epochs) - 1
    binaries = random_binaries(rng, size, masses, 0.05)
    angles, spins = Orientations.isotropic(rng, size), Precession.isotropic(rng, binaries)
    snr = snr_at_one_gpc(campaign, table, binaries, angles, np.full(size, epoch), spins)
    noise = campaign.epochs[epoch].noise
    errors = abs(snr / direct_precessing_snr(campaign, binaries, angles, spins, noise, n_nodes) - 1)
    assert np.median(errors) < 1e-3
    assert np.quantile(errors, 0.99) < 0.01


@pytest.mark.slow
def test_snrs_match_all_modes_on_a_fine_grid(precessing):
    assert_matches_a_fine_grid(*precessing, (10, 600), 200, 3000)


def test_a_detector_that_is_off_and_a_binary_below_the_band_add_nothing(precessing):
    campaign, _ = precessing
    rng = np.random.default_rng(0)
    binaries = random_binaries(rng, 6, (100, 200), 0.3)
    angles, spins = Orientations.isotropic(rng, 6), Precession.isotropic(rng, binaries)
    epoch = np.zeros(6, int)
    exact = direct_precessing_snr(campaign, binaries, angles, spins, campaign.epochs[0].noise)
    np.testing.assert_allclose(
        snr_at_one_gpc(*precessing, binaries, angles, epoch, spins), exact, 0.01
    )
    far = replace(binaries, redshift=np.full(6, 50.0))
    assert not snr_at_one_gpc(*precessing, far, angles, epoch, spins).any()


def assert_nothing_beyond_the_horizons(campaign, table, size, least=0.7):
    """Binaries overhead and just beyond their horizon or further, half with the largest spins."""
    rng = np.random.default_rng(0)
    *cell, level = (rng.integers(n, size=size) for n in table.horizons.shape)
    columns, _ = campaign.cells.draw(rng, tuple(cell))
    beyond = np.where(np.arange(size) % 4, 1, rng.uniform(1, 3, size))
    binaries = Points(*columns, np.minimum(table.horizons[*cell, level] * beyond, 999), beyond)
    epochs, angles, _ = sort_conditions(campaign, table.loudness).draw(rng, level)
    cosine = np.where(rng.random(size) < 0.3, 1, angles.cos_inclination)
    best = Orientations(*(np.full(size, x) for x in HANFORD), angles.polarization, cosine)
    spins = Precession.isotropic(rng, binaries)
    room = np.sqrt(0.99**2 - np.transpose(columns[2:]) ** 2)
    spins.in_plane[::2] *= (room / np.linalg.norm(spins.in_plane, axis=2))[::2, :, None]
    snr = optimal_snr(campaign, table, binaries, best, epochs, spins)
    assert least * campaign.snr_threshold < snr.max() < campaign.snr_threshold


def test_nothing_is_detected_beyond_a_horizon(precessing):
    assert_nothing_beyond_the_horizons(*precessing, 4000, least=0.5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "low"),
    [
        ("aLIGOO3LowT1800545", 20.0),
        ("aLIGOEarlyLowSensitivityP1200087", 20.0),
        ("aLIGOAPlusDesignSensitivityT1800042", 10.0),
        ("EinsteinTelescopeP1600143", 5.0),
    ],
)
def test_other_detectors_keep_their_horizons_and_accuracy(campaign, name, low):
    campaign, table = one_detector(campaign, name, low)
    assert_nothing_beyond_the_horizons(campaign, table, 10_000)
    assert_matches_a_fine_grid(campaign, table, (30, 1000), 200, 6000)


@pytest.mark.slow
def test_the_screen_loses_nothing_even_when_it_guesses_badly(precessing, monkeypatch):
    """The same draws are found with every one tried, and with a chance that follows q."""
    monkeypatch.setattr(campaigns, "BLOCK_SIZE", 12_000)

    def found(chance):
        monkeypatch.setattr(campaigns, "chance_of_trial", chance)
        return population.injections(*precessing, 1)

    usual = population.injections(*precessing, 1)
    everything = found(lambda binaries, *_: np.ones(len(binaries)))
    bad = found(lambda binaries, *_: binaries.mass_ratio / 2)
    weights = dict(zip(everything.redshift, everything.weight, strict=True))
    for some, least in ((usual, 0.97), (bad, 0.2)):
        copies = some.weight / [weights[redshift] for redshift in some.redshift]
        error = np.sqrt((copies * (copies - 1)).sum() + 2)
        assert copies.sum() == pytest.approx(len(everything), abs=3.5 * error)
        assert len(some) > least * len(everything)


@pytest.mark.slow
def test_volume_time_matches_draws_of_the_population_itself(precessing):
    """The plain sum knows nothing of cells, horizons or the screen."""
    campaign, table = precessing
    rng, size, furthest = np.random.default_rng(0), 40_000, 1.6
    redshift = furthest * rng.random(size) ** 2
    binaries = replace(population.draw(rng, size, UNEQUAL), redshift=redshift)
    epoch = rng.choice(2, size, p=campaign.days / campaign.days.sum())
    angles = replace(Orientations.isotropic(rng, size), cos_inclination=rng.uniform(-1, 1, size))
    snr = optimal_snr(campaign, table, binaries, angles, epoch, Precession.isotropic(rng, binaries))
    volume = campaign.cosmology.merger_volume(redshift) * 2 * np.sqrt(furthest * redshift)
    terms = (snr >= campaign.snr_threshold) * volume * campaign.days.sum() / 365.25
    value, error = population.volume_time(population.injections(*precessing, 4), UNEQUAL)
    error = np.hypot(error, terms.std() / np.sqrt(size))
    assert error < 0.04 * value
    assert value == pytest.approx(terms.mean(), abs=3.5 * error)


def test_binaries_are_detected_but_get_no_mock_posteriors(precessing):
    settings = {"n_events": 1, "seed": np.random.SeedSequence(0)}
    _, snrs = detect_binaries(population.draw, *precessing, **settings)
    assert snrs.min() >= precessing[0].snr_threshold
    with pytest.raises(InputError, match='waveform = "IMRPhenomXAS"'):
        simulate_events(population.draw, *precessing, n_samples=1, **settings)
