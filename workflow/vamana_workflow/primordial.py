"""What a store's fits of primordial black holes say of spins, beyond what any model's fit says.

The built-in accretion law is run again for this. A user's law never is, since a store names it.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from vamana_core.pbh.accretion import trace_back
from vamana_core.pbh.mergers import PRIORS
from vamana_core.pbh.simulation import simulate
from vamana_core.points import Array
from vamana_core.summaries.fit import spread
from vamana_core.summaries.marginals import LEVELS
from vamana_workflow.kernel_cache import cache_kernels
from vamana_workflow.results import Results
from vamana_workflow.store import Record

__all__ = ["fitted_spin_band", "primordial_rows", "settings_of", "spin_bands", "spin_distributions"]

_TAIL = 0.02275  # beyond 2σ, on one side
_DRAWS, _MERGERS = 100, 30_000
_EDGES = {"chi_eff": np.linspace(-1, 1, 42), "chi_p": np.linspace(0, 1, 26)}


def settings_of(results: Results, row: Record) -> Record:
    """A fit's table in the study file, with its defaults."""
    return results.study["study"]["models"][row["model"]]


def primordial_rows(results: Results) -> list[Record]:
    """The fits of kind ``pbh``: those of primordial black holes alone, then the mixed ones."""
    rows = [row for row in results.rows if row["kind"] == "pbh"]
    return sorted(rows, key=lambda row: bool(settings_of(results, row).get("astrophysical")))


def spin_bands(mass_1: Array, ratios: Sequence[float], cutoffs: Sequence[float]) -> xr.DataArray:
    """The |χ_eff| within which 95.4% of binaries lie under the built-in law, without smoothing.

    It is NaN for masses that accretion cannot have produced.
    """
    cache_kernels()
    ratio, edges = np.array(ratios)[:, None], []
    for cutoff in cutoffs:
        spins = trace_back(mass_1, mass_1 * ratio, cutoff)
        b, a = np.sort([spins.spin_1, ratio * spins.spin_2], 0) / (1 + ratio)
        on_slope = a + b - np.sqrt(8 * a * b * _TAIL)  # of the trapezium that two uniforms make
        edges.append(np.where(b > 2 * a * _TAIL, on_slope, a * (1 - 2 * _TAIL)))
    axes = {"cutoff_redshift": list(cutoffs), "mass_ratio": list(ratios), "mass_1_source": mass_1}
    return xr.DataArray(edges, axes)


def fitted_spin_band(results: Results, row: Record) -> xr.DataArray:
    """Likewise under a fit's posterior and with its smoothing, over (m1, q), from its tables."""
    tables = results.posterior(row).parts[0][0].draws(_DRAWS)
    table = tables[f"{tables.attrs['channels'][0]}_spin"]
    mass_1, ratio, _, spins = (table[name].to_numpy() for name in table.dims[1:])
    below, tops = table.to_numpy().mean(0)[:, :, 0].cumsum(-1), spins + (spins[1] - spins[0]) / 2
    edge = np.apply_along_axis(lambda cdf: np.interp(1 - _TAIL, cdf, tops), -1, below)
    return xr.DataArray(edge, {"mass_1_source": mass_1, "mass_ratio": ratio})


def spin_distributions(results: Results, row: Record) -> dict[str, xr.DataArray]:
    """Bands of the densities of ``chi_eff`` and ``chi_p`` among a fit's primordial mergers.

    They are histograms of simulations, without smoothing, and absent for a user's accretion law.
    """
    if settings_of(results, row).get("accretion"):
        return {}
    cache_kernels()
    posterior, rng = results.posterior(row).parts[0][0].posterior, np.random.default_rng(0)
    draws = spread(posterior, min(_DRAWS, posterior["mass_scale"].size))[list(PRIORS)]
    densities: dict[str, list[Array]] = {name: [] for name in _EDGES}
    for values in draws.to_dataframe().to_dict("records"):
        mergers = simulate(values, _MERGERS, rng)
        for name, edges in _EDGES.items():
            densities[name].append(np.histogram(getattr(mergers, name), edges, density=True)[0])
    return {
        name: xr.DataArray(
            np.quantile(densities[name], LEVELS, 0),
            {"quantile": list(LEVELS), name: (edges[1:] + edges[:-1]) / 2},
        )
        for name, edges in _EDGES.items()
    }
