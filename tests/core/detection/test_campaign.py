import pickle
from dataclasses import fields, replace

import numpy as np
import pytest

from tests.core.detection import population
from tests.core.detection.population import injections, volume_time
from vamana_core.detection.antenna import Orientations
from vamana_core.detection.campaign import (
    Epoch,
    SnrTable,
    draw_block,
    optimal_snr,
    sort_conditions,
    tabulate,
)
from vamana_core.detection.noise import NoiseCurve, lal_noise_curve
from vamana_core.errors import InputError
from vamana_core.points import Points

CURVE = lal_noise_curve("aLIGOO3LowT1800545")
HEAVY = ((1.0, 40, 8, 0.1, 0.2, -1, 0.3),)


@pytest.fixture(scope="module")
def found(campaign, table):
    return injections(campaign, table, 3)


def assert_agree(first, second):
    assert abs(first[0] - second[0]) < 3.5 * np.hypot(first[1], second[1])


def test_volume_time_of_the_first_two_runs(campaign, real_data):
    def curve(name):
        hertz, asd = np.loadtxt(real_data / "noise-curves" / f"{name}_asd.txt.gz").T
        return NoiseCurve(hertz, asd**2)

    epochs = tuple(
        Epoch(days, {detector: curve(f"{run}_{detector}") for detector in ("H1", "L1")})
        for run, days in (("O1", 48.6), ("O2", 117.8))
    )
    campaign = replace(campaign, epochs=epochs)
    value, error = volume_time(injections(campaign, tabulate(campaign), 6))
    assert error < 0.01 * value
    assert value == pytest.approx(0.766, abs=0.015 * 0.766 + error)


@pytest.mark.parametrize("observed_snr", [False, True])
def test_volume_time_matches_draws_of_the_population_itself(campaign, table, noisy, observed_snr):
    """The plain sum knows nothing of cells, levels or horizons."""
    campaign, table = noisy if observed_snr else (campaign, table)
    rng, size, furthest = np.random.default_rng(0), 200_000, 2.0
    binaries = replace(population.draw(rng, size, HEAVY), redshift=rng.uniform(0, furthest, size))
    epoch = rng.choice(2, size, p=campaign.days / campaign.days.sum())
    snr = optimal_snr(campaign, table, binaries, Orientations.isotropic(rng, size), epoch)
    seen = snr + observed_snr * rng.normal(size=size) >= campaign.snr_threshold
    terms = seen * campaign.cosmology.merger_volume(binaries.redshift) * furthest * 260 / 365.25
    plain = terms.mean(), terms.std() / np.sqrt(size)
    assert_agree(volume_time(injections(campaign, table, 3), HEAVY), plain)


def test_focused_draws_agree_with_plain_ones_and_go_further(campaign, table, found):
    plain = injections(replace(campaign, focused=False), table, 3, seed=1)
    for components in (population.POPULATION_A, HEAVY):
        assert_agree(volume_time(found, components), volume_time(plain, components))
    assert (volume_time(plain)[1] / volume_time(found)[1]) ** 2 > 5


@pytest.mark.parametrize("mass", [6, 20, 60])
@pytest.mark.parametrize("spin_std", [0.05, 0.3])
def test_realistic_populations_use_many_of_the_injections(found, mass, spin_std):
    value, error = volume_time(found, ((1.0, mass, 0.25 * mass, 0.0, spin_std, -1, 0.1),))
    assert (value / error) ** 2 > 0.015 * len(found)


def test_found_injections_span_the_ranges(found):
    assert found.chirp_mass_source.min() < 2.1
    assert found.chirp_mass_source.max() > 190
    assert found.mass_ratio.min() < 0.06
    for spin in (found.spin_1z, found.spin_2z):
        assert -0.99 <= spin.min() < -0.98
        assert 0.98 < spin.max() <= 0.99
    assert ((found.weight > 0) & np.isfinite(found.weight)).all()


@pytest.mark.parametrize(
    ("name", "low"),
    [
        ("aLIGOEarlyLowSensitivityP1200087", 20.0),
        ("aLIGOAPlusDesignSensitivityT1800042", 10.0),
        ("EinsteinTelescopeP1600143", 5.0),
        ("CosmicExplorerP1600143", 5.0),
    ],
)
def test_nothing_is_detected_beyond_a_horizon(campaign, name, low):
    """Binaries in the best direction, from just beyond their cell's horizon to far beyond."""
    epoch = Epoch(1.0, {"H1": lal_noise_curve(name)})
    campaign = replace(campaign, epochs=(epoch,), frequency_range=(low, 1024.0))
    table, rng, size = tabulate(campaign), np.random.default_rng(0), 8000
    *cell, level = (rng.integers(n, size=size) for n in table.horizons.shape)
    columns, _ = campaign.cells.draw(rng, tuple(cell))
    beyond = np.where(np.arange(size) % 4, 1, rng.uniform(1, 3, size))
    redshift = np.minimum(table.horizons[*cell, level] * beyond, 999)
    binaries = Points(*columns, redshift, np.ones(size))
    epochs, orientations, _ = sort_conditions(campaign, table.loudness).draw(rng, level)
    overhead = (np.full(size, angle) for angle in (-2.08406, np.sin(0.81080)))  # Hanford
    best = Orientations(*overhead, orientations.polarization, orientations.cos_inclination)
    snr = optimal_snr(campaign, table, binaries, best, epochs)
    assert 0.8 * campaign.snr_threshold < snr.max() < campaign.snr_threshold


def test_wider_horizons_find_nothing_more(campaign, table):
    generous = replace(table, horizons=1.5 * table.horizons)
    found = injections(campaign, generous, 1)
    _, cell = campaign.cells.locate(found)
    assert (found.redshift < table.horizons[*cell, 0]).all()


def test_max_redshift_ends_the_population(campaign, table, found):
    near = injections(replace(campaign, max_redshift=0.3), table, 1, seed=1)
    assert near.redshift.max() <= 0.3
    assert_agree(volume_time(near, HEAVY), volume_time(found[found.redshift < 0.3], HEAVY))


def test_block_depends_only_on_its_seed_and_stored_table(campaign, table):
    arrays = {field.name: getattr(table, field.name) for field in fields(table)}
    assert all(array.dtype == np.float64 for array in arrays.values())
    stored = SnrTable(**{name: np.array(array, order="F") for name, array in arrays.items()})
    seed = np.random.SeedSequence(0)
    first = draw_block(campaign, table, seed)
    second = draw_block(pickle.loads(pickle.dumps(campaign)), stored, seed)
    np.testing.assert_equal(first.columns(), second.columns())


def test_equal_curves_are_tabulated_once(table):
    np.testing.assert_equal(table.curves, [[0, 0, -1], [1, 1, 2]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epochs": ()}, "no epochs"),
        ({"epochs": (Epoch(0.0, {"H1": CURVE}),)}, "epoch 1 lasts 0.0 days"),
        ({"epochs": (Epoch(1.0, {}),)}, "no detectors"),
        ({"epochs": (Epoch(1.0, {"H9": CURVE}),)}, "unknown detector 'H9'.*H1"),
        ({"frequency_range": (2.0, 1024.0)}, "epoch 1: H1's noise curve covers"),
        ({"frequency_range": (100.0, 20.0)}, "frequency_range"),
        ({"waveform": "IMRPhenomXZ"}, "unknown waveform"),
        ({"waveform": "TaylorF2"}, "unsupported waveform"),
        ({"chirp_mass_range": (0.0, 50.0)}, "chirp_mass_range"),
        ({"min_mass_ratio": 1.0}, "min_mass_ratio"),
        ({"max_redshift": 0.0}, "max_redshift"),
        ({"snr_threshold": np.nan}, "snr_threshold"),
        ({"snr_threshold": 4.0, "observed_snr": True}, "more than 5"),
        ({"frequency_range": (500.0, 1024.0), "chirp_mass_range": (90.0, 200.0)}, "radiates"),
    ],
)
def test_bad_settings_name_their_cause(campaign, change, message):
    with pytest.raises(InputError, match=message):
        replace(campaign, **change)


def test_horizon_beyond_the_cosmology_is_refused(campaign):
    epoch = Epoch(1.0, {"E1": lal_noise_curve("EinsteinTelescopeP1600143")})
    settings = {"frequency_range": (5.0, 1024.0), "snr_threshold": 1e-3}
    with pytest.raises(InputError, match="Set max_redshift"):
        tabulate(replace(campaign, epochs=(epoch,), **settings))
