"""SNRs with precession and higher modes: one IMRPhenomXPHM waveform for each binary.

Modes of different m beat against each other far faster than their amplitudes change, and a sum
over few frequencies mistakes those beats for power. So each m is generated alone. A product of two
counts where the nodes can follow its beats; elsewhere it averages to nothing, and is left out.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import lal
import lalsimulation
import numpy as np

from vamana_core.detection.antenna import Orientations, antenna_patterns
from vamana_core.detection.integration import CUTOFF, GPC, frequency_sequence, mass_at, shapes_of
from vamana_core.points import MAX_SPIN, Array, Points, component_masses

__all__ = ["Precession", "bounding_shapes", "precessing_snr"]

_MODES = {1: [(2, 1)], 2: [(2, 2), (3, 2)], 3: [(3, 3)], 4: [(4, 4)]}  # co-precessing, by m
_NODE_STEP = 0.0024  # in (f/Hz)^(−1/2), since precession is fastest at low frequency
_MIN_NODES = 80
_FOLLOWED, _LOST = 0.5, 1.0  # beats from one node to the next, between which a product fades
_BATCH_SIZE = 512

# The major axis of each mode's polarisation ellipse over its greatest, at the cosine x of the
# angle to the orbital axis; and the power of (1 − x)/(1 + x) in the ratio of its circular parts.
_MAJOR_AXES = {
    (2, 1): lambda x: np.sqrt(1 - x**2),
    (2, 2): lambda x: (1 + x**2) / 2,
    (3, 2): lambda x: ((1 + x) ** 2 * abs(3 * x - 2) + (1 - x) ** 2 * abs(3 * x + 2)) / 4,
    (3, 3): lambda x: np.sqrt(27 / 32 * (1 - x**2)) * (1 + x**2),
    (4, 4): lambda x: 1 - x**4,
}
_HANDEDNESS_POWERS = {1: 1, 2: 2, 3: 2, 4: 2}
_IN_PLANE_SHARES = (0.0, 0.6, 1.0)  # of the largest possible, which changes the ringdown
_ANY_INCLINATION, _ANY_PHASE, _ANY_FREQUENCY = 1.1, 0.4, 20.0


@dataclass(frozen=True, eq=False)
class Precession:
    """What a waveform needs besides θ and `Orientations`, at the start of the band.

    Attributes
    ----------
    in_plane
        Shape (binary, body, 2): the spins' x and y parts, in LAL's frame.
    phase
        The orbital phase, in radians.
    """

    in_plane: Array
    phase: Array

    @classmethod
    def isotropic(cls, rng: np.random.Generator, binaries: Points) -> Self:
        """The rest of isotropic spins of uniform magnitude below 0.99, given their aligned parts.

        The magnitude then has a density ∝ 1/a from |s_z| to 0.99.
        """
        aligned = abs(np.c_[binaries.spin_1z, binaries.spin_2z])
        magnitude = MAX_SPIN * (aligned / MAX_SPIN) ** rng.random(aligned.shape)
        size = np.sqrt(np.maximum(magnitude**2 - aligned**2, 0))
        azimuth = rng.uniform(0, 2 * np.pi, aligned.shape)
        in_plane = np.stack([size * np.cos(azimuth), size * np.sin(azimuth)], -1)
        return cls(in_plane, rng.uniform(0, 2 * np.pi, len(binaries)))

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.in_plane[rows], self.phase[rows])


def precessing_snr(
    binaries: Points,
    orientations: Orientations,
    precession: Precession,
    *,
    band: tuple[float, float],
    response: Array,
    curves: Array,
    root_frequency: Array,
    moments: Array,
) -> Array:
    """The optimal network SNR at 1 Gpc. Redshifts only shift the masses.

    Parameters
    ----------
    response, curves
        Shapes (detector, 3, 3) and (binary, detector): indices of ``moments``, or −1 where off.
    root_frequency, moments
        `noise_moment` of each curve in the ``band``, whose start is the reference frequency.
    """
    hertz, weights = _quadrature(band, root_frequency, moments)
    weights = np.r_[weights, np.zeros((1, len(hertz)))]  # the row for a detector that is off
    chirp_mass = binaries.chirp_mass_source * (1 + binaries.redshift)
    masses = np.column_stack(component_masses(chirp_mass, binaries.mass_ratio))
    arguments = np.c_[
        masses * lal.MSUN_SI,
        precession.in_plane[:, 0],
        binaries.spin_1z,
        precession.in_plane[:, 1],
        binaries.spin_2z,
        np.full(len(binaries), GPC),
        np.arccos(orientations.cos_inclination),
        precession.phase,
        np.full(len(binaries), band[0]),
    ]
    in_band = np.flatnonzero(masses.sum(1) < mass_at(CUTOFF, band[0]))
    frequency, choices = frequency_sequence(hertz), [_choose(modes) for modes in _MODES.values()]
    power = np.zeros(len(binaries))
    for first in range(0, len(in_band), _BATCH_SIZE):
        rows = in_band[first : first + _BATCH_SIZE]
        waves = np.array(
            [
                [_polarisations(frequency, binary, choice) for choice in choices]
                for binary in arguments[rows].tolist()
            ]
        )
        # (m, binary, detector, node)
        strain = antenna_patterns(response, orientations[rows]) @ waves.swapaxes(0, 1)
        power[rows] = (_squared(strain, chirp_mass[rows], hertz) * weights[curves[rows]]).sum(
            (1, 2)
        )
    if not np.isfinite(power).all():
        raise FloatingPointError(f"IMRPhenomXPHM is NaN for {arguments[~np.isfinite(power)][0]}")
    return np.sqrt(np.maximum(power, 0))


def bounding_shapes(mass_ratio: Array, spin_1z: Array, spin_2z: Array) -> Array:
    """Shapes, as `waveform_shapes`, that no orientation or in-plane spin can exceed.

    Every mode is seen from its own best direction, and all of them add in phase.
    """
    choices = {mode: _choose([mode]) for mode in _MAJOR_AXES}

    def amplitude(
        frequency: Any, mass_1: float, mass_2: float, first: float, second: float
    ) -> Array:
        room = np.sqrt(np.maximum(MAX_SPIN**2 - np.square([first, second]), 0))
        bounds = []
        for share in _IN_PLANE_SHARES:
            spins = (share * room[0], 0.0, first, share * room[1], 0.0, second)
            binary = [mass_1, mass_2, *spins, GPC, _ANY_INCLINATION, _ANY_PHASE, _ANY_FREQUENCY]
            waves = {mode: _polarisations(frequency, binary, choices[mode]) for mode in choices}
            bounds.append(np.sum([_loudest(m, waves) for m in _MODES], axis=0))
        return np.max(bounds, axis=0)

    return shapes_of(amplitude, mass_ratio, spin_1z, spin_2z)


def _quadrature(
    band: tuple[float, float], root_frequency: Array, moments: Array
) -> tuple[Array, Array]:
    """Nodes in Hz, and weights of shape (curve, node) that turn |h|² there into SNR²."""
    start, stop = np.power(band, -0.5)
    root = 1 / np.linspace(start, stop, max(_MIN_NODES, round((start - stop) / _NODE_STEP)))
    edges = np.r_[root[0] / 2, root, 2 * root[-1]]
    at_edges = np.array([np.interp(edges, root_frequency, moment) for moment in moments])
    hats = np.diff(np.diff(at_edges) / np.diff(edges))
    return root**2, 4 * hats * root ** (14 / 3)


def _choose(modes: list[tuple[int, int]]) -> Any:
    array, options = lalsimulation.SimInspiralCreateModeArray(), lal.CreateDict()
    for degree, order in modes:
        lalsimulation.SimInspiralModeArrayActivateMode(array, degree, order)
        lalsimulation.SimInspiralModeArrayActivateMode(array, degree, -order)
    lalsimulation.SimInspiralWaveformParamsInsertModeArray(options, array)
    return options


def _polarisations(frequency: Any, binary: list[float], choice: Any) -> tuple[Array, Array]:
    plus, cross = lalsimulation.SimIMRPhenomXPHMFrequencySequence(frequency, *binary, choice)
    return plus.data.data, cross.data.data


def _squared(strain: Array, chirp_mass: Array, hertz: Array) -> Array:
    """|Σ_m strain|², less the products whose beats are too fast for the nodes."""
    # Mode m passes a frequency (m/2)^(8/3) times as long before the merger as mode 2 does.
    seconds = (
        5 / 256 * np.outer((chirp_mass * lal.MTSUN_SI) ** (-5 / 3), (np.pi * hertz) ** (-8 / 3))
    )
    cycles = (seconds * np.gradient(hertz))[:, None]
    total = (strain.real**2 + strain.imag**2).sum(0)
    for (m, one), (n, other) in combinations(zip(_MODES, strain, strict=True), 2):
        beats = cycles * ((n / 2) ** (8 / 3) - (m / 2) ** (8 / 3))
        total += (
            2 * (one * other.conj()).real * np.clip((_LOST - beats) / (_LOST - _FOLLOWED), 0, 1)
        )
    return total


def _loudest(m: int, waves: dict[tuple[int, int], tuple[Array, Array]]) -> Array:
    """The summed amplitudes of the modes of this m, had each been seen from its best direction.

    The ratio of the two circular polarisations tells where the orbital axis pointed.
    """
    circular = [(abs(p + 1j * c), abs(p - 1j * c)) for p, c in (waves[mode] for mode in _MODES[m])]
    right, left = np.power(circular[0], 1 / _HANDEDNESS_POWERS[m])
    cosine = (right - left) / np.where(right + left > 0, right + left, 1)
    axes = np.array([_MAJOR_AXES[mode](cosine) for mode in _MODES[m]])
    return (np.mean(circular, axis=1) / axes).sum(0)
