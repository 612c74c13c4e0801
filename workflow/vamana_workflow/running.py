"""Running a study, or its campaign alone."""

from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr

from vamana_core.errors import InputError
from vamana_core.points import Points
from vamana_workflow.comparison import compare
from vamana_workflow.configuration import Study, load_study
from vamana_workflow.executors import open_executor
from vamana_workflow.fits import Fit
from vamana_workflow.graph.campaign import find_injections
from vamana_workflow.graph.fitting import run_fits, survey_fits
from vamana_workflow.graph.planning import plan_study
from vamana_workflow.identity import content_hash
from vamana_workflow.inputs import Inputs, read_inputs, read_selection
from vamana_workflow.jobs import blaming, run_job
from vamana_workflow.progress import open_progress
from vamana_workflow.store import WritableStore, open_for_writing
from vamana_workflow.store.layout import save_data, save_study

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["inject", "run_study"]


def run_study(
    study_path: str | PathLike[str],
    output: str | PathLike[str],
    *,
    workers: int | None = None,
    client: "Client | None" = None,
    serial: bool = False,
    progress: bool = False,
) -> xr.Dataset:
    """Run, resume or extend a study, and return its model comparison.

    Parameters
    ----------
    study_path
        The study file.
    output
        Its store: a new path, an empty folder, or the store of an earlier run.
    workers, client, serial
        At most one of: a number of local worker processes (by default the CPUs allotted); a Dask
        client, which is left open; or plain calls in this process. The results are the same.
    progress
        Whether to show progress on standard error.

    Returns
    -------
    xarray.Dataset
        As from `read_table`. A fit that spent its budget has ``converged`` false.

    Raises
    ------
    InputError
        Before any sampling, with ``output`` left as it was.
    """
    study = load_study(Path(study_path))
    inputs = read_inputs(study)
    with (
        open_executor(workers=workers, client=client, serial=serial) as executor,
        open_for_writing(Path(output).expanduser()) as store,
        open_progress(progress) as display,
    ):
        with blaming(study.path):
            fits = run_job(plan_study(study, inputs, store, display), executor)
            surveys = run_job(survey_fits(fits, store, display), executor)
        store.provisional = False
        _save_inputs(store, study, inputs, fits)
        for workspace in {fit.workspace for fit in fits} - {fit.workspace for fit in surveys}:
            store.remove(workspace)  # a kill just after a fit's commit leaves its segments
        if surveys:
            run_job(run_fits(surveys, store, display, workers=executor.width()), executor)
        table = compare(store)
        columns = {name: column.values.tolist() for name, column in table.items()}
        save_data(store, "comparison", table, content_hash(columns))
    return table


def inject(
    study_path: str | PathLike[str],
    output: str | PathLike[str],
    *,
    workers: int | None = None,
    client: "Client | None" = None,
    serial: bool = False,
    progress: bool = False,
) -> xr.Dataset:
    """Run or resume a study's campaign alone. No event is read.

    The arguments are those of `run_study`, which reuses these injections in the same store.

    Returns
    -------
    xarray.Dataset
        The store's group ``injections``, such that VT = Σ weight·p(θ) in Gpc³ yr.
    """
    study = load_study(Path(study_path))
    if study.selection.campaign is None:
        raise InputError(
            f"{study.path}: reads its injections from files, so there are none to draw. "
            "Replace selection.injections with a [selection.campaign] table."
        )
    campaign, sources = read_selection(study)
    with (
        open_executor(workers=workers, client=client, serial=serial) as executor,
        open_for_writing(Path(output).expanduser()) as store,
        open_progress(progress) as display,
    ):
        with blaming(study.path):
            found = run_job(find_injections(study, campaign, store, display), executor)
        store.provisional = False
        injections, content = _injections_group(found, study)
        if (store.attributes("injections") or {}).get("content_hash") != content:
            # Fits made with other injections stay, but they are no longer the current study.
            save_study(store, study.model_dump(mode="json"), sources, [])
            store.remove("events")
            save_data(store, "injections", injections, content)
    return injections


def _over(dimension: str, points: Points) -> xr.Dataset:
    return xr.Dataset({name: (dimension, column) for name, column in points.columns().items()})


def _injections_group(points: Points, study: Study) -> tuple[xr.Dataset, str]:
    points = points[points.weight > 0]
    group = _over("injection", points).assign_attrs(cosmology=study.cosmology)
    return group, content_hash(points, study.cosmology)


def _save_inputs(store: WritableStore, study: Study, inputs: Inputs, fits: Sequence[Fit]) -> None:
    """Keep the study and its data as used, so that the store needs no other file."""
    entries = [(fit.label, fit.group) for fit in fits]
    save_study(store, study.model_dump(mode="json"), inputs.sources, entries)
    dataset = fits[0].dataset
    save_data(store, "injections", *_injections_group(dataset.injections, study))
    priors = [asdict(inputs.priors[event.name]) for event in dataset.events]
    events = _over("sample", Points.concatenate([event.samples for event in dataset.events]))
    events["event"] = [event.name for event in dataset.events]
    events["n_samples"] = "event", [len(event.samples) for event in dataset.events]
    for key in priors[0]:
        events[f"prior_{key}"] = "event", [prior[key] for prior in priors]
    save_data(store, "events", events, content_hash(dataset.events, priors))
