"""Aligned spins and χ_eff of binaries whose spins are isotropic, with sizes uniform up to 0.99."""

from functools import cache

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.signal import fftconvolve

from vamana_core.points import MAX_SPIN, Array
from vamana_core.sampling_prior import aligned_spin_density

__all__ = ["aligned_spin_cdf", "chi_eff_density", "spins_given_chi_eff"]

_CELLS = 4001
_LEAST_DENSITY = 1e-12  # the convolution's rounding


def aligned_spin_cdf(spin: Array) -> Array:
    """The probability that one aligned spin lies below this."""
    spin = np.clip(spin, -MAX_SPIN, MAX_SPIN)
    return 0.5 + spin * (aligned_spin_density(spin, MAX_SPIN) + 1 / (2 * MAX_SPIN))


@cache
def _log_density_table() -> RegularGridInterpolator:
    edges, step = np.linspace(-MAX_SPIN, MAX_SPIN, _CELLS + 1, retstep=True)
    roots = np.linspace(0.01, 1, 100)  # of q, on which the density depends most where it is small
    ratio = roots[:, None] ** 2
    parts = (np.diff(aligned_spin_cdf(edges * (1 + ratio) / share)) for share in (1, ratio))
    density = np.maximum(fftconvolve(*parts, "same", axes=1) / step, _LEAST_DENSITY)
    axes = roots, edges[1:] - step / 2
    return RegularGridInterpolator(axes, np.log(density), bounds_error=False, fill_value=None)


def chi_eff_density(chi_eff: Array, mass_ratio: Array) -> Array:
    """π(χ_eff | q), to 1e-3 for |χ_eff| < 0.95 and q > 0.01."""
    within = np.clip(chi_eff, -MAX_SPIN, MAX_SPIN)
    return np.exp(_log_density_table()((np.sqrt(mass_ratio), within)))


def spins_given_chi_eff(spin_1z: Array, spin_2z: Array, mass_ratio: Array) -> Array:
    """π(s1z)·π(s2z)/π(χ_eff | q), which turns a density of χ_eff into one of both spins."""
    chi_eff = (spin_1z + mass_ratio * spin_2z) / (1 + mass_ratio)
    both = aligned_spin_density(spin_1z, MAX_SPIN) * aligned_spin_density(spin_2z, MAX_SPIN)
    return both / chi_eff_density(chi_eff, mass_ratio)
