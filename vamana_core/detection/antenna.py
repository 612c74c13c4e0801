"""How strongly detectors respond to a binary's position and orientation."""

from dataclasses import dataclass
from typing import Self

import lal
import numpy as np

from vamana_core.compiled import entry_point
from vamana_core.errors import InputError
from vamana_core.points import Array

__all__ = [
    "Orientations",
    "antenna_patterns",
    "detector_response",
    "greatest_projection",
    "projection",
]


@dataclass(frozen=True, eq=False)
class Orientations:
    """Sky positions fixed to the Earth, polarisation angles and inclinations. In radians."""

    longitude: Array
    sin_latitude: Array
    polarization: Array
    cos_inclination: Array

    @classmethod
    def isotropic(cls, rng: np.random.Generator, size: int) -> Self:
        """Isotropic draws. The sign of cos ι does not matter on average, so it is positive."""
        limits = ((0, 2 * np.pi), (-1, 1), (0, np.pi), (0, 1))
        return cls(*(rng.uniform(low, high, size) for low, high in limits))

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(*(angle[rows] for angle in vars(self).values()))


def detector_response(prefix: str) -> Array:
    """The 3 × 3 response tensor of the detector that LAL knows by this prefix."""
    known = lal.cached_detector_by_prefix
    if prefix not in known:
        raise InputError(f"unknown detector {prefix!r}. Use one of {', '.join(sorted(known))}.")
    return np.array(known[prefix].response, dtype=np.float64)


def antenna_patterns(response: Array, orientations: Orientations) -> Array:
    """F₊ and F×, of shape (binary, detector, 2), for a ``response`` of shape (detector, 3, 3)."""
    result = np.empty((len(orientations.longitude), len(response), 2))
    angles = (orientations.longitude, orientations.sin_latitude, orientations.polarization)
    _fill_patterns(np.array(response), *angles, result)
    return result


def projection(response: Array, orientations: Orientations) -> Array:
    """F₊²·((1 + cos²ι)/2)² + F×²·cos²ι, the share of a face-on, overhead binary's SNR².

    ``response`` has shape (detector, 3, 3), and the result (binary, detector).
    """
    squares = antenna_patterns(response, orientations) ** 2
    cos_squared = orientations.cos_inclination[:, None] ** 2
    return squares[..., 0] * ((1 + cos_squared) / 2) ** 2 + squares[..., 1] * cos_squared


def greatest_projection(response: Array, cos_inclination: Array) -> Array:
    """A bound on `projection` over sky and polarisation, of shape (inclination, detector).

    F₊² + F×² is twice the squared norm of the response's transverse, traceless part.
    """
    return np.outer(((1 + cos_inclination**2) / 2) ** 2, 2 * (response**2).sum((1, 2)))


@entry_point
def _fill_patterns(
    response: Array,
    longitude: Array,
    sin_latitude: Array,
    polarization: Array,
    result: Array,
) -> None:
    for row in range(len(longitude)):
        sin_lon, cos_lon = np.sin(longitude[row]), np.cos(longitude[row])
        sin_lat = sin_latitude[row]
        west = (sin_lon, -cos_lon, 0.0)
        north = (-sin_lat * cos_lon, -sin_lat * sin_lon, np.sqrt(1 - sin_lat * sin_lat))
        sin_turn, cos_turn = np.sin(2 * polarization[row]), np.cos(2 * polarization[row])
        for detector in range(len(response)):
            plus = cross = 0.0
            for i in range(3):
                for j in range(3):
                    plus += response[detector, i, j] * (west[i] * west[j] - north[i] * north[j])
                    cross += response[detector, i, j] * 2 * west[i] * north[j]
            result[row, detector, 0] = cos_turn * plus + sin_turn * cross
            result[row, detector, 1] = cos_turn * cross - sin_turn * plus
