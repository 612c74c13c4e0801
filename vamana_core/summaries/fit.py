"""A fit's draws as labelled datasets in ArviZ's layout, and its row of the table."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

from vamana_core.points import MAX_SPIN, Array
from vamana_core.sampling.chains import Draws
from vamana_core.sampling.convergence import stack
from vamana_core.sampling.target import Record, Target, Walker
from vamana_core.sampling.updates import STATISTICS
from vamana_core.summaries.models import population_of
from vamana_core.summaries.population import MASSES

__all__ = ["chains_of", "spread", "summarise_fit"]

_DRAW = ("chain", "draw")
_QUANTILES = {"05": 0.05, "median": 0.5, "95": 0.95}
_NEAR_LIMIT = 0.9
_MAX_SHARE_NEAR_LIMIT = 0.1
_PROBE_CHAINS, _PROBE_STRIDES, _PROBE_LOOSENING = 4, 80, 4
_BAND_DRAWS, _TABULATED_DRAWS = 1000, 500


def summarise_fit(
    target: Target, chains: Sequence[Draws], pilot: Record | None = None
) -> tuple[dict[str, xr.Dataset], dict[str, float | bool | str]]:
    """The fit's groups and its headline numbers.

    They are ``posterior``, ``sample_stats``, ``summaries`` and, for a model without components,
    ``population``: some of the draws, each with its density on grids.
    """
    model, dataset = target.model, target.dataset
    positions = stack(chains, "position")
    draws = {"chain": np.arange(positions.shape[0]), "draw": np.arange(positions.shape[1])}
    parameters, dims = model.parameters(positions), (*_DRAW, "component")
    posterior = xr.Dataset(
        {name: (dims[: values.ndim], values) for name, values in parameters.items()},
        coords=draws
        | ({"component": np.arange(model.n_components)} if model.has_components else {}),
        attrs={"parameters": list(parameters), "kind": model.kind},
    )
    if dataset.injections is not None:
        posterior["rate"] = (_DRAW, stack(chains, "rate"), {"units": "Gpc^-3 yr^-1"})
    names = np.array([event.name for event in dataset.events], dtype=object)
    statistics = xr.Dataset(
        {name: (_DRAW, stack(chains, name)) for name in (*STATISTICS, "update")},
        coords=draws | {"event": names},
    )
    statistics["event_log_likelihood"] = ((*_DRAW, "event"), stack(chains, "event_log_likelihood"))
    statistics["position"] = ((*_DRAW, "term", "coordinate"), positions)
    groups = {"posterior": posterior, "sample_stats": statistics}

    count = min(
        _BAND_DRAWS if model.has_components else _TABULATED_DRAWS, positions[..., 0, 0].size
    )
    few = spread(posterior, count)
    tables = model.tabulate(spread(statistics, count)["position"].to_numpy(), dataset)
    if tables is not None:
        few = groups["population"] = few.merge(tables).assign_attrs(tables.attrs)
    population = population_of(few)
    grids = {
        MASSES[0]: np.geomspace(
            model.reference.chirp_mass_low / 2, 2 * model.reference.chirp_mass_high, 300
        ),
        "mass_ratio": np.linspace(0.01, 1, 100),
        "aligned_spin": np.linspace(-MAX_SPIN, MAX_SPIN, 100),
    }
    summaries = groups["summaries"] = xr.Dataset(
        {
            f"{name}_density": _band(population.marginal(name, grid, {}, 0), name, grid)
            for name, grid in grids.items()
        }
    )
    row = _variance_verdict(statistics, target, positions[:, -1], pilot)
    for name in few.attrs.get("channels", [])[:-1]:  # the last has the rest
        row |= _quantiles(f"{name}_share", parameters[f"{name}_share"])
    if dataset.injections is not None and dataset.coverage is not None:
        rate, redshift = (
            stack(chains, "rate"),
            np.linspace(0, dataset.injections.redshift.max(), 40),
        )
        growth = np.stack([population.share({}, z) for z in redshift], -1)
        summaries["rate"] = _band(few["rate"].to_numpy()[:, None] * growth, "redshift", redshift)
        row |= _quantiles("rate", rate)
        row |= _quantiles("rate_z02", rate * model.rate_growth(positions, 0.2))
        inside = population.share(dataset.coverage.ranges(), 0).mean()
        row["share_outside_coverage"] = max(0.0, 1 - float(inside))
    return groups, row


def spread(group: xr.Dataset, count: int, among: int | None = None) -> xr.Dataset:
    """So many evenly spread draws of a group, over ``draw`` alone.

    With ``among``, they are those that this picks from so many that it picked before.
    """
    size = group.sizes.get("chain", 1) * group.sizes["draw"]
    chosen = _evenly(size, among or size)[_evenly(among or size, count)]
    if "chain" not in group.dims:
        return group.isel(draw=chosen)
    chain, draw = (xr.Variable("kept", i) for i in np.divmod(chosen, group.sizes["draw"]))
    return group.drop_vars(["chain", "draw"]).isel(chain=chain, draw=draw).rename(kept="draw")


def _evenly(size: int, count: int) -> Array:
    return ((np.arange(count) + 0.5) * size / count).astype(int)


def chains_of(groups: Mapping[str, xr.Dataset]) -> list[Draws]:
    """The chains from which `summarise_fit` made these groups."""
    posterior, statistics = groups["posterior"], groups["sample_stats"]
    names = (*STATISTICS, "update", "event_log_likelihood", "position")
    arrays = {name: statistics[name].to_numpy() for name in names}
    if "rate" in posterior:
        arrays["rate"] = posterior["rate"].to_numpy()
    return [{name: arrays[name][i] for name in arrays} for i in range(posterior.sizes["chain"])]


def _quantiles(name: str, values: Array) -> dict[str, float]:
    """Quantiles over (chain, draw), each with its Monte Carlo standard error."""
    row = {}
    for suffix, probability in _QUANTILES.items():
        row[f"{name}_{suffix}"] = float(np.quantile(values, probability))
        error = array_stats.mcse(values, method="quantile", prob=probability)
        row[f"{name}_{suffix}_error"] = float(error)
    return row


def _variance_verdict(
    statistics: xr.Dataset, target: Target, last_positions: Array, pilot: Record | None
) -> dict[str, float | bool | str]:
    variance = statistics["likelihood_variance"].to_numpy()
    near = float(np.mean(variance > _NEAR_LIMIT * target.max_variance))
    by_injections = statistics["injection_variance"].to_numpy().mean() > variance.mean() / 2
    is_limited = near > _MAX_SHARE_NEAR_LIMIT
    return {
        "variance_limited": is_limited,
        "variance_share_near_limit": near,
        "variance_source": "injections" if by_injections else "posterior samples",
        "variance_factor": _factor_to_free(target, last_positions, pilot) if is_limited else 1.0,
    }


def _factor_to_free(target: Target, starts: Array, pilot: Record | None) -> float:
    """How many times more points would clear the limit; a lower bound.

    The limit hides the draws beyond it, so the chains go on a little under a looser one. The
    variance falls as one over the number of points.
    """
    walker, rng = Walker(target, pilot), np.random.default_rng(0)
    length = _PROBE_STRIDES * walker.stride
    recorded = np.arange(length // 4, length, walker.stride)
    limit = _PROBE_LOOSENING * target.max_variance
    variances = [
        walker.walk(start, np.ones(length), rng, recorded=recorded, limit=limit).draws[
            "likelihood_variance"
        ]
        for start in starts[:_PROBE_CHAINS]
    ]
    needed = np.quantile(variances, 1 - _MAX_SHARE_NEAR_LIMIT)
    return max(1.0, float(needed / (_NEAR_LIMIT * target.max_variance)))


def _band(values: Array, axis: str, grid: Array) -> xr.DataArray:
    """Pointwise quantiles of curves over (draw, grid)."""
    levels = list(_QUANTILES.values())
    return xr.DataArray(np.quantile(values, levels, axis=0), {"quantile": levels, axis: grid})
