"""The driver that takes any list of fits from their surveys to their stored groups."""

from collections.abc import Sequence
from dataclasses import asdict

from vamana_core.sampling.survey import survey_prior
from vamana_core.summaries.fit import chains_of, summarise_fit
from vamana_workflow.fits import Fit
from vamana_workflow.graph.chains import run_chains
from vamana_workflow.graph.evidence import run_evidence
from vamana_workflow.graph.planning import check_constraints
from vamana_workflow.jobs import Job, blamed, in_lanes
from vamana_workflow.progress import Progress
from vamana_workflow.stopping import is_converged, is_finished
from vamana_workflow.store import Record, WritableStore
from vamana_workflow.store.layout import load_checkpoint, load_row, save_fit

__all__ = ["run_fits", "survey_fits"]

_SHARES = ("r_eff_share", "r_eff_share_error", "variance_share", "variance_share_error")


def survey_fits(
    fits: Sequence[Fit], store: WritableStore, progress: Progress
) -> Job[dict[Fit, Record]]:
    """Survey the prior of each fit that needs work, which is the last check of the input.

    Nothing is written. Of fits that differ only in their labels, the first stands for all.
    """
    pending: dict[str, Fit] = {}
    for fit in fits:
        row = load_row(store, fit.group)
        if row is None or not is_finished(row, fit.settings.model_dump()):
            pending.setdefault(fit.identity, fit)
    if not pending:
        return {}
    progress.update("priors", "surveying (a machine's first run also compiles the sampler)")
    yield from check_constraints(list(pending.values()))
    surveys = yield [
        blamed(fit.entry, fit.task(survey_prior, fit.seed("survey"))) for fit in pending.values()
    ]
    progress.finish("priors", f"surveyed; {len(pending)} of {len(fits)} fits to run")
    return dict(zip(pending.values(), surveys, strict=True))


def run_fits(
    surveys: dict[Fit, Record], store: WritableStore, progress: Progress, *, workers: int
) -> Job[None]:
    """Run surveyed fits, with as many in flight as keep this many workers busy."""
    finished = 0

    def counted(fit: Fit) -> Job[None]:
        nonlocal finished
        yield from _run_fit(fit, surveys[fit], store, progress)
        finished += 1
        progress.update("fits", f"{finished} of {len(surveys)} done", finished / len(surveys))

    # Every fit has at least two tasks out at a time, except while it is being judged.
    yield from in_lanes([counted(fit) for fit in surveys], lanes=workers + (workers > 1))
    progress.finish("fits", "all done")


def _describe(row: Record) -> str:
    parts = []
    if "ess" in row:
        parts.append(f"ESS {row['ess']:.0f}, R-hat {row['r_hat']:.3f}")
    if "log_evidence" in row:
        parts.append(f"ln Z {row['log_evidence']:.2f} ± {row['log_evidence_error']:.2f}")
    return ", ".join(parts) or "starting"


def _share_done(row: Record, fit: Fit) -> float:
    """A guess for the progress bar: ESS and 1/error² both grow in step with the work."""
    shares = [row.get("ess", 0) / fit.settings.target_ess]
    if fit.settings.evidence:
        error = row.get("log_evidence_error", 0)
        shares.append((fit.settings.evidence_error / error) ** 2 if error > 0 else 0)
    return sum(min(share, 0.99) for share in shares if share > 0) / len(shares)


def _run_fit(fit: Fit, survey: Record, store: WritableStore, progress: Progress) -> Job[None]:
    """Start, resume or extend one fit, and commit its group."""
    live: Record = {}

    def report(part: Record) -> None:
        live.update(part)
        progress.update(str(fit), _describe(live), _share_done(live, fit))

    report({})
    earlier_chains, earlier_evidence = [], None
    if (stored := load_checkpoint(store, fit.group)) is not None:
        groups, checkpoint = stored
        pairs = zip(checkpoint["chains"], chains_of(groups), strict=True)
        earlier_chains = [chain | {"draws": draws} for chain, draws in pairs]
        earlier_evidence = checkpoint["evidence"]
    (chains, chains_row), evidence = yield [
        run_chains(fit, survey, earlier_chains, store, report),
        run_evidence(fit, survey, earlier_evidence, store, report),
    ]
    ((groups, summary),) = yield [fit.task(summarise_fit, [chain["draws"] for chain in chains])]

    sampler = fit.settings.model_dump()
    row = {
        "model": fit.label,
        "n_components": fit.model.n_components,
        "r_eff": fit.model.r_eff,
        "dataset": fit.dataset_key,
        "max_variance": fit.settings.max_variance,
        "seed": fit.study_seed,
        **summary,
        **{name: survey[name] for name in _SHARES},
        **chains_row,
        **(evidence["row"] if evidence else {}),
    }
    save_fit(
        store,
        fit.group,
        groups,
        replicates=evidence["replicates"] if evidence else None,
        description={"row": row, "sampler": sampler, "model": asdict(fit.model)},
        checkpoint={"chains": [chain | {"draws": None} for chain in chains], "evidence": evidence},
    )
    store.remove(fit.workspace)
    warning = "" if is_converged(row, sampler) else ", NOT CONVERGED"
    progress.finish(str(fit), _describe(live) + warning)
