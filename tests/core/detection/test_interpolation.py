from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.detection.direct import direct_power, direct_snr, random_binaries
from vamana_core.detection.antenna import Orientations
from vamana_core.detection.campaign import Epoch, optimal_snr, tabulate
from vamana_core.detection.integration import total_mass
from vamana_core.detection.interpolation import overhead_power
from vamana_core.detection.noise import NoiseCurve, lal_noise_curve
from vamana_core.points import Points

CORE, ELSEWHERE = 1e-3, 5e-3  # in SNR: for total masses of 10 to 235, and for the rest


def snr_errors(campaign, table, binaries, epoch=-1):
    noise = campaign.epochs[epoch].noise
    curves = np.tile(table.curves[epoch].astype(int), (len(binaries), 1))
    fast = overhead_power(table, campaign.waveform, binaries, curves)[:, curves[0] >= 0]
    curves = [noise[detector] for detector in sorted(noise)]
    exact = direct_power(campaign.waveform, binaries, curves, campaign.frequency_range)
    return abs(np.sqrt(fast / exact) - 1)


@pytest.mark.parametrize(
    ("masses", "min_mass_ratio", "tolerance"),
    [((10, 235), 0.05, CORE), ((2, 10), 0.02, ELSEWHERE), ((235, 2500), 0.02, ELSEWHERE)],
)
def test_snrs_match_direct_integration(campaign, table, masses, min_mass_ratio, tolerance):
    binaries = random_binaries(np.random.default_rng(0), 100, masses, min_mass_ratio)
    assert snr_errors(campaign, table, binaries).max() < tolerance


@given(st.floats(10, 235), st.floats(0.02, 1), st.floats(-0.999, 0.999), st.floats(-0.999, 0.999))
def test_edges_are_as_accurate(campaign, table, mass, ratio, spin_1z, spin_2z):
    columns = [mass / total_mass(1.0, ratio), ratio, spin_1z, spin_2z, 0.0, 1.0]
    assert snr_errors(campaign, table, Points(*np.array(columns)[:, None])).max() < CORE


def test_no_corner_of_the_table_is_rough(campaign, table):
    """Against the package's own direct route, which is quick enough to search with."""
    rng = np.random.default_rng(0)
    binaries = random_binaries(rng, 4000, (100, 700), 0.05)
    binaries = replace(binaries, spin_1z=0.99 * np.cos(rng.uniform(0, np.pi, 4000)))
    curves = np.tile(np.arange(3), (4000, 1))
    unused = replace(table, smooth_below=np.full_like(table.smooth_below, -1))
    fast, exact = (overhead_power(t, campaign.waveform, binaries, curves) for t in (table, unused))
    errors = abs(np.sqrt(fast / exact) - 1).max(1)
    assert np.mean(errors > 0) > 0.8  # most come from the table
    assert errors.max() < CORE


def test_network_snr_matches_lal(campaign, table):
    rng = np.random.default_rng(0)
    binaries = replace(random_binaries(rng, 20, (10, 100), 0.1), redshift=rng.uniform(0.01, 1, 20))
    orientations = Orientations.isotropic(rng, 20)
    distance = campaign.cosmology.luminosity_distance(binaries.redshift)
    for index, epoch in enumerate(campaign.epochs):
        snr = optimal_snr(campaign, table, binaries, orientations, np.full(20, index))
        exact = direct_snr(campaign, binaries, orientations, epoch.noise) / distance
        assert snr == pytest.approx(exact, rel=CORE)


def test_binary_that_ends_below_the_band_is_silent(campaign, table):
    binaries = random_binaries(np.random.default_rng(0), 5, (4000, 1e5), 0.1)
    assert not overhead_power(table, campaign.waveform, binaries, np.zeros((5, 1), int)).any()


def test_hundreds_of_curves_share_one_basis(campaign):
    rng = np.random.default_rng(0)
    hertz = np.arange(10, 1100, 0.5)
    base = 1 / lal_noise_curve("aLIGO175MpcT1800545").inverse(hertz)

    def varied():
        wall = 1 + (rng.uniform(15, 40) / hertz) ** rng.uniform(4, 10)
        line = 1 + 1e3 * np.exp(-((hertz - rng.uniform(25, 200)) ** 2))
        return NoiseCurve(hertz, base * rng.uniform(0.5, 4) * wall * line)

    epochs = tuple(Epoch(1.0, {"H1": varied(), "L1": varied()}) for _ in range(100))
    campaign = replace(campaign, epochs=epochs)
    table = tabulate(campaign)
    assert sum(array.nbytes for array in vars(table).values()) < 100e6
    for epoch in (0, 57, 99):
        binaries = random_binaries(rng, 15, (10, 235), 0.1)
        assert snr_errors(campaign, table, binaries, epoch).max() < CORE


def test_measured_curves_with_lines(campaign, real_data):
    folder = real_data / "noise-curves"
    hertz, asd = np.loadtxt(folder / "O1_L1_asd.txt.gz").T
    with_placeholders = NoiseCurve(*np.loadtxt(folder / "O3a_H1_psd_GW190828_063405.dat").T)
    noise = {"H1": with_placeholders, "L1": NoiseCurve(hertz, asd**2)}
    campaign = replace(campaign, epochs=(Epoch(1.0, noise),), frequency_range=(20.0, 400.0))
    binaries = random_binaries(np.random.default_rng(0), 50, (10, 235), 0.1)
    assert snr_errors(campaign, tabulate(campaign), binaries).max() < CORE


def test_other_waveform_and_band(campaign):
    epoch = Epoch(1.0, {"E1": lal_noise_curve("EinsteinTelescopeP1600143")})
    campaign = replace(
        campaign, epochs=(epoch,), waveform="IMRPhenomD", frequency_range=(5.0, 512.0)
    )
    binaries = random_binaries(np.random.default_rng(0), 50, (10, 235), 0.1)
    assert snr_errors(campaign, tabulate(campaign), binaries).max() < CORE
