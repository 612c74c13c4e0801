import lal
import numpy as np
import pytest

from tests.core.detection.direct import direct_projection
from vamana_core.detection.antenna import (
    Orientations,
    detector_response,
    greatest_projection,
    projection,
)

DETECTORS = sorted(lal.cached_detector_by_prefix)
RESPONSE = np.array([detector_response(prefix) for prefix in DETECTORS])


def test_projection_matches_lal_for_every_detector():
    orientations = Orientations.isotropic(np.random.default_rng(0), 200)
    expected = direct_projection(DETECTORS, orientations)
    assert projection(RESPONSE, orientations) == pytest.approx(expected, abs=1e-12)


def test_projection_has_its_known_mean_and_bound():
    orientations = Orientations.isotropic(np.random.default_rng(0), 50_000)
    shares = projection(RESPONSE, orientations)
    assert (shares <= greatest_projection(RESPONSE, orientations.cos_inclination)).all()
    hanford = shares[:, DETECTORS.index("H1")]
    assert hanford.mean() == pytest.approx(4 / 25, abs=4 * hanford.std() / np.sqrt(len(hanford)))
