"""Distances and volumes of astropy's cosmologies, tabulated for speed."""

from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from vamana_core.errors import InputError
from vamana_core.points import Array

__all__ = ["MAX_REDSHIFT", "Cosmology", "named_cosmology"]

MAX_REDSHIFT = 1000.0
_NODES = 2000


class Cosmology:
    """A flat cosmology, good to 1e-8 up to ``MAX_REDSHIFT`` and NaN beyond. Lengths are in Gpc.

    Parameters
    ----------
    name
        What a study calls it.
    redshift, hubble_distance
        c/H(z) on a grid that starts at z = 0.
    """

    def __init__(self, name: str, redshift: Array, hubble_distance: Array) -> None:
        self.name = name
        log_scale = np.log1p(redshift)
        self._slope = CubicSpline(log_scale, hubble_distance * (1 + redshift), extrapolate=False)
        self._comoving = self._slope.antiderivative()
        distance = self.luminosity_distance(redshift)
        self._log_scale = CubicSpline(np.log1p(distance), log_scale, extrapolate=False)

    def luminosity_distance(self, redshift: Array) -> Array:
        """dL(z)."""
        return (1 + redshift) * self._comoving(np.log1p(redshift))

    def redshift(self, luminosity_distance: Array) -> Array:
        """z(dL)."""
        return np.expm1(self._log_scale(np.log1p(luminosity_distance)))

    def distance_derivative(self, redshift: Array) -> Array:
        """d(dL)/dz."""
        log_scale = np.log1p(redshift)
        return self._comoving(log_scale) + self._slope(log_scale)

    def volume_derivative(self, redshift: Array) -> Array:
        """dV_c/dz over the whole sky, in Gpc³."""
        log_scale = np.log1p(redshift)
        return 4 * np.pi * self._comoving(log_scale) ** 2 * self._slope(log_scale) / (1 + redshift)

    def merger_volume(self, redshift: Array) -> Array:
        """v(z) = (dV_c/dz)/(1 + z): mergers per unit z and detector time, at unit rate."""
        return self.volume_derivative(redshift) / (1 + redshift)


@cache
def named_cosmology(name: str) -> Cosmology:
    """One of astropy's built-in cosmologies, or the LVK's ``Planck15_LAL``, in any letter case."""
    from astropy import cosmology  # slow to import, and workers receive the finished table

    known = {known.lower(): known for known in (*cosmology.available, "Planck15_LAL")}
    if name.lower() not in known:
        raise InputError(f"unknown cosmology {name!r}. Use one of {', '.join(known.values())}.")
    name = known[name.lower()]
    if name == "Planck15_LAL":
        model = cosmology.FlatLambdaCDM(H0=67.9, Om0=0.3065)
    else:
        model = getattr(cosmology, name)
    redshift = np.expm1(np.log1p(MAX_REDSHIFT) * np.linspace(0, 1, _NODES) ** 1.5)
    hubble_distance = model.hubble_distance.to_value("Gpc") * model.inv_efunc(redshift)
    return Cosmology(name, redshift, hubble_distance)
