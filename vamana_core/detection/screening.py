"""Which draws of a precessing campaign are worth a waveform.

A hopeful guess at the SNR sets each draw's chance of being tried, and one that is found has its
weight divided by that chance. So a poor guess costs time or precision, but biases nothing. The
constants were tuned on O3 noise for the least variance in a given time.
"""

from collections.abc import Callable
from dataclasses import replace

import lal
import numpy as np

from vamana_core.detection.antenna import Orientations
from vamana_core.detection.integration import total_mass
from vamana_core.detection.precession import Precession
from vamana_core.points import Array, Points

__all__ = ["chance_of_trial", "noise_wall"]

_LEAST_CHANCE = 0.005
_STEEPNESS = 12
_SHARE_BELOW_WALL = 0.05
_HEAVY = 0.04  # M·f at the wall, from which the ringdown of higher modes outshines the inspiral
_MERGER = 0.07  # π·M·f


def noise_wall(root_frequency: Array, moments: Array) -> float:
    """The frequency in Hz below which these curves see little of a light binary's inspiral."""
    cumulative = np.diff(moments.sum(0)) / np.diff(root_frequency)
    return float(root_frequency[np.argmax(cumulative > _SHARE_BELOW_WALL * cumulative[-1])] ** 2)


def chance_of_trial(
    binaries: Points,
    orientations: Orientations,
    precession: Precession,
    wall: float,
    loudness: Callable[[Orientations], Array],
) -> Array:
    """Each draw's chance. ``loudness`` gives its aligned-spin SNR over the SNR that it needs."""
    ratio = binaries.mass_ratio
    mass = total_mass(binaries.chirp_mass_source * (1 + binaries.redshift), ratio)
    scaled_wall = mass * lal.MTSUN_SI * wall
    # The orbital axis circles the total angular momentum. Both parts are in units of m1².
    across = precession.in_plane[:, 0] + ratio[:, None] ** 2 * precession.in_plane[:, 1]
    orbital = ratio / np.cbrt(np.minimum(1.5 * np.pi * scaled_wall, _MERGER))
    cone = np.arctan2(np.hypot(*across.T), orbital + binaries.spin_1z + ratio**2 * binaries.spin_2z)
    asymmetry = (1 - ratio) / (1 + ratio)  # the strength of the higher modes

    tilted = np.arccos(orientations.cos_inclination) - np.hypot(1.2 * cone, 0.3 * asymmetry)
    hopeful = loudness(replace(orientations, cos_inclination=np.cos(np.maximum(tilted, 0))))
    heaviness = scaled_wall / _HEAVY
    # In-plane spin also speeds the remnant up, which lifts its ringdown over the wall.
    hopeful *= np.sqrt(1 + heaviness**4 * (asymmetry**2 + 0.02) + (cone * heaviness) ** 2)
    return np.maximum(np.minimum(hopeful, 1) ** _STEEPNESS, _LEAST_CHANCE)
