"""Detector noise curves: LAL's models, and the checks that any curve must pass."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

import lal
import lalsimulation
import numpy as np

from vamana_core.errors import InputError
from vamana_core.points import Array

__all__ = ["NoiseCurve", "lal_curve_names", "lal_noise_curve"]

_PREFIX = "SimNoisePSD"
_TABULATED = re.compile(r"([PT]\d{7}|GWINC)$")  # LAL names these after their source
_ONE_NOISE_SOURCE = re.compile(r"Quantum|Thermal|Seismic|Shot")
_STEP = 1 / 16  # Hz
_LAST_FREQUENCY = 4096.0  # LAL extrapolates past the ends of its tables, which all reach this

# Every ground-based detector, built or planned, is at its best well inside these, in 1/Hz.
_QUIETEST, _LOUDEST = 1e-56, 1e-32
_PLACEHOLDER = 1e-15  # files mark the frequencies that they leave out with inf, 1 or 0.5
_EDGE_TOLERANCE = 2e-3  # a curve "to 1024 Hz" often ends one sample short


@dataclass(frozen=True, eq=False)
class NoiseCurve:
    """A one-sided power spectral density in 1/Hz, at increasing frequencies in Hz.

    It is a power law between samples. Outside the band in use it may hold anything.
    """

    frequency: Array
    psd: Array

    def check(self, low: float, high: float, *, name: str = "the noise curve") -> None:
        """Raise `InputError` unless this could be a detector's noise from ``low`` to ``high``."""
        problem = self._problem(low, high)
        if problem:
            raise InputError(f"{name} {problem}")

    def inverse(self, frequency: Array) -> Array:
        """1/PSD at frequencies within a band that passes `check`."""
        usable = (self.frequency > 0) & (self.psd > 0)
        log_psd = np.log(np.minimum(self.psd[usable], 1.0))
        return np.exp(-np.interp(np.log(frequency), np.log(self.frequency[usable]), log_psd))

    def _problem(self, low: float, high: float) -> str | None:
        frequency, psd = self.frequency, self.psd
        if frequency.ndim != 1 or frequency.shape != psd.shape or len(psd) < 2:
            return "needs two or more rows, each a frequency and a spectral density."
        if not (np.isfinite(frequency).all() and (np.diff(frequency) > 0).all()):
            return "has frequencies that do not increase. Sort its rows and drop repeated ones."
        in_band = (low <= frequency) & (frequency <= high)
        for kind, wrong in (("NaN", np.isnan(psd)), ("negative", psd < 0)):
            if (wrong & in_band).any():
                first = frequency[wrong & in_band][0]
                return f"is {kind} at {first:g} Hz. Mend it, or narrow frequency_range."
        known = frequency[(psd > 0) & (psd < _PLACEHOLDER)]
        if not len(known):
            return "holds no value that could be strain noise. Check its columns and units."
        if known[0] > low * (1 + _EDGE_TOLERANCE) or known[-1] < high * (1 - _EDGE_TOLERANCE):
            return (
                f"covers {known[0]:g} to {known[-1]:g} Hz, which does not span the frequency "
                f"range of {low:g} to {high:g} Hz. Narrow frequency_range, or use a wider curve."
            )
        if (psd[in_band] == 0).any():
            first = frequency[in_band & (psd == 0)][0]
            return f"is zero at {first:g} Hz. Mark frequencies to leave out with inf."
        best = 1 / self.inverse(np.r_[low, frequency[in_band], high]).max()
        if best > _LOUDEST:
            return (
                f"has a PSD of {best:.1e} /Hz at best, far above any detector's. "
                "It looks like an ASD given as a PSD: list it under asd."
            )
        if best < _QUIETEST:
            return (
                f"has a PSD as low as {best:.1e} /Hz, far below any detector's. "
                "It looks like a PSD given as an ASD: list it under psd."
            )
        return None


@cache
def lal_curve_names() -> tuple[str, ...]:
    """The names of LAL's model noise curves, without their ``SimNoisePSD`` prefix."""
    names = [name.removeprefix(_PREFIX) for name in dir(lalsimulation) if name.startswith(_PREFIX)]
    return tuple(
        name
        for name in names
        if _TABULATED.search(name) or (f"{name}Ptr" in names and not _ONE_NOISE_SOURCE.search(name))
    )


def lal_noise_curve(name: str) -> NoiseCurve:
    """One of `lal_curve_names`, in any letter case, with or without ``SimNoisePSD``."""
    known = {known.lower(): known for known in lal_curve_names()}
    key = name.lower().removeprefix(_PREFIX.lower())
    if key not in known:
        completions = [other for other in known if key in other]
        nearest = get_close_matches(key, completions or known, n=1, cutoff=0)[0]
        raise InputError(f"LAL has no noise curve {name!r}. Did you mean {known[nearest]!r}?")
    return _model_curve(known[key])


@cache
def _model_curve(name: str) -> NoiseCurve:
    # LAL leaves the first and the last sample at zero.
    length = round(_LAST_FREQUENCY / _STEP) + 2
    series = lal.CreateREAL8FrequencySeries("", 0, 0.0, _STEP, lal.DimensionlessUnit, length)
    if _TABULATED.search(name):
        getattr(lalsimulation, _PREFIX + name)(series, 0.0)  # 0: from the table's own start
    else:
        lalsimulation.SimNoisePSD(series, 1.0, getattr(lalsimulation, f"{_PREFIX}{name}Ptr"))
    # Rounded, so that a campaign keeps its identity where the maths library's last bits differ.
    mantissa, exponent = np.frexp(series.data.data)
    psd = np.ldexp(mantissa.astype(np.float32).astype(float), exponent)
    curve = NoiseCurve(_STEP * np.flatnonzero(psd > 0), psd[psd > 0])
    curve.frequency.flags.writeable = curve.psd.flags.writeable = False  # callers share it
    return curve
