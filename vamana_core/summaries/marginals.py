"""Distributions and rates of a population, draw by draw and as credible bands."""

from itertools import pairwise

import numpy as np
import xarray as xr
from scipy.integrate import cumulative_trapezoid

from vamana_core.distributions import power_law_pdf
from vamana_core.errors import InputError
from vamana_core.points import MAX_SPIN, Array
from vamana_core.reference import Reference
from vamana_core.summaries.population import (
    MASSES,
    Population,
    Ranges,
    check_quantity,
    check_ranges,
)

__all__ = [
    "LEVELS",
    "RATE_UNITS",
    "band",
    "default_grid",
    "distribution",
    "normalisation",
    "rate_evolution",
    "reference_distance",
    "reference_pdf",
    "trend",
    "with_bands",
]

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
RATE_UNITS = "Gpc^-3 yr^-1"

_LOG_MASS_STEP = 0.0125
_MAX_SHARE_BEYOND = 1e-4
_WIDENING = 1.25
_TREND_BINS = 20


def band(values: xr.DataArray) -> xr.DataArray:
    """Pointwise quantiles over ``draw``, of the draws for which the values are defined."""
    return values.quantile(LEVELS, "draw", skipna=bool(values.isnull().any()), keep_attrs=True)


def with_bands(curves: xr.Dataset) -> xr.Dataset:
    """Each variable over ``draw`` gains a ``<name>_band`` over ``quantile``."""
    return curves.assign({f"{name}_band": band(values) for name, values in curves.items()})


def default_grid(
    population: Population, quantity: str, reference: Reference, where: Ranges, redshift: float
) -> Array:
    """A grid that resolves the distribution and holds all but 2e-4 of its posterior mean."""
    check_quantity(quantity)
    check_ranges(where)
    least, most = where.get(quantity, (-np.inf, np.inf))
    if quantity not in MASSES:
        low, high, count = (0, 1, 401) if quantity == "mass_ratio" else (-MAX_SPIN, MAX_SPIN, 133)
        return np.linspace(max(low, least), min(high, most), count)
    whole = population.share(where, redshift)

    def reaches(start: float, stop: float) -> bool:
        start, stop = max(start, least), min(stop, most)
        if start >= stop:
            return False
        part = population.share({**where, quantity: (start, stop)}, redshift)
        return bool(np.mean(part / np.where(whole > 0, whole, 1)) > _MAX_SHARE_BEYOND)

    lightest = min(reference.chirp_mass_low, most / _WIDENING)
    heaviest = max(reference.chirp_mass_high, least * _WIDENING)
    while reaches(0, lightest):
        lightest /= _WIDENING
    while reaches(heaviest, np.inf):
        heaviest *= _WIDENING
    lightest, heaviest = max(lightest, least), min(heaviest, most)
    count = max(100, 2 + int(np.log(heaviest / lightest) / _LOG_MASS_STEP))
    return np.geomspace(lightest, heaviest, count)


def normalisation(population: Population, where: Ranges, redshift: float) -> Array:
    """Each draw's share within the ranges, to divide by: NaN for a draw with no merger there."""
    share = population.share(where, redshift)
    if not share.any():
        raise InputError(f"no merger lies within {dict(where)} in any draw. Widen the ranges.")
    return np.where(share > 0, share, np.nan)


def distribution(
    population: Population,
    rate: Array | None,
    quantity: str,
    grid: Array,
    *,
    where: Ranges,
    redshift: float,
) -> xr.Dataset:
    """One quantity's distribution among the mergers within ``where`` at one redshift.

    ``density`` integrates to one. With a rate at z = 0 for each draw, ``rate`` is dR/d(quantity),
    which integrates to the rate of those mergers. A draw with none of them has no ``density``.
    """
    check_quantity(quantity)
    check_ranges(where)
    share = normalisation(population, where, redshift)
    joint = population.marginal(quantity, grid, where, redshift)
    dims, per_mass = ("draw", quantity), "Msun^-1" if quantity in MASSES else ""
    density = joint / share[:, None]
    curves = xr.Dataset({"density": (dims, density, {"units": per_mass or "1"})}, {quantity: grid})
    if rate is not None:
        curves["rate"] = dims, rate[:, None] * joint, {"units": f"{RATE_UNITS} {per_mass}".strip()}
    return with_bands(curves).assign_attrs(quantity=quantity, redshift=redshift)


def rate_evolution(population: Population, rate: Array, grid: Array, where: Ranges) -> xr.Dataset:
    """The ``rate`` of the mergers within ``where``, per comoving volume and source-frame time."""
    check_ranges(where)
    values = rate[:, None] * np.stack([population.share(where, z) for z in grid], -1)
    curves = {"rate": (("draw", "redshift"), values, {"units": RATE_UNITS})}
    return with_bands(xr.Dataset(curves, {"redshift": grid})).assign_attrs(quantity="redshift")


def trend(population: Population, quantity: str, grid: Array, reference: Reference) -> xr.Dataset:
    """How a quantity varies with chirp mass, in narrow bins across the catalogue.

    ``mean`` is each draw's mean. ``spread`` has quantiles among mergers, of the posterior mean.
    """
    edges = np.geomspace(reference.chirp_mass_low, reference.chirp_mass_high, _TREND_BINS + 1)
    means, spreads = [], []
    for low, high in pairwise(edges):
        joint = population.marginal(quantity, grid, {MASSES[0]: (low, high)}, 0)
        area = np.trapezoid(joint, grid)
        density = joint / np.where(area > 0, area, np.nan)[:, None]
        means.append(np.trapezoid(density * grid, grid))
        below = cumulative_trapezoid(np.nansum(density, 0), grid, initial=0)
        spreads.append(np.interp(np.multiply(LEVELS, below[-1]), below, grid))
    curves = xr.Dataset(
        {"mean": (("draw", MASSES[0]), np.transpose(means))},
        {MASSES[0]: np.sqrt(edges[1:] * edges[:-1])},
    )
    spread = (("quantile", MASSES[0]), np.transpose(spreads))
    return with_bands(curves).assign(spread=spread).assign_attrs(quantity=quantity)


def reference_pdf(reference: Reference, chirp_mass: Array) -> Array:
    """The reference population's density in chirp mass."""
    limits = reference.chirp_mass_low, reference.chirp_mass_high
    return power_law_pdf(chirp_mass, reference.chirp_mass_slope, *limits)


def reference_distance(population: Population, reference: Reference, power: float = 2) -> Array:
    """The paper's L_p = ∫ |p − p_ref|^p dMc over the reference's range, for each draw."""
    grid = np.geomspace(reference.chirp_mass_low, reference.chirp_mass_high, 300)
    difference = population.marginal(MASSES[0], grid, {}, 0) - reference_pdf(reference, grid)
    return np.asarray(np.trapezoid(abs(difference) ** power, grid))
