import numpy as np
import pytest

from vamana_core.detection.noise import NoiseCurve, lal_curve_names, lal_noise_curve
from vamana_core.errors import InputError

HERTZ = np.arange(0.0, 2048.0, 0.25)
FLAT = np.full(len(HERTZ), 1e-46)


def test_every_lal_curve_passes_the_checks():
    assert {"aLIGOZeroDetHighPower", "EinsteinTelescopeP1600143"} <= set(lal_curve_names())
    for name in lal_curve_names():
        lal_noise_curve(name).check(20.0, 4096.0)


def test_names_ignore_case_and_prefix():
    curve = lal_noise_curve("aLIGO175MpcT1800545")
    assert lal_noise_curve("simnoisepsdALIGO175mpct1800545") is curve


@pytest.mark.parametrize("name", ["aLIGO175Mpc", "aLIGO175MpcT180054S"])
def test_unknown_name_suggests_the_nearest(name):
    with pytest.raises(InputError, match="Did you mean 'aLIGO175MpcT1800545'"):
        lal_noise_curve(name)


def test_lal_curve_is_not_extended_below_its_table():
    with pytest.raises(InputError, match="covers 9 to"):
        lal_noise_curve("aLIGOEarlyHighSensitivityP1200087").check(5.0, 1024.0)


@pytest.mark.parametrize("filler", [np.inf, 0.5, 0.0, np.nan, -1.0])
def test_anything_may_lie_outside_the_band(filler):
    curve = NoiseCurve(HERTZ, np.where((HERTZ < 20) | (HERTZ >= 1024), filler, FLAT))
    curve.check(20.0, 1023.75)
    assert curve.inverse(np.array([20.0, 100.1, 1023.75])) == pytest.approx(1e46)


def test_a_notch_carries_no_weight():
    curve = NoiseCurve(HERTZ, np.where(abs(HERTZ - 60) < 1, np.inf, FLAT))
    curve.check(20.0, 1024.0)
    assert 0 < curve.inverse(np.array([60.1]))[0] < 1e-30 * 1e46


@pytest.mark.parametrize(
    ("frequency", "psd", "message"),
    [
        (HERTZ, FLAT**0.5, "an ASD given as a PSD"),
        (HERTZ, FLAT**2, "a PSD given as an ASD"),
        (HERTZ[:2001], FLAT[:2001], "0 to 500 Hz, which does not span"),
        (HERTZ, np.where(HERTZ < 30, 0.5, FLAT), "covers 30 to"),
        (HERTZ, np.where(HERTZ == 60, np.nan, FLAT), "NaN at 60 Hz"),
        (HERTZ, np.where(HERTZ == 60, -FLAT, FLAT), "negative at 60 Hz"),
        (HERTZ, np.where(HERTZ == 60, 0, FLAT), "zero at 60 Hz"),
        (HERTZ[::-1], FLAT, "do not increase"),
        (HERTZ, HERTZ, "columns and units"),
        (HERTZ[:1], FLAT[:1], "two or more rows"),
    ],
)
def test_bad_curves_name_their_cause(frequency, psd, message):
    with pytest.raises(InputError, match=message):
        NoiseCurve(frequency, psd).check(20.0, 1024.0)
