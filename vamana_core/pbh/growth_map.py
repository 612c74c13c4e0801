"""The way back from a binary's final masses to its initial ones and its spins, tabulated.

It depends on the accretion law and the cut-off redshift alone. A *sheet* holds one cut-off, on
nodes that are even in ln m1 and in ln(r + 0.1), where r = Δ/s = (1 − √q)/(1 + √q). Sheets are even
in ln(1 + z_c), and each is integrated when a process first needs it.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vamana_core.compiled import vectorised
from vamana_core.pbh.accretion import CUTOFF_LIMITS, follow, spin_after
from vamana_core.pbh.laws import AccretionLaw
from vamana_core.pbh.mergers import MASS_RANGE, MIN_MASS_RATIO
from vamana_core.points import Array

__all__ = [
    "BLOCK",
    "Between",
    "Places",
    "between",
    "blend",
    "gap_share",
    "look_up",
    "origins",
    "spin_reaches",
]

BLOCK = 1024
"""Binaries looked up at a time, so that the results stay in the processor's first cache."""

_F = np.float32
_MASSES, _GAPS, _SOFTENING, _SHEET_STEP = 192, 32, 0.1, 0.024


def gap_share(mass_ratio: Array | float) -> Array:
    """r, of q."""
    return (1 - np.sqrt(mass_ratio)) / (1 + np.sqrt(mass_ratio))


_LOG_MASS = np.log(np.geomspace(*MASS_RANGE, _MASSES))
_LOG_GAP = np.log(np.geomspace(_SOFTENING, _SOFTENING + gap_share(MIN_MASS_RATIO), _GAPS))
_R = np.exp(_LOG_GAP) - _SOFTENING


class Places(NamedTuple):
    """Where binaries lie among the nodes. Those beyond them are put on the edge."""

    node: Array
    along_mass: Array
    along_gap: Array

    @classmethod
    def of(cls, mass_1: Array, mass_ratio: Array) -> "Places":
        row, column = (
            np.clip((value - axis[0]) / (axis[1] - axis[0]), 0, len(axis) - 1 - 1e-9)
            for value, axis in (
                (np.log(mass_1), _LOG_MASS),
                (np.log(gap_share(mass_ratio) + _SOFTENING), _LOG_GAP),
            )
        )
        node = (row // 1 * _GAPS + column // 1).astype(np.uint32)
        return cls(node, (row % 1).astype(_F), (column % 1).astype(_F))


@lru_cache(maxsize=512)
def _sheet(law: AccretionLaw, index: int) -> Array:
    cutoff = (1 + CUTOFF_LIMITS[0]) * math.exp(index * _SHEET_STEP) - 1
    s = 2 * np.exp(_LOG_MASS[:, None] / 2) / (1 + _R)
    initial, first, second = follow(s, _R * s, cutoff, law, backwards=True)
    # Differences between the nodes conserve the number of binaries, even across a jump in the law.
    by_mass, by_gap = np.gradient(initial, _LOG_MASS, _R, edge_order=2)
    slope = np.maximum((2 / (1 + _R) * by_mass - _R * by_gap) / s, 1e-12)
    ratio = ((1 - _R) / (1 + _R)) ** 2
    reaches = spin_after(first) / (1 + ratio), spin_after(second) * ratio / (1 + ratio)
    return np.array([initial / s, np.log2(slope), *reaches], _F).reshape(4, -1)


def origins(law: AccretionLaw, index: int) -> Array:
    """A sheet's s_initial/s and log2 ∂s_initial/∂s at fixed Δ, over (quantity, node)."""
    return _sheet(law, index)[:2]


def spin_reaches(law: AccretionLaw, index: int) -> Array:
    """A sheet's m1·χ1/M and m2·χ2/M, the most that each spin can add to χ_eff."""
    return _sheet(law, index)[2:]


class Between(NamedTuple):
    """A cut-off between two sheets."""

    lower: Array
    upper: Array
    share: float


def between(sheet: Callable[[int], Array], cutoff_redshift: float) -> Between:
    """The sheets on either side of a cut-off, given each by its index."""
    place = math.log((1 + cutoff_redshift) / (1 + CUTOFF_LIMITS[0])) / _SHEET_STEP
    return Between(sheet(int(place)), sheet(int(place) + 1), place % 1)


@vectorised
def blend(lower: Array, upper: Array, share: float) -> Array:
    """The sheet of a cut-off `Between` two."""
    sheet = np.empty_like(lower)
    for k in range(len(sheet)):
        for i in range(sheet.shape[1]):
            sheet[k, i] = lower[k, i] + _F(share) * (upper[k, i] - lower[k, i])
    return sheet


@vectorised
def look_up(sheet: Array, node: Array, along_mass: Array, along_gap: Array, out: Array) -> None:
    """Interpolate each of a sheet's quantities into the start of its row of ``out``."""
    right, up, both = np.uint32(1), np.uint32(_GAPS), np.uint32(_GAPS + 1)
    for k in range(len(sheet)):
        table, row = sheet[k], out[k]
        for i in range(len(node)):
            at = node[i]
            light = table[at] + along_gap[i] * (table[at + right] - table[at])
            heavy = table[at + up] + along_gap[i] * (table[at + both] - table[at + up])
            row[i] = light + along_mass[i] * (heavy - light)
