"""The share of dark matter in primordial black holes, and the limits that other probes set on it.

At formation the share is f, and ψ(m_i) dm_i is the part of it at initial mass m_i: a lognormal
of median Mc and width σ. An isolated black hole then grows to m(m_i). Masses are in M☉.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.interpolate import make_interp_spline

from vamana_core.pbh.accretion import evolve_isolated
from vamana_core.pbh.laws import AccretionLaw
from vamana_core.points import Array

__all__ = [
    "CORE_WIDTHS",
    "RUNAWAY_GROWTH",
    "RUNAWAY_SHARE",
    "Bound",
    "MassFunctions",
    "fraction_today",
]

RUNAWAY_GROWTH = 10.0
RUNAWAY_SHARE = 0.1
"""Accretion has run away if this share of today's mass is in holes that grew by that factor."""

CORE_WIDTHS = 4.0
"""The core of a mass function lies within so many σ of Mc, and holds 99.994% of its mass."""

# ln(m_i/Mc)/σ. The tails count, since published limits reach down to f_max = 1e-21.
_NODES = np.linspace(-12, 12, 2401)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_MASS_STEP, _CUTOFF_STEP = 0.02, 0.2  # of the table of growth, in ln m_i and z_c


@dataclass(frozen=True, eq=False)
class Bound:
    """An upper limit on the share of dark matter in black holes that all have one mass.

    It is a power law between its points, whose masses do not decrease. There is none beyond them.
    An ``early`` probe sees the black holes as they formed, and a ``late`` one after accretion.
    """

    name: str
    epoch: Literal["early", "late"]
    mass: Array
    max_fraction: Array

    def strength(self, log_mass: Array) -> Array:
        """1/f_max at each ln m."""
        log_limit = np.interp(
            log_mass, np.log(self.mass), np.log(self.max_fraction), left=np.inf, right=np.inf
        )
        return np.exp(-log_limit)


def fraction_today(fraction: Array, mass_growth: Array) -> Array:
    """f(z) = Γ/(1/f − 1 + Γ), as accreted gas adds to the dark matter. An f above 1 gives 1."""
    return mass_growth / (np.maximum(1 / fraction - 1, 0) + mass_growth)


def _log_growth(log_mass: Array, cutoff: Array, law: AccretionLaw) -> Array:
    """ln(m/m_i) for rows of masses, each with its cut-off, from a table of its logarithm."""
    masses, cutoffs = (
        np.linspace(values.min(), values.max(), 1 + int(np.ceil(np.ptp(values) / step)))
        for values, step in ((log_mass, _MASS_STEP), (cutoff, _CUTOFF_STEP))
    )
    final = np.array([evolve_isolated(np.exp(masses), float(z), law)[0] for z in cutoffs])
    table = np.log(np.maximum(np.log(final) - masses, 1e-12))
    rows = make_interp_spline(cutoffs, table, k=min(1, len(cutoffs) - 1))(cutoff)
    return np.exp([np.interp(at, masses, row) for at, row in zip(log_mass, rows, strict=True)])


@dataclass(frozen=True, eq=False)
class MassFunctions:
    """Several mass functions, each on nodes that integrate over ψ(m_i) dm_i.

    Attributes
    ----------
    log_mass, log_growth
        ln m_i and ln(m/m_i), of shape (function, node). The growth is NaN where it is unknown, and
        so then is all that depends on it.
    """

    log_mass: Array
    log_growth: Array

    @classmethod
    def lognormal(
        cls, scale: Array, width: Array, cutoff_redshift: Array, law: AccretionLaw | None
    ) -> Self:
        """From Mc, σ and z_c, which broadcast to one dimension, and the law if it is known."""
        scale, width, cutoff = np.broadcast_arrays(*np.atleast_1d(scale, width, cutoff_redshift))
        log_mass = np.log(scale)[:, None] + width[:, None] * _NODES
        if law is None:
            return cls(log_mass, np.full_like(log_mass, np.nan))
        return cls(log_mass, _log_growth(log_mass, cutoff, law))

    @cached_property
    def _growth(self) -> Array:
        return np.exp(self.log_growth)

    @property
    def mass_growth(self) -> Array:
        """Γ = ∫ψ·(m/m_i) dm_i, by which the mass in black holes grows, and so their mean mass."""
        return self._growth @ _WEIGHTS

    @property
    def initial_mean_mass(self) -> Array:
        """The mean over black holes, whose number density is ∝ ψ/m_i: Mc·exp(−σ²/2)."""
        return 1 / (np.exp(-self.log_mass) @ _WEIGHTS)

    @property
    def runaway_share(self) -> Array:
        """The share of today's mass in black holes that grew by over `RUNAWAY_GROWTH`."""
        return (self._growth * (self._growth > RUNAWAY_GROWTH)) @ _WEIGHTS / self.mass_growth

    def limits(self, bound: Bound) -> tuple[Array, Array]:
        """The largest f at formation that a probe allows, and the same from the core alone.

        It is 1/∫ψ/f_max(m_i) dm_i for an early probe (arXiv:1705.05567). For a late one it is
        1/∫ψ·(m/m_i)/f_max(m) dm_i, which holds while f·(Γ − 1) ≪ 1. It is infinite if the probe
        sees no black hole.
        """
        if bound.epoch == "early":
            strength = bound.strength(self.log_mass)
        else:
            strength = self._growth * bound.strength(self.log_mass + self.log_growth)
        core = _WEIGHTS * (abs(_NODES) <= CORE_WIDTHS)
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / (strength @ _WEIGHTS), 1 / (strength @ core)
