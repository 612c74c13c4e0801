"""Which events drive a fit: each is left out in turn, by reweighting or by a refit."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Unpack

import numpy as np
import xarray as xr

from vamana_core.errors import InputError
from vamana_core.summaries.influence import (
    MAX_PARETO_K,
    compare_without,
    left_out_weights,
    monitored,
)
from vamana_core.summaries.models import population_of
from vamana_workflow.executors import open_executor
from vamana_workflow.identity import content_hash
from vamana_workflow.jobs import Job, as_workers_allow, run_job
from vamana_workflow.placement import Placement
from vamana_workflow.posterior import Posterior
from vamana_workflow.progress import open_progress
from vamana_workflow.refits import (
    Derivation,
    Without,
    describe_cost,
    open_refits,
    read_refit_result,
    refit,
    study_of,
)
from vamana_workflow.results import Results, marks_of, open_results
from vamana_workflow.store import Record
from vamana_workflow.stored_chains import Chains, stored_chains

__all__ = ["leave_one_out", "stored_influence"]

_DRAWS = 4000
_MIN_ESS = 50


def _curves(posterior: Posterior, chains: Chains) -> xr.Dataset:
    draws = chains.draws(min(_DRAWS, len(chains)))
    rate = draws["rate"].to_numpy() if posterior.has_rate else None
    return monitored(population_of(draws), rate, posterior.reference)


def _reweighted(posterior: Posterior, row: Record) -> xr.Dataset:
    ((chains, _),) = posterior.parts
    full, n_events = _curves(posterior, chains), len(posterior.dataset.events)
    statistics = chains.statistics(full.sizes["draw"])
    likelihood = statistics["event_log_likelihood"].transpose("event", ...).to_numpy()
    efficiency = float(np.clip(row["ess"], 1, full.sizes["draw"])) / full.sizes["draw"]
    log_count = np.zeros(())
    if chains.predicts_rate:
        log_count = full["log_rate"].to_numpy() + np.log(statistics["sensitive_volume"].to_numpy())
    weights, quality = left_out_weights(likelihood, efficiency, log_count)
    without = full
    if posterior.has_rate and not chains.predicts_rate:
        # R·VT is Gamma(n); times Beta(n − 1, 1) it is Gamma(n − 1), as for one event fewer.
        thinning = np.random.default_rng(0).beta(n_events - 1, 1, full.sizes["draw"])
        without = full.assign(log_rate=full["log_rate"] + np.log(thinning))
    reliable = (quality["pareto_k"] <= MAX_PARETO_K) & (quality["ess"] >= _MIN_ESS)
    return (
        quality.merge(compare_without(full, without, weights))
        .assign(
            reliable=reliable,
            refitted=xr.zeros_like(reliable),
            full_density=full["chirp_mass_source_density"].mean("draw"),
        )
        .assign_coords(event=np.array([e.name for e in posterior.dataset.events], object))
        .assign_attrs(fit=posterior.name, marks=", ".join(posterior.marks))
    )


def _result_name(row: Record) -> str:
    """Shifts are against the fit as it was, so one that is extended has them worked out anew."""
    return f"influence/{content_hash(row['group'], row['chains'], row['updates'])}"


def _with_refits(influence: xr.Dataset, source: xr.Dataset | None) -> xr.Dataset:
    if source is None:
        return influence
    events = source["event"].values[source["refitted"].values].tolist()
    influence = influence.copy(deep=True)
    for name in set(source) - {"pareto_k", "log_predictive", "full_density"}:
        influence[name].loc[{"event": events}] = source[name].sel(event=events)
    return influence


def stored_influence(results: Results, row: Record) -> xr.Dataset:
    """As `leave_one_out`, with the refits that the store already has and no others."""
    (posterior := results.posterior(row)).require_data()
    if len(results.dataset.events) < 2:
        raise InputError(f"{results.store.path} has one event, which cannot be left out.")
    influence = _reweighted(posterior, row)
    return _with_refits(influence, read_refit_result(results.store, _result_name(row)))


def leave_one_out(
    store: str | PathLike[str],
    *,
    fit: str | None = None,
    refit_events: Sequence[str] | None = None,
    study: str | PathLike[str] | None = None,
    progress: bool = False,
    announce: Callable[[str], object] | None = None,
    **where: Unpack[Placement],
) -> xr.Dataset:
    """How a fit changes without each event, under the same prior. Calling it again resumes.

    Parameters
    ----------
    fit
        As for `Results.row`.
    refit_events
        The events to refit without; by default those for which reweighting is unreliable.
    study
        The study file, which a refit of a class of your own needs. Its model must be the fit's.
    announce
        Called with the cost of any refits in words, before they start.
    where
        Where to run, as for `run_study`.

    Returns
    -------
    xarray.Dataset
        Over ``event``: each ``shift_<quantity>`` in standard deviations of the full fit, good to
        about 1/√``ess``; the mean ``<quantity>_density`` and the ``rate_median`` without the event;
        its ``pareto_k`` and ``log_predictive``; and whether it is ``refitted`` and ``reliable``.
    """
    results = open_results(store)
    row = results.row(fit)
    with open_progress(progress) as display:
        display.update("events", "leaving out each by reweighting")
        influence, posterior = stored_influence(results, row), results.posterior(row)
    names = influence["event"].values.tolist()
    if unknown := set(refit_events or ()) - set(names):
        raise InputError(
            f"{results.store.path} has no event {min(unknown)!r}. Give a name such as {names[0]!r}."
        )
    settled = (influence["reliable"] & (influence["refitted"] | (refit_events is None))).values
    wanted = [
        name
        for name, done in zip(names, settled, strict=True)
        if not done and (refit_events is None or name in refit_events)
    ]
    if not wanted:
        return influence
    plan, full = study_of(results, row, file=study), _curves(posterior, posterior.parts[0][0])
    with open_executor(**where) as executor, open_refits(results.store) as refits:
        if announce:
            cost = describe_cost(plan, results.dataset, posterior.reference, row, len(wanted))
            announce(f"Leaving out {', '.join(wanted)} needs {cost}.")
        with open_progress(progress) as display:

            def without(name: str) -> Job[None]:
                display.update(f"without {name}", "fitting")
                derivation = Derivation(results.dataset, row["dataset"], Without(name))
                group, new = yield from refit(plan, derivation, posterior.reference, refits)
                chains = stored_chains(refits, group)
                curves = _curves(posterior, chains)
                count = curves.sizes["draw"]
                # A shift is the difference of two independent means.
                ess = (
                    1
                    / (1 / np.clip([new["ess"], row["ess"]], 1, [count, full.sizes["draw"]])).sum()
                )
                change = compare_without(full, curves, np.full((1, count), 1 / count)).assign(
                    ess=ess, refitted=True, reliable=new["converged"]
                )
                for column, values in change.squeeze("event").items():
                    influence[column].loc[{"event": name}] = values
                refits.save_group(_result_name(row), xr.DataTree(influence))
                display.finish(f"without {name}", ", ".join(marks_of([new])) or "done")

            run_job(as_workers_allow(map(without, wanted)), executor)
    return influence
