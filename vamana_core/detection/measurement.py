"""A mock measurement of a binary, and samples of its posterior.

The data are the observed SNR ρ̂, which is the optimal SNR plus unit normal noise, and three
coordinates, each with a normal error of width ∝ 1/ρ̂: a function of the detector-frame chirp mass,
ln q and χ_eff. The epoch and the orientation are unknown.

With S the SNR at 1 Gpc, dL = S/ρ turns the prior dL²·d(dL) into S³·ρ⁻⁴·dρ. So the optimal SNR ρ
is drawn on its own, and everything else is weighted by S³.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import log_ndtr, ndtri_exp, wrightomega

from vamana_core.detection.antenna import Orientations, projection
from vamana_core.detection.campaign import Campaign, SnrTable, snr_at_one_gpc
from vamana_core.detection.conditions import MAX_NOISE
from vamana_core.points import Array, Points, component_masses
from vamana_core.sampling_prior import PosteriorSamples, SamplingPrior, aligned_spin_density

__all__ = ["SIMULATED_PRIOR", "Measurement"]

SIMULATED_PRIOR = SamplingPrior(masses="detector_components", distance="euclidean", max_spin=1.0)
"""The prior of simulated events' posterior samples."""

# The mass coordinate is y + ln y, with y = (this/Mc)^(5/3) in proportion to the inspiral's cycles.
# At an SNR of 10, Mc is then known to 0.9% at 10 M☉, 5% at 30 M☉ and 15% at 100 M☉.
_FEW_CYCLES_MASS = 70.0
_WIDTHS = np.array([4.0, 3.0, 1.2])  # of the mass coordinate, ln q and χ_eff, times the SNR

_FACE_ON_TILT = 3.0  # proposals have a density ∝ exp(this·|cos ι|), much as S³ has
_MAX_REPEATS = 0.02  # the share of samples that may repeat another
_PROPOSALS_PER_SAMPLE = 3
_SHARE_TRIED = 0.3  # of the proposals, at most
_BATCH_LIMITS = (3072, 2**17)


@dataclass(frozen=True, eq=False)
class Measurement:
    """The data of one mock event: its observed SNR and its three noisy coordinates."""

    observed_snr: float
    coordinates: Array

    @classmethod
    def of(cls, rng: np.random.Generator, binary: Points, observed_snr: float) -> Self:
        """Measure a single binary."""
        cycles = (_FEW_CYCLES_MASS / (binary.chirp_mass_source * (1 + binary.redshift))) ** (5 / 3)
        exact = np.r_[cycles + np.log(cycles), np.log(binary.mass_ratio), binary.chi_eff]
        return cls(observed_snr, rng.normal(exact, _WIDTHS / observed_snr))

    def sample_posterior(
        self, rng: np.random.Generator, campaign: Campaign, table: SnrTable, n_samples: int
    ) -> PosteriorSamples:
        """Samples under `SIMULATED_PRIOR`, in random order.

        Weighted proposals are thinned. Where none is due more than once that is rejection
        sampling, so proposals are added until almost none is.
        """
        size = int(np.clip(_PROPOSALS_PER_SAMPLE * n_samples, *_BATCH_LIMITS))
        batches, weight = [], np.empty(0)
        while not _is_ample(weight, n_samples):
            batches.append(self._propose(rng, campaign, table, size))
            weight = np.r_[weight, batches[-1][0].weight]
        teeth = (np.arange(n_samples) + rng.random()) / n_samples
        cumulative = np.cumsum(weight)
        rows = rng.permutation(np.searchsorted(cumulative, teeth * cumulative[-1]))
        binaries = Points.concatenate([binaries for binaries, _ in batches])[rows]
        unit_snr = np.concatenate([unit_snr for _, unit_snr in batches])[rows]
        return PosteriorSamples(
            *component_masses(binaries.chirp_mass_source, binaries.mass_ratio),
            luminosity_distance=1000 * unit_snr / self._draw_optimal_snr(rng, n_samples),
            spin_1z=binaries.spin_1z,
            spin_2z=binaries.spin_2z,
        )

    def _propose(
        self, rng: np.random.Generator, campaign: Campaign, table: SnrTable, size: int
    ) -> tuple[Points, Array]:
        """Weighted binaries with detector-frame masses, and their SNRs at 1 Gpc."""
        (mass, log_ratio, chi_eff), widths = self.coordinates, _WIDTHS / self.observed_snr
        max_spin = SIMULATED_PRIOR.max_spin
        cycles = wrightomega(rng.normal(mass, widths[0], size))
        chirp_mass = _FEW_CYCLES_MASS * cycles**-0.6
        below_one = log_ndtr(-log_ratio / widths[1]) - rng.exponential(size=size)
        ratio = np.exp(np.minimum(log_ratio + widths[1] * ndtri_exp(below_one), 0))
        spin_2z = rng.uniform(0, max_spin, size) * rng.uniform(-1, 1, size)  # its prior
        spin_1z = (1 + ratio) * rng.normal(chi_eff, widths[2], size) - ratio * spin_2z
        prior = component_masses(chirp_mass, ratio)[0] ** 2 / chirp_mass
        prior *= aligned_spin_density(spin_1z, max_spin)
        jacobian = chirp_mass / (1 + cycles) * ratio * (1 + ratio)
        binaries = Points(chirp_mass, ratio, spin_1z, spin_2z, np.zeros(size), prior * jacobian)
        binaries = binaries[binaries.weight > 0]

        # Loud epochs and face-on binaries carry the weight, so they are proposed more often.
        loudness = table.loudness[:, -1] ** 3
        by_epoch = campaign.days * loudness
        epoch = rng.choice(len(by_epoch), len(binaries), p=by_epoch / by_epoch.sum())
        isotropic = Orientations.isotropic(rng, len(binaries))
        growth = 1 + np.expm1(_FACE_ON_TILT) * isotropic.cos_inclination
        tilted = replace(isotropic, cos_inclination=np.log(growth) / _FACE_ON_TILT)
        binaries = binaries.reweighted(1 / (loudness[epoch] * growth))

        # Most would get a low weight. Drop those at random before their costly SNR, and weigh the
        # survivors up to match.
        inspiral = np.r_[table.moments[:, -1] - table.moments[:, -2], 0.0]  # ∝ SNR² of each curve
        power = inspiral[table.curves.astype(np.intp)][epoch] * projection(table.response, tilted)
        guess = binaries.weight * power.sum(1) ** 1.5
        chance = np.minimum(guess * (_SHARE_TRIED * len(guess) / (guess.sum() or 1)), 1)
        rows = np.flatnonzero(rng.random(len(chance)) < chance)
        binaries = binaries[rows]
        unit_snr = snr_at_one_gpc(campaign, table, binaries, tilted[rows], epoch[rows])
        return binaries.reweighted(unit_snr**3 / chance[rows]), unit_snr

    def _draw_optimal_snr(self, rng: np.random.Generator, size: int) -> Array:
        snr = np.geomspace(self.observed_snr - MAX_NOISE, self.observed_snr + MAX_NOISE + 1, 1024)
        density = snr**-4.0 * np.exp(-0.5 * (snr - self.observed_snr) ** 2)
        cumulative = cumulative_trapezoid(density, snr, initial=0)
        return np.interp(rng.uniform(0, cumulative[-1], size), cumulative, snr)


def _is_ample(weight: Array, n_samples: int) -> bool:
    if not weight.any():
        return False
    repeats = np.maximum(weight / weight.sum() - 1 / n_samples, 0).sum()
    return bool(repeats <= _MAX_REPEATS)
