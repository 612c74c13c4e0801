"""The SNR integral of an aligned-spin waveform that has only its (2, 2) mode.

For a face-on, overhead binary of detector-frame chirp mass Mc and total mass M,

    SNR² = K·Mc^(5/3)/dL² · ∫ shape(M·f) · f^(−7/3)/S(f) df,

where ``shape`` is |h|² over its Newtonian limit and depends on q and the spins alone. So one
waveform serves every mass and curve. The shape is taken on nodes evenly spaced in √(M·f), and
each node's weight integrates the noise over its hat function, so that narrow lines count.
"""

from collections.abc import Callable, Sequence
from typing import Any

import lal
import lalsimulation
import numpy as np
from scipy.special import exprel

from vamana_core.detection.noise import NoiseCurve
from vamana_core.errors import InputError
from vamana_core.points import Array, component_masses

__all__ = [
    "CUTOFF",
    "GPC",
    "PRECESSING",
    "WAVEFORMS",
    "check_waveform",
    "envelope_moment",
    "frequency_sequence",
    "greatest_ratios",
    "mass_at",
    "newtonian_power",
    "node_weights",
    "noise_moment",
    "shapes_of",
    "total_mass",
    "waveform_shapes",
]

PRECESSING = "IMRPhenomXPHM"
WAVEFORMS = ("IMRPhenomXAS", "IMRPhenomD", PRECESSING)
GPC = 1e9 * lal.PC_SI
CUTOFF = 0.3
"""M·f, with G = c = 1, beyond which a waveform is zero."""

_N_NODES = 320
_SPACING = np.sqrt(CUTOFF) / _N_NODES
_N_MOMENTS = 2048
_NEWTONIAN = 5 / 6 * np.pi ** (-4 / 3) * lal.MTSUN_SI ** (5 / 3) * (lal.C_SI / GPC) ** 2
_ANY_TOTAL_MASS = 50.0  # shapes do not depend on it
_SHAPE_HERTZ = (_SPACING * np.arange(1, _N_NODES)) ** 2 / (_ANY_TOTAL_MASS * lal.MTSUN_SI)


def check_waveform(waveform: str) -> None:
    """Raise `InputError` unless this is one of `WAVEFORMS`."""
    if waveform in WAVEFORMS:
        return
    in_lal = isinstance(getattr(lalsimulation, waveform, None), int)
    raise InputError(
        f"{'unsupported' if in_lal else 'unknown'} waveform {waveform!r}. "
        f"Use one of {', '.join(WAVEFORMS)}."
    )


def total_mass(chirp_mass: Array | float, mass_ratio: Array) -> Array:
    """m1 + m2, in the frame of the chirp mass."""
    return component_masses(chirp_mass, mass_ratio)[0] * (1 + mass_ratio)


def mass_at(scaled_frequency: float, frequency: float) -> float:
    """The total mass in M☉ for which ``frequency`` in Hz is this M·f."""
    return scaled_frequency / (frequency * lal.MTSUN_SI)


def newtonian_power(chirp_mass: Array | float) -> Array:
    """K·Mc^(5/3), the factor before the integral, for distances in Gpc."""
    return _NEWTONIAN * np.power(chirp_mass, 5 / 3)


def frequency_sequence(hertz: Array) -> Any:
    """These frequencies in the form that LAL takes."""
    frequency = lal.CreateREAL8Sequence(len(hertz))
    frequency.data = hertz
    return frequency


def waveform_shapes(waveform: str, mass_ratio: Array, spin_1z: Array, spin_2z: Array) -> Array:
    """The shapes of binaries, on a new last axis of nodes. The arguments broadcast."""
    approximant = getattr(lalsimulation, waveform)

    def amplitude(
        frequency: Any, mass_1: float, mass_2: float, first: float, second: float
    ) -> Array:
        plus, _ = lalsimulation.SimInspiralChooseFDWaveformSequence(
            *(0.0, mass_1, mass_2, 0.0, 0.0, first, 0.0, 0.0, second),
            *(_SHAPE_HERTZ[0], GPC, 0.0, None, approximant, frequency),
        )
        return abs(plus.data.data)

    return shapes_of(amplitude, mass_ratio, spin_1z, spin_2z)


def shapes_of(
    amplitude: Callable[[Any, float, float, float, float], Array],
    mass_ratio: Array,
    spin_1z: Array,
    spin_2z: Array,
) -> Array:
    """Shapes from |h| at 1 Gpc, as a function of LAL's frequencies, both masses in kg and spins."""
    mass_1 = _ANY_TOTAL_MASS * lal.MSUN_SI / (1 + mass_ratio)
    binaries = np.broadcast(mass_1, mass_1 * mass_ratio, spin_1z, spin_2z)
    frequency = frequency_sequence(_SHAPE_HERTZ)
    shapes = np.ones((*binaries.shape, _N_NODES))  # the first node is the Newtonian limit, f = 0
    for shape, binary in zip(shapes.reshape(-1, _N_NODES), binaries, strict=True):
        shape[1:] = amplitude(frequency, *binary)
    shapes[..., 1:] **= 2
    shapes[..., 1:] *= 4 * _SHAPE_HERTZ ** (7 / 3)
    shapes[..., 1:] /= newtonian_power(_ANY_TOTAL_MASS / total_mass(1.0, mass_ratio))[..., None]
    return shapes


def noise_moment(curve: NoiseCurve, low: float, high: float) -> tuple[Array, Array]:
    """Values of √f across the band, and at each ∫ f^(−7/3)/S df integrated again over √f.

    Second differences of this give the weight of any hat function.
    """
    grid = np.geomspace(low, high, _N_MOMENTS)
    edges = np.union1d(grid, curve.frequency[(low < curve.frequency) & (curve.frequency < high)])
    integrand = edges ** (-7 / 3) * curve.inverse(edges)
    # The logarithmic mean follows the steep sides of a line, as a trapezium would not.
    mean = integrand[:-1] * exprel(np.diff(np.log(integrand)))
    once = np.cumsum(np.r_[0, mean * np.diff(edges)])
    twice = np.cumsum(np.r_[0, (once[1:] + once[:-1]) / 2 * np.diff(np.sqrt(edges))])
    # It is a straight line above the band, which one distant point describes.
    distant = 1e3 * np.sqrt(high)
    last = twice[-1] + once[-1] * (distant - np.sqrt(high))
    return np.r_[np.sqrt(grid), distant], np.r_[np.interp(grid, edges, twice), last]


def envelope_moment(curves: Sequence[NoiseCurve], low: float, high: float) -> tuple[Array, Array]:
    """`noise_moment` of a curve with the least noise of all these at each frequency."""
    frequency = np.geomspace(low, high, _N_MOMENTS)
    inverse = np.max([curve.inverse(frequency) for curve in curves], axis=0)
    return noise_moment(NoiseCurve(frequency, 1 / inverse), low, high)


def greatest_ratios(
    waveform: str, root_frequency: Array, moments: Array, reference: Array, lightest: float
) -> Array:
    """For each curve, the greatest ratio of its SNR² to the reference's, over all binaries.

    Binaries differ mainly in where their signal ends, which a scan over total mass covers.
    """
    spins = np.array([-0.9, 0.0, 0.9])
    shapes = waveform_shapes(waveform, np.array([[0.1], [1.0]]), spins, spins).reshape(-1, _N_NODES)
    masses = np.geomspace(lightest, mass_at(CUTOFF / 2, root_frequency[0] ** 2), 96)

    def integrals(moment: Array) -> Array:
        return shapes @ node_weights(root_frequency, moment, masses).T

    best = integrals(reference)
    return np.array([(integrals(moment) / best).max() for moment in moments])


def node_weights(root_frequency: Array, moment: Array, mass: Array) -> Array:
    """Weights of shape (mass, node) that turn a shape into the integral, for each total mass."""
    spacing = _SPACING / np.sqrt(mass * lal.MTSUN_SI)[:, None]
    at_nodes = np.interp(spacing * np.arange(-2, _N_NODES + 2), root_frequency, moment)
    hats = np.diff(at_nodes, 2) / spacing
    # Hats join the nodes by straight lines; this removes the leading error of doing so.
    return hats[:, 1:-1] - np.diff(hats, 2) / 12
