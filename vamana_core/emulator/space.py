"""Where an emulator is defined, and the numbers that its networks see there."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import ndtr, ndtri

from vamana_core.models.ranges import Range
from vamana_core.points import MAX_SPIN, Array

__all__ = ["Axis", "Space", "redshift_cdf", "redshift_nodes", "supported_degree"]

_MAX_DEGREE = 4
_LEVEL_ERROR = 0.05  # the most that chance may move ln R(0) against the rate where mergers are
_NODES, _WEIGHTS = legendre.leggauss(16)
_EDGE = 1e-6  # of a range, within which a value counts as on its end
_WIDE = 4.0  # a positive parameter that spans more than this factor enters by its logarithm


def redshift_nodes(max_redshift: float) -> tuple[Array, Array]:
    """Gauss-Legendre nodes in ln(1 + z), and weights such that ∫ f dz = Σ weight·f."""
    half = np.log1p(max_redshift) / 2
    redshift = np.expm1(half * (1 + _NODES))
    return redshift, _WEIGHTS * half * (1 + redshift)


def _basis(unit: Array, degree: int) -> Array:
    values = legendre.legvander(2 * unit - 1, degree) - legendre.legvander(-1, degree)
    return np.moveaxis(values, -1, 0)[1:]


def supported_degree(redshift: Array, weight: Array) -> int:
    """The highest degree of ln R(z) in ln(1 + z) that these mergers can carry to z = 0.

    Few mergers are near, and each further degree makes the way there two or three times noisier.
    The error is the sandwich estimate for a weighted maximum-likelihood fit.
    """
    basis = _basis(np.log1p(redshift, dtype=float) / np.log1p(redshift.max()), _MAX_DEGREE)
    weight = weight / weight.sum()
    mean = basis @ weight
    basis -= mean[:, None]
    information, scatter = (basis * weight) @ basis.T, (basis * weight**2) @ basis.T
    for degree in range(_MAX_DEGREE, 1, -1):
        lever = np.linalg.lstsq(information[:degree, :degree], mean[:degree])[0]
        if lever @ scatter[:degree, :degree] @ lever < _LEVEL_ERROR**2:
            return degree
    return 1


def redshift_cdf(shares: Array, unit: Array) -> Array:
    """The CDF at each ``unit`` of a density with these shares at the nodes, over (node, point)."""
    density = legendre.legfit(_NODES, shares / _WEIGHTS[:, None], len(_NODES) - 1)
    return legendre.legval(2 * unit - 1, legendre.legint(density, lbnd=-1), tensor=False)


class Axis(NamedTuple):
    """One coordinate of some mergers.

    Attributes
    ----------
    unit
        Its place in its range, from 0 to 1.
    log_slope
        ln of the derivative of that by the coordinate; −inf beyond the range.
    """

    unit: Array
    log_slope: Array

    @classmethod
    def of(cls, values: Array, low: float, high: float, log_slope: Array | float = 0.0) -> "Axis":
        unit = (values - low) / (high - low)
        inside = abs(unit - 0.5) <= 0.5 + _EDGE
        log_slope = np.where(inside, log_slope - np.log(high - low), -np.inf)
        return cls(unit.clip(_EDGE, 1 - _EDGE), log_slope)

    @staticmethod
    def unit_at(probit: Array) -> Array:
        return ndtr(probit).clip(_EDGE, 1 - _EDGE)

    @property
    def probit(self) -> Array:
        """The normal quantile of ``unit``, which has no ends."""
        return ndtri(self.unit)

    @property
    def log_probit_slope(self) -> Array:
        """ln of the derivative of that by the coordinate."""
        return self.log_slope + (self.probit**2 + np.log(2 * np.pi)) / 2


@dataclass(frozen=True, eq=False)
class Space:
    """The parameters' ranges and the mergers' limits.

    Attributes
    ----------
    redshift_measure
        The shares, at `redshift_nodes`, in which mergers would be drawn if their rate did not
        change with redshift.
    chi_eff_width
        The standard deviation h of the noise that smooths χ_eff. None without χ_eff.
    spin_evolves
        Whether χ_eff may depend on redshift. If not, the flow's mask hides z from it.
    growth_degree
        That of ln R(z)/R(0) in ln(1 + z).
    """

    ranges: Mapping[str, Range]
    mass_range: Range
    min_mass_ratio: float
    max_redshift: float
    redshift_measure: Array
    chi_eff_width: float | None
    spin_evolves: bool = True
    growth_degree: int = _MAX_DEGREE

    @property
    def coordinates(self) -> tuple[str, ...]:
        """In the flow's order."""
        spin = () if self.chi_eff_width is None else ("chi_eff",)
        return ("mass_1_source", "mass_ratio", "redshift", *spin)

    def axes(self, mergers: Array) -> list[Axis]:
        """Of m1, q, z and any χ_eff, which lie along the first axis of ``mergers``."""
        log_mass, log_scale = np.log(mergers[0]), np.log1p(mergers[2])
        lightest, heaviest = np.log(self.mass_range).tolist()
        return [
            Axis.of(log_mass, lightest, heaviest, -log_mass),
            Axis.of(mergers[1], self.min_mass_ratio, 1.0),
            Axis.of(log_scale, 0.0, float(np.log1p(self.max_redshift)), -log_scale),
            *(Axis.of(spin, -MAX_SPIN, MAX_SPIN) for spin in mergers[3:]),
        ]

    def growth_basis(self, unit: Array) -> Array:
        """Legendre polynomials over (degree, ...), less their values at z = 0."""
        return _basis(unit, self.growth_degree).astype(np.float32)

    @cached_property
    def node_basis(self) -> Array:
        """`growth_basis` at the `redshift_nodes`, over (node, degree)."""
        return self.growth_basis((1 + _NODES) / 2).T.copy()

    @cached_property
    def _scales(self) -> tuple[Array, Array, Array]:
        ends = np.array(list(self.ranges.values())).T
        is_wide = (ends[0] > 0) & (ends[1] > _WIDE * ends[0])
        low, high = np.log(ends, out=ends, where=is_wide)
        return is_wide, (high + low) / 2, np.where(high > low, (high - low) / 2, 1.0)

    def scaled(self, parameters: Array) -> Array:
        """Parameters over (..., parameter), each carried to the range −1 to 1."""
        is_wide, middle, half = self._scales
        return (np.log(parameters, out=np.array(parameters, float), where=is_wide) - middle) / half

    def unscaled(self, scaled: Array) -> Array:
        """The inverse of `scaled`. What lies beyond a range is moved to its end."""
        is_wide, middle, half = self._scales
        values = middle + half * scaled
        low, high = np.array(list(self.ranges.values())).T
        return np.exp(values, out=values, where=is_wide).clip(low, high)
