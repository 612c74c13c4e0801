from dataclasses import replace

import pytest

from vamana_core.cosmology import named_cosmology
from vamana_core.detection.campaign import Campaign, Epoch, tabulate
from vamana_core.detection.noise import lal_noise_curve


@pytest.fixture(scope="session")
def campaign():
    """Two epochs that differ in length, sensitivity and detectors."""
    early = lal_noise_curve("aLIGOEarlyHighSensitivityP1200087")
    late, virgo = lal_noise_curve("aLIGOO3LowT1800545"), lal_noise_curve("AdVO3LowT1800545")
    epochs = (
        Epoch(200.0, {"H1": early, "L1": early}),
        Epoch(60.0, {"H1": late, "L1": late, "V1": virgo}),
    )
    return Campaign(epochs, named_cosmology("Planck15"))


@pytest.fixture(scope="session")
def table(campaign):
    return tabulate(campaign)


@pytest.fixture(scope="session")
def noisy(campaign):
    """The campaign that detects on the observed SNR, and its table."""
    campaign = replace(campaign, observed_snr=True)
    return campaign, tabulate(campaign)
