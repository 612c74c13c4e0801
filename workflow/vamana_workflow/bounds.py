"""A fit of primordial black holes, set against the limits that other probes put on them."""

import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from vamana_core.errors import InputError
from vamana_core.pbh.abundance import (
    CORE_WIDTHS,
    RUNAWAY_GROWTH,
    RUNAWAY_SHARE,
    Bound,
    MassFunctions,
    fraction_today,
)
from vamana_core.pbh.laws import BONDI_HOYLE, AccretionLaw
from vamana_core.points import Array
from vamana_core.summaries.fit import spread
from vamana_workflow.configuration import load_study
from vamana_workflow.failures import RunError
from vamana_workflow.fit_names import fit_name
from vamana_workflow.fits import list_fits
from vamana_workflow.identity import content_hash
from vamana_workflow.kernel_cache import cache_kernels
from vamana_workflow.readers.bound_curves import read_bounds
from vamana_workflow.refits import open_refits, read_refit_result
from vamana_workflow.results import Results, open_results
from vamana_workflow.store import Record
from vamana_workflow.stored_chains import stored_chains

__all__ = ["pbh_bounds", "stored_bounds"]

_VERSION = 1  # raise it with any change to the result
_MAX_DRAWS = 2000
_PARAMETERS = ("mass_scale", "mass_width", "cutoff_redshift")
_QUANTILES = {"05": 0.05, "median": 0.5, "95": 0.95}
_SCAN_MEAN_MASS = np.geomspace(1e-2, 1e4, 361)  # at formation
_TAIL_SHARE = 0.05  # of the draws, excluded by the tails alone, from which to warn
_ANY = "any probe"


def _primordial_row(results: Results, fit: str | None) -> Record:
    rows = [row for row in results.matching(fit) if row["kind"] == "pbh"]
    if not rows:
        raise InputError(
            f"{results.store.path} has no fit of primordial black holes"
            f'{f" called {fit!r}" if fit else ""}. Give one whose model has kind = "pbh".'
        )
    return max(reversed(rows), key=lambda row: np.nan_to_num(row["log_evidence"], nan=-np.inf))


def _law(results: Results, row: Record, study: str | PathLike[str] | None) -> AccretionLaw | None:
    """The fit's law. A user's class is run only from a study file that the user names."""
    if not results.study["study"]["models"][row["model"]].get("accretion"):
        return BONDI_HOYLE
    if study is None:
        return None
    given = load_study(Path(study))
    for fit in list_fits(given, results.dataset, results.posterior(row).reference):
        if fit.group == row["group"]:
            settings: Any = given.models[fit.label]
            return settings.law(given.folder)
    raise InputError(
        f"{study} does not give the fit {fit_name(row)} of {results.store.path}. Give the study "
        "file and the accretion law as they were when it ran, or run it again."
    )


def _limits(functions: MassFunctions, bounds: Sequence[Bound]) -> Array:
    """Over (whole or core, probe, function), with the lowest as a last probe."""
    limits = np.stack([functions.limits(bound) for bound in bounds], 1)
    return np.concatenate([limits, limits.min(1, keepdims=True)], 1)


def _by_draw(
    draws: xr.Dataset, bounds: Sequence[Bound], law: AccretionLaw | None, ess: float
) -> dict[str, Any]:
    scale, width, cutoff = (draws[name].to_numpy() for name in _PARAMETERS)
    functions = MassFunctions.lognormal(scale, width, cutoff, law)
    fraction, growth = 10 ** draws["log10_fraction"].to_numpy(), functions.mass_growth
    columns = dict(zip(_PARAMETERS, (scale, width, cutoff), strict=True)) | {
        "fraction": fraction,
        "fraction_today": fraction_today(fraction, growth),
        "mean_mass_initial": functions.initial_mean_mass,
        "mean_mass_today": functions.initial_mean_mass * growth,
        "mass_growth": growth,
        "runaway_share": functions.runaway_share,
    }
    limits, _ = both = _limits(functions, bounds)
    share, by_core = np.where(np.isnan(both), np.nan, fraction > both).mean(-1)
    # Laplace's rule keeps the error of a share of 0 or 1 from being zero.
    count = np.fmin(len(fraction), ess)
    smoothed = (count * share + 1) / (count + 2)
    by_probe = {
        # Draws are picked and not interpolated, since a limit may be infinite.
        **{
            f"limit_{at}": np.quantile(limits, p, 1, method="nearest")
            for at, p in _QUANTILES.items()
        },
        "share_excluded": share,
        "share_excluded_error": np.sqrt(smoothed * (1 - smoothed) / (count + 2)),
        "share_excluded_by_core": by_core,
    }
    return (
        {name: ("probe", column) for name, column in by_probe.items()}
        | {name: ("draw", column) for name, column in columns.items()}
        | {"limit": (("probe", "draw"), limits)}
    )


def _scan(draws: xr.Dataset, bounds: Sequence[Bound], law: AccretionLaw | None) -> xr.Dataset:
    width, cutoff = (draws[name].median().to_numpy() for name in _PARAMETERS[1:])
    functions = MassFunctions.lognormal(_SCAN_MEAN_MASS * np.exp(width**2 / 2), width, cutoff, law)
    (limits, core), growth = _limits(functions, bounds), functions.mass_growth
    return xr.Dataset(
        {
            "scan_mean_mass_initial": ("scan", _SCAN_MEAN_MASS),
            "scan_mean_mass_today": ("scan", _SCAN_MEAN_MASS * growth),
            "scan_runaway_share": ("scan", functions.runaway_share),
            "scan_limit": (("probe", "scan"), limits),
            "scan_limit_today": (("probe", "scan"), fraction_today(limits, growth)),
            "scan_core_limit": (("probe", "scan"), core),
            "scan_core_limit_today": (("probe", "scan"), fraction_today(core, growth)),
        },
        attrs={"scan_mass_width": float(width), "scan_cutoff_redshift": float(cutoff)},
    )


def _caveats(found: xr.Dataset, model: Record, has_rate: bool) -> list[str]:
    caveats = []
    if found["mass_growth"].isnull().all():
        caveats.append(
            f"The fit has its own accretion law, {model['accretion']}, which is never imported "
            "because a store names it. So the late probes and today's values are left out. For "
            "them, give the study file with --study."
        )
    elif share := float((found["runaway_share"] > RUNAWAY_SHARE).mean()):
        caveats.append(
            f"Accretion runs away in {share:.1%} of the draws: over {RUNAWAY_SHARE:.0%} of today's "
            f"mass is in black holes that grew more than {RUNAWAY_GROWTH:g}-fold. For those, "
            "today's values and the late limits rest on the law at masses that the events do not "
            "test. The early limits do not."
        )
    by_tails = (found["share_excluded"] - found["share_excluded_by_core"])[:-1]
    caveats += [
        f"{share['probe'].item()} excludes {share.item():.0%} of the draws only through masses "
        f"more than {CORE_WIDTHS:g} widths from the lognormal's centre, which no event tests."
        for share in by_tails[by_tails > _TAIL_SHARE]
    ]
    if model["rate"] == "marginalised" or not has_rate:
        caveats.append(
            "The fit does not use the number of events, which is what measures f, so the "
            "excluded shares depend strongly on its prior."
        )
    return caveats


def _result_name(results: Results, row: Record) -> str:
    state = results.state_of(results.posterior(row))  # an extended fit has other draws
    return f"bounds/{content_hash(state, _VERSION)}"


def pbh_bounds(
    store: str | PathLike[str],
    curves: str | PathLike[str],
    fit: str | None = None,
    *,
    study: str | PathLike[str] | None = None,
) -> xr.Dataset:
    """Each probe's limit on the fraction f at formation, for each draw of a fit's mass function.

    The store keeps the result, in place of any earlier one for this fit, for its report.

    Parameters
    ----------
    curves
        A folder of limits for black holes of one mass, as from ``fetch_catalog("pbh-bounds")``.
    fit
        As for `Results.matching`. Of several primordial fits, the one of highest evidence.
    study
        The study file of a fit with its own accretion law. Without it, all that needs the law
        is NaN: the late probes, and today's values.

    Returns
    -------
    xarray.Dataset
        ``limit`` over (probe, draw); its quantiles and ``share_excluded`` over ``probe``, whose
        last is "any probe"; each draw's ``fraction`` and mean mass, at formation and today; and
        ``scan_limit`` and ``scan_limit_today`` against the mean mass, at the median σ and z_c.
        The attribute ``caveats`` has a line for each warning.
    """
    results, bounds = open_results(store), read_bounds(Path(curves).expanduser())
    if any(bound.name == _ANY for bound in bounds):
        raise InputError(f"{curves}: {_ANY!r} names the table's last row. Rename that file.")
    row = _primordial_row(results, fit)
    cache_kernels()
    law = _law(results, row, study)
    posterior = stored_chains(results.store, row["group"]).posterior
    draws = spread(posterior, min(_MAX_DRAWS, posterior["mass_scale"].size))
    found = _scan(draws, bounds, law).assign(_by_draw(draws, bounds, law, row["ess"]))
    found = found.assign_coords(
        probe=[*(bound.name for bound in bounds), _ANY],
        epoch=("probe", [*(bound.epoch for bound in bounds), ""]),
    )
    caveats = _caveats(found, results.study["study"]["models"][row["model"]], "rate" in posterior)
    marks = ", ".join(results.posterior(row).marks)
    found = found.assign_attrs(fit=fit_name(row), marks=marks, caveats="\n".join(caveats))
    try:
        with open_refits(results.store) as refits:
            refits.save_group(_result_name(results, row), xr.DataTree(found))
    except (InputError, RunError) as error:  # a store may be read-only, or busy with refits
        caveats.append(f"The report will not show these limits: {error}")
    for caveat in caveats:
        warnings.warn(caveat, stacklevel=2)
    return found


def stored_bounds(results: Results) -> list[xr.Dataset]:
    """The last result of `pbh_bounds`, for each fit that has one and was not extended since."""
    found = {
        fit_name(row): read_refit_result(results.store, _result_name(results, row))
        for row in results.rows
        if row["kind"] == "pbh"
    }
    return [result.assign_attrs(fit=name) for name, result in found.items() if result is not None]
