"""The merger rate of primordial binaries, after Raidal et al. 2019 (arXiv:1812.01930).

dR/(dm1 dm2) = 2·1.6e6·f^(53/37)·M^(−32/37)·η^(−34/37)·(t/t0)^(−34/37)·S·ψ(m1)·ψ(m2)·A

in Gpc⁻³ yr⁻¹, per unit *initial* masses in M☉ on m1 ≥ m2. S is the suppression by neighbours, and
A = (M_final/M)^(45/37)·(η_final/η)^(27/37) the hardening by accretion.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import hyperu

from vamana_core.models.channel import Values
from vamana_core.points import Array

__all__ = [
    "MASS_RANGE",
    "MAX_REDSHIFT",
    "MIN_MASS_RATIO",
    "PRIORS",
    "Suppression",
    "mass_function",
    "rate_density",
    "rate_growth",
    "rate_scale",
]

PRIORS = {
    "mass_scale": (5.0, 40.0),
    "mass_width": (0.1, 1.1),
    "log10_fraction": (-5.0, -2.0),
    "cutoff_redshift": (10.0, 30.0),
}
"""The parameters Mc, σ, log10 f and z_c, with their default ranges."""

MASS_RANGE, MIN_MASS_RATIO = (1.0, 1000.0), 0.02
"""The final m1 and q of the population. Heavier binaries have run away, and go undetected."""
MAX_REDSHIFT = 2.3
"""Of simulated mergers."""

_MATTER_NOISE = 0.004  # σ_M, the rescaled spread of matter's density at equality
_GAMMA = math.gamma(29 / 37) / math.sqrt(math.pi)
_MATTER = 0.3089  # of Planck15 with its massive neutrino, which gives its ages to 0.1%


def mass_function(mass: Array, mass_scale: float, mass_width: float) -> Array:
    """ψ, the lognormal share of the *mass* per unit m at formation. Numbers go as ψ/m."""
    exponent = np.log(mass / mass_scale) ** 2 / (2 * mass_width**2)
    return np.exp(-exponent) / (math.sqrt(2 * math.pi) * mass_width * mass)


class Suppression(NamedTuple):
    """S = 1.42·[spread/(N̄ + offset) + noise]^(−21/74)·exp(−N̄), with N̄ = per_mass·M neighbours."""

    per_mass: float
    spread: float
    offset: float
    noise: float

    @classmethod
    def of(cls, values: Values) -> "Suppression":
        fraction, variance = 10 ** values["log10_fraction"], values["mass_width"] ** 2
        mean_mass = values["mass_scale"] * math.exp(-variance / 2)
        spread, noise = math.exp(variance), (_MATTER_NOISE / fraction) ** 2
        excess = (_GAMMA * float(hyperu(21 / 74, 0.5, 5 / (6 * noise)))) ** (-74 / 21) - 1
        per_mass = fraction / (fraction + _MATTER_NOISE) / mean_mass
        return cls(per_mass, spread, spread / noise / excess, noise)

    def at(self, total_mass: Array) -> Array:
        """S at this initial total mass."""
        neighbours = self.per_mass * total_mass
        variance = self.spread / (neighbours + self.offset) + self.noise
        return 1.42 * variance ** (-21 / 74) * np.exp(-neighbours)


def rate_scale(values: Values) -> float:
    """2·1.6e6·f^(53/37)."""
    return 3.2e6 * 10 ** (53 / 37 * values["log10_fraction"])


def rate_density(values: Values, initial: tuple[Array, Array], final: tuple[Array, Array]) -> Array:
    """dR/(dm1 dm2) today, per unit initial masses, of binaries that grew from and to these."""
    total, final_total = initial[0] + initial[1], final[0] + final[1]
    eta, final_eta = initial[0] * initial[1] / total**2, final[0] * final[1] / final_total**2
    hardening = (final_total / total) ** (45 / 37) * (final_eta / eta) ** (27 / 37)
    psi_1, psi_2 = (mass_function(m, values["mass_scale"], values["mass_width"]) for m in initial)
    pairing = total ** (-32 / 37) * eta ** (-34 / 37) * Suppression.of(values).at(total)
    return rate_scale(values) * pairing * psi_1 * psi_2 * hardening


def rate_growth(redshift: Array) -> Array:
    """R(z)/R(0) = (t/t0)^(−34/37), with t the age of the universe."""
    today = math.sqrt(1 / _MATTER - 1)
    return (np.arcsinh(today * (1 + redshift) ** -1.5) / math.asinh(today)) ** (-34 / 37)
