"""How fast a primordial black hole accretes: the one replaceable piece of the model."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vamana_core.errors import InputError
from vamana_core.models.own_channel import OwnClass
from vamana_core.points import Array

__all__ = [
    "BONDI_HOYLE",
    "AccretionLaw",
    "BondiHoyle",
    "OwnLaw",
    "effective_speed",
    "own_law",
    "sound_speed",
]

# The speed of gas past a hole in km/s against 1 + z: Ricotti, Ostriker and Mack 2008, figure 2.
_LOG_SCALE = np.log([10.4, 21.5, 30.3, 50.2, 97.3, 154.5, 221.7, 431.4, 600])
_LOG_SPEED = np.log([2.15, 3.00, 3.46, 4.15, 5.23, 6.07, 6.32, 5.44, 4.81])
_IONISED = 1e-3


class AccretionLaw(Hashable, Protocol):
    """A hashable object, by which its tables are cached."""

    def eddington_ratio(self, mass: Array, redshift: Array) -> Array:
        """ṁ, such that dM/dt = ṁ·M/(438 Myr), of a hole or a whole binary of this mass in M☉."""


def sound_speed(redshift: Array) -> Array:
    """That of the gas between galaxies, in km/s."""
    return (
        5.74 * np.sqrt((1 + redshift) / 1000) * (1 + (131 / (1 + redshift)) ** 1.72) ** (-1 / 3.44)
    )


def effective_speed(redshift: Array) -> Array:
    """The speed that enters the Bondi-Hoyle rate, averaged over supersonic motion, in km/s."""
    relative = np.exp(np.interp(np.log1p(redshift), _LOG_SCALE, _LOG_SPEED))
    return (16 / np.sqrt(2 * np.pi)) ** (1 / 6) * np.sqrt(relative * sound_speed(redshift))


def _eigenvalue(viscosity: Array) -> Array:
    return np.exp(4.5 / (3 + viscosity**0.75)) / (1 + np.sqrt(1 + viscosity)) ** 2


@dataclass(frozen=True)
class BondiHoyle:
    """Accretion onto a hole within its dark halo, after Ricotti, Ostriker and Mack 2008.

    ṁ = 0.023·λ·x·M·(5.74 km/s / v)³, with x = (1 + z)/1000. The eigenvalue λ is that of a point
    mass where κ, the Bondi radius over the halo's, exceeds 2, and it jumps there.
    """

    def eddington_ratio(self, mass: Array, redshift: Array) -> Array:
        x, speed = (1 + redshift) / 1000, effective_speed(redshift)
        halo, slowness = 3 * mass / x, (5.74 / speed) ** 3
        kappa = 0.22 * x * halo ** (2 / 3) / speed**2
        viscosity = halo / 1e4 * x**1.5 * slowness * (0.257 + 1.45 * _IONISED / 0.01 * x**2.5)
        within = kappa**3 * viscosity
        upsilon = (1 + 10 * within) ** 0.1 * np.exp(2 - kappa) * (kappa / 2) ** 2
        eigenvalue = np.where(kappa < 2, upsilon**3 * _eigenvalue(within), _eigenvalue(viscosity))
        return 0.023 * eigenvalue * x * mass * slowness


BONDI_HOYLE = BondiHoyle()


@dataclass(frozen=True)
class OwnLaw:
    """The user's class as a law. It gets two flat arrays of one length."""

    own: OwnClass

    def eddington_ratio(self, mass: Array, redshift: Array) -> Array:
        mass, redshift = np.broadcast_arrays(mass, redshift)
        method = self.own.instance.eddington_ratio
        with self.own.blamed("eddington_ratio"), np.errstate(all="ignore"):
            given = method(mass=mass.flatten(), redshift=redshift.flatten())
            ratio = np.broadcast_to(np.asarray(given, float), mass.size)
        if not (valid := (ratio >= 0) & (ratio < np.inf)).all():
            row = valid.argmin()
            raise InputError(
                f"{self.own.name}: eddington_ratio gave {ratio[row]:g} at mass = "
                f"{mass.flat[row]:.6g}, redshift = {redshift.flat[row]:.6g}. It must be finite and "
                "not negative, for masses of 1e-5 to 1e11 and redshifts of 9 to 599."
            )
        return ratio.reshape(mass.shape)


def own_law(own: OwnClass) -> OwnLaw:
    """The class as a law, once it has been tried over all masses and redshifts."""
    if not callable(getattr(own.instance, "eddington_ratio", None)):
        raise InputError(f"{own.name} needs a method eddington_ratio(self, mass, redshift).")
    law = OwnLaw(own)
    law.eddington_ratio(np.geomspace(1e-5, 1e11, 200), np.geomspace(10, 600, 50)[:, None] - 1)
    return law
