"""What decides a detection besides the binary: the epoch, the inclination and the noise."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from vamana_core.detection.antenna import Orientations
from vamana_core.points import Array

__all__ = ["INCLINATION_EDGES", "MAX_NOISE", "Conditions"]

INCLINATION_EDGES = np.linspace(0, 1, 17)
"""Bins of |cos ι|."""

MAX_NOISE = 5.0
"""Noise adds at most this to an SNR. A unit normal adds more once in 3.5 million draws."""

_NOISE_EDGES = np.array([-np.inf, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3, 4, MAX_NOISE])
_LEVEL_RATIO = 1.15
_MAX_LEVELS = 14


@dataclass(frozen=True, eq=False)
class Conditions:
    """Bins of (epoch, |cos ι|, noise), sorted from the best and grouped into levels.

    Attributes
    ----------
    bins
        Each bin's three indices.
    cumulative
        The probability before each bin, and one at the end.
    starts
        Each level's first bin, and the number of bins at the end.
    gains
        In a level, nothing is detected unless its gain times the reference SNR reaches one.
    noise_cdf
        The noise's CDF at the edges of its bins; empty for detection on the optimal SNR.
    """

    bins: tuple[Array, ...]
    cumulative: Array
    starts: Array
    gains: Array
    noise_cdf: Array

    @classmethod
    def sort(cls, days: Array, loudness: Array, threshold: float, *, noisy: bool) -> Self:
        """Group the bins. ``loudness`` bounds SNR/reference SNR over (epoch, inclination)."""
        noise_cdf = ndtr(_NOISE_EDGES) / ndtr(MAX_NOISE) if noisy else np.empty(0)
        noise = _NOISE_EDGES[1:] if noisy else np.zeros(1)
        by_noise = np.diff(noise_cdf) if noisy else np.ones(1)
        gain = loudness[..., None] / (threshold - noise)
        share = np.einsum("e,i,n->ein", days / days.sum(), np.diff(INCLINATION_EDGES), by_noise)
        order = np.argsort(-gain, axis=None, kind="stable")
        ranked = gain.flat[order]
        level = np.minimum(np.log(ranked[0] / ranked) // np.log(_LEVEL_RATIO), _MAX_LEVELS - 1)
        _, starts = np.unique(level, return_index=True)
        return cls(
            bins=np.unravel_index(order, gain.shape),
            cumulative=np.cumsum(np.r_[0, share.flat[order]]),
            starts=np.r_[starts, len(order)],
            gains=ranked[starts],
            noise_cdf=noise_cdf,
        )

    @property
    def probabilities(self) -> Array:
        """The probability of each level."""
        return np.diff(self.cumulative[self.starts])

    def draw(self, rng: np.random.Generator, level: Array) -> tuple[Array, Orientations, Array]:
        """The epoch, the orientation and the noise in the SNR, drawn within these levels."""
        first, stop = self.starts[level], self.starts[level + 1]
        quantile = rng.uniform(self.cumulative[first], self.cumulative[stop])
        chosen = np.minimum(np.searchsorted(self.cumulative, quantile, side="right"), stop) - 1
        epoch, inclination, noise = (indices[chosen] for indices in self.bins)
        cosine = rng.uniform(INCLINATION_EDGES[inclination], INCLINATION_EDGES[inclination + 1])
        orientations = replace(Orientations.isotropic(rng, len(level)), cos_inclination=cosine)
        if not len(self.noise_cdf):
            return epoch, orientations, np.zeros(len(level))
        quantile = rng.uniform(self.noise_cdf[noise], self.noise_cdf[noise + 1])
        return epoch, orientations, ndtri(quantile * ndtr(MAX_NOISE))
