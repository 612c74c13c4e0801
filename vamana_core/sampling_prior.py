"""The prior under which an event's posterior samples were drawn, and its removal."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from vamana_core.cosmology import Cosmology, named_cosmology
from vamana_core.points import Array, Points, chirp_mass, component_masses

__all__ = [
    "DistancePrior",
    "MassPrior",
    "PosteriorSamples",
    "SamplingPrior",
    "SpinPrior",
    "aligned_spin_density",
    "weigh_samples",
]

MassPrior = Literal["detector_components", "source_components", "detector_chirp_mass_ratio"]
DistancePrior = Literal["euclidean", "source_frame", "comoving_volume"]
SpinPrior = Literal["isotropic", "uniform_aligned"]

# The aligned-spin density diverges at zero; a spin rounded to zero must keep a finite one.
_SMALLEST_SPIN = 1e-8


@dataclass(frozen=True, eq=False)
class PosteriorSamples:
    """Equally weighted samples of one event: detector-frame masses in M☉, distance in Mpc."""

    mass_1: Array
    mass_2: Array
    luminosity_distance: Array
    spin_1z: Array
    spin_2z: Array


def aligned_spin_density(spin: Array, max_spin: float) -> Array:
    """Density of the aligned part of an isotropic spin of uniform magnitude below ``max_spin``."""
    return np.log(max_spin / np.clip(np.abs(spin), _SMALLEST_SPIN, max_spin)) / (2 * max_spin)


@dataclass(frozen=True)
class SamplingPrior:
    """Which masses and which volume were sampled uniformly, and how the spins were.

    Attributes
    ----------
    spins
        Isotropic with a uniform magnitude, or uniform in the aligned part; below ``max_spin``.
    cosmology
        The one that defined the prior's source frame and volume. None stands for the study's.
    """

    masses: MassPrior
    distance: DistancePrior
    max_spin: float = 1.0
    spins: SpinPrior = "isotropic"
    cosmology: str | None = None

    def density(self, points: Points, cosmology: Cosmology) -> Array:
        """π per unit (source Mc, q, s1z, s2z, z), with lengths in Gpc and no normalisation."""
        z = points.redshift
        own, own_z, stretch = cosmology, z, np.ones_like(z)
        if self.cosmology and self.cosmology != cosmology.name:
            # Detector-frame masses and luminosity distance are the same in both cosmologies.
            own = named_cosmology(self.cosmology)
            own_z = own.redshift(cosmology.luminosity_distance(z))
            stretch = cosmology.distance_derivative(z) / own.distance_derivative(own_z)
        if self.masses == "detector_chirp_mass_ratio":
            masses = 1 + z
        else:
            mass_1, _ = component_masses(points.chirp_mass_source, points.mass_ratio)
            frame = 1 + z if self.masses == "detector_components" else (1 + z) / (1 + own_z)
            masses = mass_1**2 / points.chirp_mass_source * frame**2
        if self.distance == "euclidean":
            volume = own.luminosity_distance(own_z) ** 2 * own.distance_derivative(own_z)
        elif self.distance == "source_frame":
            volume = own.merger_volume(own_z)
        else:
            volume = own.volume_derivative(own_z)
        return masses * volume * stretch * self._spin(points.spin_1z) * self._spin(points.spin_2z)

    def _spin(self, spin: Array) -> Array:
        if self.spins == "uniform_aligned":
            return (np.abs(spin) <= self.max_spin) / (2 * self.max_spin)
        return aligned_spin_density(spin, self.max_spin)


def weigh_samples(
    samples: PosteriorSamples,
    prior: SamplingPrior,
    cosmology: Cosmology,
    *,
    with_volume: bool = True,
) -> Points:
    """An event's samples in θ, each with weight v(z)/(π·n).

    Redshifts and source masses are computed in ``cosmology``. A sample where π vanishes weighs
    zero. ``with_volume=False`` sets v = 1, for studies that do not model redshift.
    """
    swap = samples.mass_2 > samples.mass_1
    redshift = cosmology.redshift(samples.luminosity_distance / 1000)
    points = Points(
        chirp_mass_source=chirp_mass(samples.mass_1, samples.mass_2) / (1 + redshift),
        mass_ratio=np.where(swap, samples.mass_1 / samples.mass_2, samples.mass_2 / samples.mass_1),
        spin_1z=np.where(swap, samples.spin_2z, samples.spin_1z),
        spin_2z=np.where(swap, samples.spin_1z, samples.spin_2z),
        redshift=redshift,
        weight=np.full(len(redshift), 1 / len(redshift)),
    )
    density = prior.density(points, cosmology)
    volume = cosmology.merger_volume(redshift) if with_volume else 1.0
    return points.reweighted(volume / np.where(density > 0, density, np.inf))
