"""Mergers simulated forwards: initial masses and redshifts are drawn, evolved and given tilts."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import map_coordinates

from vamana_core.cosmology import named_cosmology
from vamana_core.models.channel import Values
from vamana_core.pbh.accretion import follow, spin_after
from vamana_core.pbh.laws import BONDI_HOYLE, AccretionLaw
from vamana_core.pbh.mergers import (
    MASS_RANGE,
    MAX_REDSHIFT,
    MIN_MASS_RATIO,
    rate_density,
    rate_growth,
)
from vamana_core.points import Array

__all__ = ["Mergers", "simulate"]

_GAPS, _ROOTS = 96, 160  # cells in Δ = √m1 − √m2, and in the initial ln √m2
_REACH = 5.0  # of the cells, in widths of the mass function


@dataclass(frozen=True, eq=False)
class Mergers:
    """Equally likely mergers within z = 2.3, as they arrive at Earth, whether detectable or not.

    Attributes
    ----------
    spin_1, spin_2
        The spins' sizes. ``chi_eff`` is exact, without the likelihood's smoothing.
    rate
        The population's merger rate at z = 0, in Gpc⁻³ yr⁻¹. It is within about 0.02% of the
        likelihood's `vamana_core.pbh.mass_density.merger_rate`, or 0.5% at cut-offs below 15.
    per_year
        Its mergers within z = 2.3 in a year at Earth.
    """

    mass_1_source: Array
    mass_ratio: Array
    redshift: Array
    spin_1: Array
    spin_2: Array
    chi_eff: Array
    chi_p: Array
    rate: float
    per_year: float


@cache
def _volumes() -> tuple[Array, Array]:
    """Redshifts, and the mergers a year within each at unit rate today."""
    redshift = np.linspace(0, 1, 4001) ** 2 * MAX_REDSHIFT
    density = named_cosmology("Planck15").merger_volume(redshift) * rate_growth(redshift)
    return redshift, cumulative_trapezoid(density, redshift, initial=0)


def _masses(gap: Array, log_root: Array) -> tuple[Array, Array]:
    root = np.exp(log_root)
    return (root + gap) ** 2, root**2


def _is_kept(mass_1: Array, mass_2: Array) -> Array:
    within = (MASS_RANGE[0] <= mass_1) & (mass_1 <= MASS_RANGE[1])
    return within & (mass_2 >= MIN_MASS_RATIO * mass_1)


def _middles(nodes: Array) -> Array:
    return (nodes[1:, 1:] + nodes[1:, :-1] + nodes[:-1, 1:] + nodes[:-1, :-1]) / 4


def _evolved_cells(values: Values, law: AccretionLaw) -> tuple[list[Array], Array]:
    """Δ, the final ln √m2 and both spin-ups on a grid of initial binaries, and each cell's rate.

    Hardening gives the few binaries that run away much weight, so cells crowd towards them.
    """
    cutoff, width = values["cutoff_redshift"], values["mass_width"]
    middle, heaviest = np.log(values["mass_scale"]) / 2, MASS_RANGE[1] ** 0.5
    high = middle + _REACH * width / 2
    # Where most binaries run away, those that remain come from the mass function's light tail.
    equal, _, _ = follow(np.array(2 * heaviest), np.array(0), cutoff, law, backwards=True)
    middle = min(middle, np.log(equal / 2))
    low, high = middle - (_REACH + width) * width / 2, min(high, np.log(equal))
    widest = min(np.exp(high) - np.exp(low), heaviest * (1 - MIN_MASS_RATIO**0.5))
    scale = np.exp(middle) * width / 2
    gap = scale * np.sinh(np.linspace(0, np.arcsinh(widest / scale), _GAPS + 1))[:, None]
    last, _, _ = follow(2 * heaviest - gap, gap, cutoff, law, backwards=True)
    top = np.clip(np.log(np.maximum((last - gap) / 2, 1e-30)), low, high)
    initial = top - (top - low) * np.linspace(1, 0, _ROOTS + 1) ** 2.5
    s, *spin_ups = follow(2 * np.exp(initial) + gap, gap, cutoff, law)
    # Columns that hold nothing would otherwise spoil their neighbours' cells.
    final = np.log(np.minimum(s - gap, 2.1 * heaviest) / 2)
    gap = np.broadcast_to(gap, final.shape)

    before, after = (_masses(_middles(gap), _middles(each)) for each in (initial, final))
    heights = np.diff(initial[1:] + initial[:-1], axis=1) / 2
    area = np.diff(gap[:, :1], axis=0) * heights * 4 * before[0] ** 0.5 * before[1]
    return [gap, final, *spin_ups], rate_density(values, before, after) * area * _is_kept(*after)


def simulate(
    values: Values, size: int, rng: np.random.Generator, law: AccretionLaw = BONDI_HOYLE
) -> Mergers:
    """Draw mergers at these ``mass_scale``, ``mass_width``, ``log10_fraction`` and cut-off.

    Initial masses are drawn in 15,000 cells, whose corners are evolved. Spins are isotropic.
    """
    nodes, rates = _evolved_cells(values, law)
    columns = np.empty((4, 0))
    while (missing := size - columns.shape[1]) > 0:
        counts = rng.multinomial(missing, rates.ravel() / rates.sum())
        cells = np.unravel_index(np.repeat(np.arange(rates.size), counts), rates.shape)
        places = cells + rng.random((2, missing))
        gap, final, *spin_ups = (map_coordinates(each, places, order=1) for each in nodes)
        masses = _masses(gap, final)
        drawn = np.array([*masses, *map(spin_after, spin_ups)])
        columns = np.hstack([columns, drawn[:, _is_kept(*masses)]])
    mass_1, mass_2, spin_1, spin_2 = columns[:, rng.permutation(size)]

    ratio, (cos_1, cos_2) = mass_2 / mass_1, rng.uniform(-1, 1, (2, size))
    leverage = ratio * (4 * ratio + 3) / (3 * ratio + 4)
    redshifts, volumes = _volumes()
    return Mergers(
        mass_1_source=mass_1,
        mass_ratio=ratio,
        redshift=np.interp(rng.uniform(0, volumes[-1], size), volumes, redshifts),
        spin_1=spin_1,
        spin_2=spin_2,
        chi_eff=(spin_1 * cos_1 + ratio * spin_2 * cos_2) / (1 + ratio),
        chi_p=np.maximum(spin_1 * np.sqrt(1 - cos_1**2), leverage * spin_2 * np.sqrt(1 - cos_2**2)),
        rate=float(rates.sum()),
        per_year=float(rates.sum() * volumes[-1]),
    )
