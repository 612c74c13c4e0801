"""What each event does to a fit, by Pareto-smoothed reweighting of its draws.

ln L = Σ ln(L_i/VT), so the draws of a fit without event i are these with weights VT/L_i.
Where the rate R is predicted, ln L = Σ ln(R·L_i) − R·VT, and the weights are 1/(R·L_i).
"""

import warnings

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from vamana_core.points import Array
from vamana_core.reference import Reference
from vamana_core.summaries.population import Population

__all__ = ["MAX_PARETO_K", "compare_without", "left_out_weights", "monitored"]

MAX_PARETO_K = 0.7
"""Above this, reweighting is unreliable (Vehtari et al., arXiv:1507.02646)."""


def monitored(population: Population, rate: Array | None, reference: Reference) -> xr.Dataset:
    """The curves on which an event's influence is measured, over ``draw``."""
    grids = {
        "chirp_mass_source": np.geomspace(reference.chirp_mass_low, reference.chirp_mass_high, 80),
        "mass_ratio": np.linspace(0.3, 1, 15),
        "aligned_spin": reference.spin_mean + reference.spin_std * np.linspace(-3, 3, 13),
    }
    curves = xr.Dataset(
        {f"{q}_density": (("draw", q), population.marginal(q, grids[q], {}, 0)) for q in grids},
        grids,
    )
    return curves if rate is None else curves.assign(log_rate=("draw", np.log(rate)))


def left_out_weights(
    event_log_likelihood: Array, efficiency: float, log_count: Array | float = 0.0
) -> tuple[Array, xr.Dataset]:
    """Normalised weights over (event, draw), from ln(L_i/VT) over the same, and their quality.

    ``efficiency`` is the draws' effective sample size over their number. ``log_count`` is each
    draw's ln(R·VT), if its rate is predicted.
    """
    smoothed = [_smoothed(values + log_count, efficiency) for values in event_log_likelihood]
    log_weights, pareto_k = (np.array(part) for part in zip(*smoothed, strict=True))
    weights = np.exp(log_weights - logsumexp(log_weights, 1, keepdims=True))
    quality = {
        "pareto_k": pareto_k,
        "ess": efficiency / (weights**2).sum(1),
        "log_predictive": logsumexp(event_log_likelihood, 1, b=weights),
    }
    return weights, xr.Dataset({name: ("event", values) for name, values in quality.items()})


def _smoothed(log_likelihood: Array, efficiency: float) -> tuple[Array, float]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # ArviZ remarks on a high k, which is reported here
            log_weights, pareto_k = array_stats.psislw(log_likelihood, r_eff=efficiency)
    except ValueError:  # too few draws, or a chain that stood still: there is no tail to fit
        return -log_likelihood, np.inf
    if not np.isfinite(log_weights).all():
        return -log_likelihood, np.inf
    return log_weights, float(pareto_k)


def compare_without(full: xr.Dataset, without: xr.Dataset, weights: Array) -> xr.Dataset:
    """How `monitored` changes, for fits whose draws ``without`` have weights over (event, draw).

    Each ``shift_<quantity>`` is the largest change of the mean density, in standard deviations of
    the full fit, and ``shift_rate`` the signed change of the mean ln R.
    """
    by_event, result = xr.DataArray(weights, dims=("event", "draw")), xr.Dataset()
    for name, values in full.items():
        mean = xr.dot(by_event, without[name], dim="draw")
        centre, scatter = values.mean("draw"), values.std("draw")
        # A curve that the model fixes varies only by its table's rounding.
        shift = ((mean - centre) / scatter).where(scatter > 2e-3 * abs(centre), 0).fillna(0)
        if name == "log_rate":
            order = np.argsort(without[name].to_numpy())
            middle = (np.cumsum(weights[:, order], 1) < 0.5).sum(1)
            result["rate_median"] = "event", np.exp(without[name].to_numpy()[order][middle])
            result["shift_rate"] = shift
        else:
            quantity = str(name).removesuffix("_density")
            result[name], result[f"shift_{quantity}"] = mean, abs(shift).max(quantity)
    return result
