"""A fit's draws as labelled datasets in ArviZ's layout, and its row of the table."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

from vamana_core.points import Array
from vamana_core.sampling.chains import Draws
from vamana_core.sampling.convergence import stack
from vamana_core.sampling.moves import STATISTICS
from vamana_core.sampling.target import Target, Walker

__all__ = ["chains_of", "summarise_fit"]

_DRAW = ("chain", "draw")
_QUANTILES = {"05": 0.05, "median": 0.5, "95": 0.95}
_NEAR_LIMIT = 0.9
_MAX_SHARE_NEAR_LIMIT = 0.1
_PROBE_CHAINS, _PROBE_STRIDES, _PROBE_LOOSENING = 4, 80, 4
_BAND_DRAWS = 2000


def summarise_fit(
    target: Target, chains: Sequence[Draws]
) -> tuple[dict[str, xr.Dataset], dict[str, float | bool | str]]:
    """The groups ``posterior``, ``sample_stats`` and ``summaries``, and the headline numbers."""
    model, dataset = target.model, target.dataset
    positions = stack(chains, "position")
    draws = {"chain": np.arange(positions.shape[0]), "draw": np.arange(positions.shape[1])}
    posterior = xr.Dataset(
        {
            name: ((*_DRAW, "component"), positions[..., column])
            for column, name in enumerate(model.parameter_names)
        },
        coords=draws | {"component": np.arange(positions.shape[2])},
        attrs={"parameters": list(model.parameter_names)},
    )
    names = np.array([event.name for event in dataset.events], dtype=object)
    statistics = xr.Dataset(
        {name: (_DRAW, stack(chains, name)) for name in (*STATISTICS, "update")},
        coords=draws | {"event": names},
    )
    statistics["event_log_likelihood"] = ((*_DRAW, "event"), stack(chains, "event_log_likelihood"))
    summaries = xr.Dataset(
        {
            f"{name}_density": _band(values, name, grid)
            for name, (grid, values) in model.marginals(_spread(positions)).items()
        }
    )
    row = _variance_verdict(statistics, target, positions[:, -1])
    if dataset.injections is not None and dataset.coverage is not None:
        rate, outside = stack(chains, "rate"), model.share_outside(positions, dataset.coverage)
        posterior["rate"] = (_DRAW, rate, {"units": "Gpc^-3 yr^-1"})
        statistics["share_outside_coverage"] = (_DRAW, outside)
        redshift = np.linspace(0, dataset.injections.redshift.max(), 40)
        growth = np.stack([model.rate_growth(_spread(positions), z) for z in redshift], -1)
        summaries["rate"] = _band(_spread(rate)[:, None] * growth, "redshift", redshift)
        row |= _quantiles("rate", rate)
        row |= _quantiles("rate_z02", rate * model.rate_growth(positions, 0.2))
        row["share_outside_coverage"] = float(outside.mean())
    return {"posterior": posterior, "sample_stats": statistics, "summaries": summaries}, row


def chains_of(groups: Mapping[str, xr.Dataset]) -> list[Draws]:
    """The chains from which `summarise_fit` made these groups."""
    posterior, statistics = groups["posterior"], groups["sample_stats"]
    names = (*STATISTICS, "update", "event_log_likelihood")
    arrays = {name: statistics[name].to_numpy() for name in names}
    arrays["position"] = np.stack([posterior[name] for name in posterior.attrs["parameters"]], -1)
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
    statistics: xr.Dataset, target: Target, last_positions: Array
) -> dict[str, float | bool | str]:
    variance = statistics["likelihood_variance"].to_numpy()
    near = float(np.mean(variance > _NEAR_LIMIT * target.max_variance))
    by_injections = statistics["injection_variance"].to_numpy().mean() > variance.mean() / 2
    is_limited = near > _MAX_SHARE_NEAR_LIMIT
    return {
        "variance_limited": is_limited,
        "variance_share_near_limit": near,
        "variance_source": "injections" if by_injections else "posterior samples",
        "variance_factor": _factor_to_free(target, last_positions) if is_limited else 1.0,
    }


def _factor_to_free(target: Target, starts: Array) -> float:
    """How many times more points would clear the limit; a lower bound.

    The limit hides the draws beyond it, so the chains go on a little under a looser one. The
    variance falls as one over the number of points.
    """
    walker, rng = Walker(target), np.random.default_rng(0)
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


def _spread(values: Array) -> Array:
    """An evenly spread subset of the draws over (chain, draw, ...), enough for a band."""
    values = values.reshape(-1, *values.shape[2:])
    return values[:: -(-len(values) // _BAND_DRAWS)]


def _band(values: Array, axis: str, grid: Array) -> xr.DataArray:
    """Pointwise quantiles of curves over (draw, grid)."""
    levels = list(_QUANTILES.values())
    return xr.DataArray(np.quantile(values, levels, axis=0), {"quantile": levels, axis: grid})
