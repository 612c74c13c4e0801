"""False-alarm probabilities of peaks, from refits of catalogues that have none."""

import warnings
from collections.abc import Callable
from os import PathLike
from typing import Unpack

import numpy as np
import xarray as xr

from vamana_core.dataset import Dataset
from vamana_core.errors import InputError
from vamana_core.reference import Reference
from vamana_core.sampling.target import SAMPLER_VERSION
from vamana_core.summaries.featureless import featureless_population
from vamana_core.summaries.peaks import false_alarm_probability
from vamana_workflow.configuration import Study
from vamana_workflow.executors import open_executor
from vamana_workflow.fit_names import fit_name, has_components
from vamana_workflow.graph.planning import reference_record
from vamana_workflow.identity import content_hash
from vamana_workflow.jobs import Job, as_workers_allow, run_job
from vamana_workflow.placement import Placement
from vamana_workflow.posterior import CURVE_DRAWS, Posterior
from vamana_workflow.progress import open_progress
from vamana_workflow.refits import (
    Derivation,
    NullCatalogue,
    Recipe,
    Unchanged,
    describe_cost,
    has_refit_result,
    open_refits,
    read_refit_result,
    refit,
    study_of,
)
from vamana_workflow.results import Results, marks_of, open_results
from vamana_workflow.store import Record, WritableStore
from vamana_workflow.stored_chains import Chains, stored_chains

__all__ = [
    "largest_score",
    "peak_significance",
    "score_catalogue",
    "significance_cost",
    "stored_significance",
]

_SCORE_VERSION = 1  # raise it with any change to the null catalogues or to the score
_DEFAULT_ESS = 400
_MAX_CATALOGUES = 100_000


def _find_peaks(dataset: Dataset, reference: Reference, draws: xr.Dataset) -> Record:
    chains = Chains("", lambda _: draws)
    peaks = Posterior("", (), ((chains, 1.0),), reference, dataset).peaks()
    return {str(name): column.to_numpy() for name, column in peaks.items()}


def _record_name(study: Study, derivation: Derivation) -> str:
    (model,) = study.models.values()
    settings = study.seed, model.model_dump(), study.sampler.model_dump()
    return f"scores/{content_hash(derivation.key, settings, SAMPLER_VERSION, _SCORE_VERSION)}"


def score_catalogue(study: Study, derivation: Derivation, store: WritableStore) -> Job[Record]:
    """Take one catalogue, real or null, through every step of a study to its ``peaks``.

    It gets its own reference, and so its own prior ranges where those follow the data.
    """
    name = _record_name(study, derivation)
    if (record := store.load_record(name)) is not None:
        return record
    try:
        (fitted,) = yield [derivation.task(reference_record)]
        group, row = yield from refit(study, derivation, Reference(**fitted), store)
    except InputError as error:
        if isinstance(derivation.recipe, Unchanged):
            raise
        store.save_record(name, record := {"refused": str(error)})
        return record
    chains = stored_chains(store, group)
    draws = chains.draws(min(CURVE_DRAWS, len(chains)))
    (peaks,) = yield [derivation.task(_find_peaks, Reference(**fitted), draws)]
    record = {"peaks": peaks} | {key: row[key] for key in ("converged", "variance_limited")}
    store.save_record(name, record)
    store.remove(group)
    return record


def largest_score(record: Record) -> float:
    """Of a scored catalogue; −∞ if it has no peak."""
    return float(np.max(record["peaks"]["score"], initial=-np.inf))


def _plan(
    results: Results,
    fit: str | None,
    catalogues: int,
    target_ess: int | None,
    file: str | PathLike[str] | None,
) -> tuple[Record, Study, list[Derivation]]:
    if not 1 <= catalogues <= _MAX_CATALOGUES:
        raise InputError(f"catalogues is {catalogues}. Give 1 to {_MAX_CATALOGUES:,}.")
    if target_ess is not None and not 1 <= target_ess <= 16_000:
        raise InputError(f"target_ess is {target_ess}. Give 1 to 16,000.")
    # Not the highest evidence: the null catalogues would then have to choose their own fit too.
    row = max(
        results.matching(fit),
        key=lambda row: (row["n_components"] * has_components(row), -row["r_eff"]),
    )
    own = results.study["study"]["sampler"]["target_ess"]
    study = study_of(results, row, target_ess or min(own, _DEFAULT_ESS), file)
    null = featureless_population(results.dataset, results.posterior(row).reference)
    recipes: list[Recipe] = [Unchanged()]
    recipes += [NullCatalogue(null, study.seed, number) for number in range(catalogues)]
    return row, study, [Derivation(results.dataset, row["dataset"], recipe) for recipe in recipes]


def _cost(results: Results, row: Record, study: Study, derivations: list[Derivation]) -> str:
    left = sum(not has_refit_result(results.store, _record_name(study, d)) for d in derivations)
    reference, done = results.posterior(row).reference, len(derivations) - left
    cost = describe_cost(study, results.dataset, reference, row, left)
    return (
        f"The real catalogue and {len(derivations) - 1} null ones"
        f"{f', of which {done} are done,' if done else ''} need {cost}. "
        f"The smallest false-alarm probability that they can show is {1 / len(derivations):.2g}."
    )


def significance_cost(
    store: str | PathLike[str],
    *,
    fit: str | None = None,
    catalogues: int = 199,
    target_ess: int | None = None,
    study: str | PathLike[str] | None = None,
) -> str:
    """What `peak_significance` would still have to do, in words. Nothing is run or written."""
    results = open_results(store)
    return _cost(results, *_plan(results, fit, catalogues, target_ess, study))


def peak_significance(
    store: str | PathLike[str],
    *,
    fit: str | None = None,
    catalogues: int = 199,
    target_ess: int | None = None,
    study: str | PathLike[str] | None = None,
    progress: bool = False,
    announce: Callable[[str], object] | None = None,
    **where: Unpack[Placement],
) -> xr.Dataset:
    """Each chirp-mass peak's false-alarm probability. Calling it again resumes or extends.

    Parameters
    ----------
    fit
        As for `Results.matching`. Of several, the one with most components and least smoothing.
    catalogues
        The number M of null catalogues.
    target_ess
        Of every refit; by default 400, or the study's if that is lower.
    study
        The study file, which a refit of a class of your own needs. Its model must be the fit's.
    announce
        Called with the cost in words, before any work.
    where
        Where to run, as for `run_study`.

    Returns
    -------
    xarray.Dataset
        As from `Posterior.peaks`, with ``louder``, the number k of null catalogues whose largest
        score is at least the peak's, and ``false_alarm_probability``, (k + 1)/(M + 1), over
        ``peak``; and ``null_score`` over ``catalogue``.
    """
    results = open_results(store)
    row, plan, derivations = _plan(results, fit, catalogues, target_ess, study)
    with (
        open_executor(**where) as executor,
        open_refits(results.store) as refits,
    ):
        if announce:
            announce(_cost(results, row, plan, derivations))
        with open_progress(progress) as display:
            done = 0

            def counted(derivation: Derivation) -> Job[Record]:
                nonlocal done
                record = yield from score_catalogue(plan, derivation, refits)
                done += 1
                total = len(derivations)
                display.update("catalogues", f"{done} of {total} scored", done / total)
                return record

            display.update("catalogues", "starting", 0)
            real, *nulls = run_job(as_workers_allow(map(counted, derivations)), executor)
            display.finish("catalogues", "all scored")
        result = _gather(real, nulls)
        doubts = {
            "null fits not converged": int((~result["null_converged"]).sum()),
            "null catalogues refused": len(nulls) - result.sizes["catalogue"],
        }
        marks = [*marks_of([row, real]), *(f"{n} {what}" for what, n in doubts.items() if n)]
        result = result.assign_attrs(fit=fit_name(row), marks=", ".join(marks))
        earlier = read_refit_result(results.store, _result_name(row))
        if earlier is None or earlier.sizes["catalogue"] <= catalogues:
            refits.save_group(_result_name(row), xr.DataTree(result))
    return result


def _gather(real: Record, nulls: list[Record]) -> xr.Dataset:
    # The real catalogue could be fitted, so it is set against the null ones that could.
    fitted = [null for null in nulls if "peaks" in null]
    if refused := [null["refused"] for null in nulls if "refused" in null]:
        warnings.warn(
            f"{len(refused)} of {len(nulls)} null catalogues could not be fitted, and are left "
            f"out. The first: {refused[0]}",
            stacklevel=3,
        )
    scores = np.array([largest_score(null) for null in fitted], float)
    peaks = xr.Dataset({name: ("peak", column) for name, column in real["peaks"].items()})
    flags = {
        f"null_{key}": ("catalogue", np.array([null[key] for null in fitted], bool))
        for key in ("converged", "variance_limited")
    }
    score = peaks["score"].to_numpy()
    return peaks.assign(
        louder=("peak", (scores >= score[:, None]).sum(1)),
        false_alarm_probability=("peak", false_alarm_probability(score, scores)),
        n_catalogues=("peak", np.full(len(score), len(scores))),
        null_score=("catalogue", scores),
    ).assign(flags)


def _result_name(row: Record) -> str:
    return f"significance/{content_hash(row['group'], _SCORE_VERSION)}"


def stored_significance(results: Results) -> list[xr.Dataset]:
    """The result of `peak_significance` with most null catalogues, for each fit that has one."""
    found = {
        fit_name(row): read_refit_result(results.store, _result_name(row)) for row in results.rows
    }
    return [result.assign_attrs(fit=name) for name, result in found.items() if result is not None]
