"""The driver that takes any list of fits from their surveys to their stored groups."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import xarray as xr

from vamana_core.errors import InputError
from vamana_core.sampling.pilot import run_pilot
from vamana_core.sampling.survey import measure_share, survey_prior
from vamana_core.summaries.fit import chains_of, summarise_fit
from vamana_workflow.failures import FitsFailed, StoreError, cause_of
from vamana_workflow.fits import Fit
from vamana_workflow.graph.chains import run_chains
from vamana_workflow.graph.checkpoints import Workspace, remembered
from vamana_workflow.graph.evidence import run_evidence
from vamana_workflow.graph.planning import check_constraints
from vamana_workflow.identity import describe
from vamana_workflow.jobs import Job, blaming, when_needed
from vamana_workflow.progress import Progress
from vamana_workflow.stopping import describe_row, is_converged, is_finished
from vamana_workflow.store import Record, WritableStore
from vamana_workflow.store.layout import (
    STATUS,
    load_checkpoint,
    load_row,
    load_states,
    save_fit,
)

__all__ = ["FinishedFit", "piloted", "run_fits", "survey_fits"]

_log = logging.getLogger("vamana.fits")
_SHARES = ("r_eff_share", "r_eff_share_error", "variance_share", "variance_share_error")


@dataclass(frozen=True)
class FinishedFit:
    """A fit's numbers and, where there is no store to hold them, its groups."""

    row: Record
    groups: dict[str, xr.Dataset] | None


def survey_fits(
    fits: Sequence[Fit], store: WritableStore | None, progress: Progress
) -> Job[dict[Fit, Record]]:
    """Survey the prior of each fit that needs work, which is the last check of the input.

    Of fits that differ only in their labels, the first stands for all. A survey that fails for
    another cause than bad input is left for `run_fits` to report.
    """
    pending: dict[str, Fit] = {}
    for fit in fits:
        row = store and load_row(store, fit.group)
        if not row or not is_finished(row, fit.settings.model_dump()):
            pending.setdefault(fit.identity, fit)
    if not pending:
        return {}
    progress.update("priors", "surveying (a machine's first run also compiles the sampler)")
    known = {fit: _earlier_survey(fit, store) for fit in pending.values()}
    new = [fit for fit, survey in known.items() if survey is None]
    yield [_check_constraint(fit) for fit in new]
    surveys = dict(zip(new, (yield [_survey(fit, store) for fit in new]), strict=True))
    progress.finish("priors", f"surveyed; {len(pending)} of {len(fits)} fits to run")
    return {fit: survey or surveys[fit] for fit, survey in known.items()}


def _earlier_survey(fit: Fit, store: WritableStore | None) -> Record | None:
    states = (store and load_states(store, fit.group)) or {}
    return states.get("survey") or Workspace(store, fit.workspace).load("survey")


def _check_constraint(fit: Fit) -> Job[None]:
    try:
        yield from check_constraints([fit])
    except InputError:
        raise
    except Exception:
        return  # the survey starts with the same check, and so meets the same error


def _survey(fit: Fit, store: WritableStore | None) -> Job[Record]:
    task = fit.task(survey_prior, fit.seed("survey"))
    try:
        with blaming(fit.entry):
            return (yield from remembered(store, f"{fit.workspace}/survey", task))
    except (InputError, StoreError):
        raise
    except Exception as error:
        return {"error": error}


def piloted(fit: Fit, survey: Record, store: WritableStore | None) -> Job[Record]:
    """The survey with its pilot and the variance limit's share. No other fit waits for these."""
    if "pilot" in survey:
        return survey
    tasks = {
        "pilot": fit.task(run_pilot, survey["starts"], fit.seed("pilot")),
        "share": fit.task(measure_share, survey, fit.seed("share")),
    }
    pilot, share = yield [
        remembered(store, f"{fit.workspace}/{name}", task) for name, task in tasks.items()
    ]
    return survey | share | {"pilot": pilot}


def run_fits(
    surveys: dict[Fit, Record],
    store: WritableStore | None,
    progress: Progress,
    *,
    workers: int = 1,
) -> Job[dict[Fit, FinishedFit]]:
    """Run surveyed fits: ``workers`` of them at once, and more whenever tasks run short.

    Raises
    ------
    FitsFailed
        If any fit fails, once all the others have finished.
    """
    finished: dict[Fit, FinishedFit] = {}
    errors: dict[Fit, Exception] = {}

    def attempt(fit: Fit) -> Job[None]:
        try:
            finished[fit] = yield from _run_fit(fit, surveys[fit], store, progress)
        except StoreError:
            raise
        except Exception as error:
            errors[fit] = error
            progress.finish(str(fit), f"FAILED: {cause_of(error)}")
            _log.debug("%s: the traceback", fit, exc_info=error)
            Workspace(store, fit.workspace).save(STATUS, {"error": cause_of(error)})
        ended = len(finished) + len(errors)
        progress.update("fits", f"{len(finished)} of {len(surveys)} done", ended / len(surveys))

    jobs = [attempt(fit) for fit in surveys]
    yield [*jobs[:workers], *map(when_needed, jobs[workers:])]
    progress.finish("fits", f"{len(errors)} of {len(surveys)} failed" if errors else "all done")
    if failed := [fit for fit in surveys if fit in errors]:
        raise FitsFailed({fit: errors[fit] for fit in failed}) from errors[failed[0]]
    return {fit: finished[fit] for fit in surveys}


def _share_done(row: Record, fit: Fit) -> float:
    """A guess for the progress bar: ESS and 1/error² both grow in step with the work."""
    shares = [row.get("ess", 0) / fit.settings.target_ess]
    if fit.settings.evidence:
        error = row.get("log_evidence_error", 0)
        shares.append((fit.settings.evidence_error / error) ** 2 if error > 0 else 0)
    return sum(min(share, 0.99) for share in shares if share > 0) / len(shares)


def _run_fit(
    fit: Fit, survey: Record, store: WritableStore | None, progress: Progress
) -> Job[FinishedFit]:
    """Start, resume or extend one fit, and commit its group."""
    if "error" in survey:
        raise survey["error"]
    workspace = Workspace(store, fit.workspace)
    live: Record = {}

    def report(part: Record) -> None:
        live.update(part)
        workspace.save(STATUS, live)
        progress.update(str(fit), describe_row(live), _share_done(live, fit))

    live.update(workspace.load(STATUS) or {})
    live.pop("error", None)
    report({})
    survey = yield from piloted(fit, survey, store)
    earlier_chains, earlier_evidence = [], None
    if store and (stored := load_checkpoint(store, fit.group)) is not None:
        groups, checkpoint = stored
        pairs = zip(checkpoint["chains"], chains_of(groups), strict=True)
        earlier_chains = [chain | {"draws": draws} for chain, draws in pairs]
        earlier_evidence = checkpoint["evidence"]
    elif not live:  # a large fit takes minutes to give its first figures
        progress.update(str(fit), "tuned; making the first draws")
    (chains, chains_row), evidence = yield [
        run_chains(fit, survey, earlier_chains, workspace, report),
        run_evidence(fit, survey, earlier_evidence, workspace, report),
    ]
    draws = [chain["draws"] for chain in chains]
    ((groups, summary),) = yield [fit.task(summarise_fit, draws, survey["pilot"])]

    sampler = fit.settings.model_dump()
    row = {
        **fit.labels,
        "dataset": fit.dataset_key,
        "max_variance": fit.settings.max_variance,
        "seed": fit.study_seed,
        **summary,
        **{name: survey[name] for name in _SHARES},
        **chains_row,
        **(evidence["row"] if evidence else {}),
    }
    if store:
        states = [chain | {"draws": None} for chain in chains]
        checkpoint = {"chains": states, "evidence": evidence, "survey": survey}
        save_fit(
            store,
            fit.group,
            groups,
            replicates=evidence["replicates"] if evidence else None,
            description={"row": row, "sampler": sampler, "model": describe(fit.model)},
            checkpoint=checkpoint,
        )
        workspace.clear(checkpoint)
    warning = "" if is_converged(row, sampler) else ", NOT CONVERGED"
    progress.finish(str(fit), describe_row(row) + warning)
    return FinishedFit(row, None if store else groups)
