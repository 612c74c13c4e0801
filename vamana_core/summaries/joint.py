"""Summaries of several quantities at once: the plane of both masses, and a few numbers a draw."""

from itertools import pairwise

import numpy as np
import xarray as xr

from vamana_core.points import Array
from vamana_core.summaries.marginals import RATE_UNITS, normalisation
from vamana_core.summaries.population import MASSES, Population, Ranges

__all__ = ["label_free", "mass_plane"]

_PRIMARY, _SECONDARY = MASSES[1:]
_GROWTH_REDSHIFT = 0.5


def mass_plane(
    population: Population, rate: Array | None, edges: Array, *, where: Ranges, redshift: float
) -> xr.Dataset:
    """The ``density`` per unit m1 and m2, and with a rate d²R/dm1 dm2, over (draw, m1, m2).

    Both axes are the geometric centres of the same cells. Each value is the mean across its cell of
    m1 at constant q, and is zero for m2 > m1.
    """
    nodes, share = np.sqrt(edges[1:] * edges[:-1]), normalisation(population, where, redshift)
    joint = np.zeros((len(population), len(nodes), len(nodes)))
    least, most = where.get(_PRIMARY, (0, np.inf))
    for row, (low, high) in enumerate(pairwise(edges)):
        if max(low, least) < min(high, most):
            strip = {**where, _PRIMARY: (max(low, least), min(high, most))}
            per_ratio = population.marginal(
                "mass_ratio", nodes[: row + 1] / nodes[row], strip, redshift
            )
            joint[:, row, : row + 1] = per_ratio / ((high - low) * nodes[row])
    dims, density = ("draw", _PRIMARY, _SECONDARY), joint / share[:, None, None]
    plane = xr.Dataset(
        {"density": (dims, density, {"units": "Msun^-2"})}, dict.fromkeys(dims[1:], nodes)
    )
    if rate is not None:
        plane["rate"] = dims, rate[:, None, None] * joint, {"units": f"{RATE_UNITS} Msun^-2"}
    means = {f"{name}_mean": values.mean("draw", keep_attrs=True) for name, values in plane.items()}
    return plane.assign(means).assign_attrs(redshift=redshift)


def label_free(population: Population, grids: dict[str, Array], has_growth: bool) -> xr.Dataset:
    """Numbers over ``draw`` that mean the same for any model, whatever its components' order.

    They are the mean and the width of each quantity that has a grid, among the mergers at z = 0,
    and ``growth_index``, the κ of the (1 + z)^κ that grows as much by z = 0.5.
    """
    numbers = {}
    for quantity, grid in grids.items():
        weights = population.marginal(quantity, grid, {}, 0) * np.gradient(grid)
        weights[:, [0, -1]] /= 2
        mean, square = (weights @ grid**power / weights.sum(1) for power in (1, 2))
        numbers[f"mean_{quantity}"], numbers[f"std_{quantity}"] = mean, np.sqrt(square - mean**2)
    if has_growth:
        growth = population.share({}, _GROWTH_REDSHIFT) / population.share({}, 0)
        numbers["growth_index"] = np.log(growth) / np.log1p(_GROWTH_REDSHIFT)
    return xr.Dataset({name: ("draw", values) for name, values in numbers.items()})
