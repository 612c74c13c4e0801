"""The selection of one detector with an SNR threshold, as weighted points.

A binary whose SNR would be ρ if it were face-on and overhead is detected with the probability that
the projection factor ω of Finn & Chernoff exceeds threshold/ρ. Spins play no part in ρ. So

    VT = Σ_epochs T·∫ p_det(m1, q, z)·v(z)·p(θ) dθ,

which scrambled Sobol points estimate for every population p at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.stats import qmc

from vamana_core.cosmology import Cosmology
from vamana_core.detection.integration import (
    newtonian_power,
    node_weights,
    noise_moment,
    total_mass,
    waveform_shapes,
)
from vamana_core.detection.noise import NoiseCurve
from vamana_core.errors import InputError
from vamana_core.points import MAX_SPIN, Array, Points, chirp_mass
from vamana_core.sampling_prior import aligned_spin_density

__all__ = ["MASS_1_RANGE", "MAX_REDSHIFT", "MIN_MASS_RATIO", "SemiAnalytic", "share_above"]

MASS_1_RANGE = (1.0, 1000.0)
MIN_MASS_RATIO = 0.02
MAX_REDSHIFT = 2.3

_WAVEFORM = "IMRPhenomD"
_DAYS_PER_YEAR = 365.25
_SEED = 0  # not the study's: the points are a quadrature rule, the same for every study

# Nodes of the SNR table, over the detector-frame total mass and the mass ratio.
_TABLE_LOG_MASS = np.linspace(0, np.log(2.1 * MASS_1_RANGE[1] * (1 + MAX_REDSHIFT)), 1024)
_TABLE_LOG_RATIO = np.linspace(np.log(MIN_MASS_RATIO), 0, 97)

# Edges of the cells, in each of which points are drawn uniformly.
_LOG_MASS = np.log(np.geomspace(*MASS_1_RANGE, 97))
_LOG_RATIO = np.linspace(np.log(MIN_MASS_RATIO), 0, 33)
_LOG_REDSHIFT = np.linspace(np.log(1e-4), np.log(MAX_REDSHIFT), 161)
_SPIN = np.linspace(-MAX_SPIN, MAX_SPIN, 129)

# What follows shapes the draws. It sets the variance of VT, and not its value.
# Points per unit ln Mc: dense where black holes are found, and nowhere absent.
_CHIRP_MASSES = (1.0, 3.0, 5.0, 7.0, 15.0, 28.0, 40.0, 60.0, 100.0, 200.0)
_CHIRP_MASS_DENSITY = (0.003, 0.01, 0.1, 0.5, 0.55, 1.0, 0.8, 0.25, 0.03, 0.004)
_DRAW_KAPPA = 2.0
_MARGIN = 1.05  # in SNR, for a peak that lies between a cell's corners


def share_above(projection: Array) -> Array:
    """P(ω > ``projection``) over isotropic sky positions and orientations, to within 0.008.

    With u = max(0, 1 − projection) it is 0.374222u² + 2.04216u⁴ − 2.63948u⁸ + 1.223098u¹⁰.
    """
    square = np.maximum(0, 1 - projection) ** 2
    return square * (0.374222 + square * (2.04216 + square**2 * (1.223098 * square - 2.63948)))


@dataclass(frozen=True, eq=False)
class SemiAnalytic:
    """One detector, in epochs that each have a live time in days and a noise curve.

    SNRs are those of non-spinning IMRPhenomD within ``frequency_range``, in Hz.
    """

    epochs: tuple[tuple[float, NoiseCurve], ...]
    cosmology: Cosmology
    snr_threshold: float = 8.0
    frequency_range: tuple[float, float] = (10.0, 2048.0)

    def __post_init__(self) -> None:
        for number, (_, curve) in enumerate(self.epochs, start=1):
            curve.check(*self.frequency_range, name=f"the noise curve of epoch {number}")

    @cached_property
    def _snr_table(self) -> RegularGridInterpolator:
        mass, ratio = np.exp(_TABLE_LOG_MASS), np.exp(_TABLE_LOG_RATIO)
        shapes = waveform_shapes(_WAVEFORM, ratio, np.zeros(1), np.zeros(1))
        integrals = [
            node_weights(*noise_moment(curve, *self.frequency_range), mass) @ shapes.T
            for _, curve in self.epochs
        ]
        power = newtonian_power(mass[:, None] / total_mass(1.0, ratio))
        snr = np.sqrt(power[..., None] * np.maximum(np.stack(integrals, -1), 0))
        return RegularGridInterpolator((_TABLE_LOG_MASS, _TABLE_LOG_RATIO), snr)

    def snr_at_one_gpc(self, mass_1: Array, mass_ratio: Array) -> Array:
        """ρ of face-on, overhead binaries with detector-frame ``mass_1``; epochs come last."""
        log_ratio = np.maximum(np.log(mass_ratio), _TABLE_LOG_RATIO[0])  # against rounding
        return self._snr_table((np.log(mass_1 * (1 + mass_ratio)), log_ratio))

    def detected_years(
        self, mass_1: Array, mass_ratio: Array, redshift: Array, *, gain: float = 1.0
    ) -> Array:
        """Σ T·p_det over the epochs, for source-frame ``mass_1`` and SNRs times ``gain``."""
        snr = gain * self.snr_at_one_gpc(mass_1 * (1 + redshift), mass_ratio)
        needed = self.snr_threshold * self.cosmology.luminosity_distance(redshift)[..., None]
        years = np.array([days for days, _ in self.epochs]) / _DAYS_PER_YEAR
        return share_above(needed / np.maximum(snr, needed)) @ years

    def points(self, count: int, *, seed: int = _SEED) -> Points:
        """Those of ``count`` draws that could be detected, such that VT = Σ weight·p(θ)."""
        sobol = qmc.Sobol(5, seed=seed).random_base2((count - 1).bit_length())[:count].T
        by_redshift = self._redshift_shares()
        by_mass = _mass_shares() * by_redshift.any(-1)
        if not by_mass.any():
            raise InputError(
                f"no binary reaches snr_threshold = {self.snr_threshold:g}. Lower it, or check "
                "that the noise curves are in strain units."
            )
        by_spin = _spin_shares()
        i, log_mass, p_mass = _draw(by_mass.sum(1), (), _LOG_MASS, sobol[0])
        j, log_ratio, p_ratio = _draw(by_mass, (i,), _LOG_RATIO, sobol[1])
        _, log_redshift, p_redshift = _draw(by_redshift, (i, j), _LOG_REDSHIFT, sobol[2])
        k, spin_1z, p_first = _draw(by_spin.sum(2), (j,), _SPIN, sobol[3])
        _, spin_2z, p_second = _draw(by_spin, (j, k), _SPIN, sobol[4])

        mass_1, ratio, redshift = np.exp([log_mass, log_ratio, log_redshift])
        chirp = chirp_mass(mass_1, mass_1 * ratio)
        # At fixed q, d ln m1 = d ln Mc.
        density = p_mass * p_ratio * p_redshift * p_first * p_second / (chirp * ratio * redshift)
        volume_time = self.detected_years(mass_1, ratio, redshift)
        volume_time *= self.cosmology.merger_volume(redshift)
        points = Points(chirp, ratio, spin_1z, spin_2z, redshift, volume_time / (count * density))
        return points[points.weight > 0]

    def _redshift_shares(self) -> Array:
        """Roughly the detections in each cell of (m1, q, z), from the values at its corners."""
        ratio, redshift = np.exp(_LOG_RATIO)[:, None], np.exp(_LOG_REDSHIFT)
        years = self.detected_years(np.exp(_LOG_MASS)[:, None, None], ratio, redshift, gain=_MARGIN)
        volume = self.cosmology.merger_volume(redshift) * redshift * (1 + redshift) ** _DRAW_KAPPA
        shares = years * volume
        for axis in range(3):
            shares = np.lib.stride_tricks.sliding_window_view(shares, 2, axis).sum(-1)
        return shares


def _middles(edges: Array) -> Array:
    return (edges[1:] + edges[:-1]) / 2


def _mass_shares() -> Array:
    """The points wanted in each cell of (m1, q), up to a factor."""
    mass_1, ratio = np.exp(_middles(_LOG_MASS))[:, None], np.exp(_middles(_LOG_RATIO))
    log_chirp_mass = np.log(chirp_mass(mass_1, mass_1 * ratio))
    log_density = np.interp(log_chirp_mass, np.log(_CHIRP_MASSES), np.log(_CHIRP_MASS_DENSITY))
    return np.exp(log_density) * (ratio**2 + 0.005)


def _spin_shares() -> Array:
    """The points wanted in each cell of (q, s1z, s2z): a mixture of what the models need."""
    ratio, second = np.exp(_middles(_LOG_RATIO))[:, None, None], _middles(_SPIN)
    first = second[:, None]
    isotropic = aligned_spin_density(first, MAX_SPIN) * aligned_spin_density(second, MAX_SPIN)
    chi_eff = (first + ratio * second) / (1 + ratio)

    def normal(mean: float, std: float) -> Array:
        return np.exp(-((first - mean) ** 2 + (second - mean) ** 2) / (2 * std**2))

    parts = (
        (0.25, isotropic),
        (0.35, isotropic * np.exp(-0.5 * (chi_eff / 0.06) ** 2)),  # black holes born without spin
        (0.3, normal(0.05, 0.16)),
        (0.1, normal(0.15, 0.5)),
    )
    return np.asarray(
        sum(share * part / part.sum((-2, -1), keepdims=True) for share, part in parts)
    )


def _draw(
    shares: Array, given: tuple[Array, ...], edges: Array, uniform: Array
) -> tuple[Array, Array, Array]:
    """Cells on the last axis of ``shares``, given those on the others; values; their densities.

    Inverting the CDF keeps the even spacing of ``uniform``, which a choice of cells would lose.
    """
    n_cells = shares.shape[-1]
    cdf = np.cumsum(shares.reshape(-1, n_cells), axis=1)
    cdf = np.divide(cdf, cdf[:, -1:], out=np.ones_like(cdf), where=cdf[:, -1:] > 0)
    # With each row's number added, one search serves all rows.
    ladder = np.r_[0, (cdf + np.arange(len(cdf))[:, None]).ravel()]
    target = uniform + (np.ravel_multi_index(given, shares.shape[:-1]) if given else 0)
    step = np.searchsorted(ladder, target, side="right") - 1
    cell, probability, width = step % n_cells, np.diff(ladder)[step], edges[1] - edges[0]
    return cell, edges[cell] + width * (target - ladder[step]) / probability, probability / width
