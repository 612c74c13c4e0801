"""Running a study."""

import warnings
from contextlib import AbstractContextManager, ExitStack, suppress
from os import PathLike
from pathlib import Path
from typing import Unpack

import xarray as xr

from vamana_core.errors import InputError
from vamana_workflow.comparison import compare
from vamana_workflow.configuration import load_study
from vamana_workflow.executors import open_executor
from vamana_workflow.failures import FitsFailed
from vamana_workflow.graph.checkpoints import Workspace
from vamana_workflow.graph.fitting import run_fits, survey_fits
from vamana_workflow.graph.planning import plan_study
from vamana_workflow.identity import content_hash
from vamana_workflow.inputs import read_inputs
from vamana_workflow.jobs import Executor, blaming, run_job
from vamana_workflow.placement import Placement
from vamana_workflow.progress import open_progress
from vamana_workflow.saved_inputs import save_inputs
from vamana_workflow.store import open_for_writing
from vamana_workflow.store.layout import load_states, save_data, save_fit_names

__all__ = ["run_on", "run_study"]


def run_study(
    study_path: str | PathLike[str],
    output: str | PathLike[str],
    *,
    progress: bool = False,
    **where: Unpack[Placement],
) -> xr.Dataset:
    """Run, resume or extend a study, and return its model comparison.

    Parameters
    ----------
    study_path
        The study file.
    output
        Its store: a new path, an empty folder, or the store of an earlier run.
    progress
        Whether to show progress on standard error.
    **where
        Where the tasks run; see `Placement`. By default, a local worker for each allotted CPU.

    Returns
    -------
    xarray.Dataset
        As from `read_table`. A fit that spent its budget has ``converged`` false.

    Raises
    ------
    InputError
        Before any sampling, with ``output`` left as it was.
    FitsFailed
        If some fits failed, after the others have finished.
    RunError
        If the cluster or the disk gave out. The same call resumes.
    """
    return run_on(open_executor(**where), Path(study_path), Path(output).expanduser(), progress)


def run_on(
    workers: AbstractContextManager[Executor], study_path: Path, output: Path, progress: bool
) -> xr.Dataset:
    """`run_study`, on workers that are asked for once the inputs are read."""
    study = load_study(study_path)
    with open_progress(progress) as display, ExitStack() as stack:
        inputs = read_inputs(study, display)
        executor = stack.enter_context(workers)
        store = stack.enter_context(open_for_writing(output))
        with blaming(study.path):
            plan = run_job(plan_study(study, inputs, store, display), executor)
            surveys = run_job(survey_fits(plan.fits, store, display), executor)
        store.provisional = False
        save_fit_names(store, {fit.group: str(fit) for fit in reversed(plan.fits)})
        save_inputs(store, study, inputs, plan)
        running = {fit.group for fit in surveys}
        for fit in plan.fits:  # a kill just after a fit's commit leaves its segments
            if fit.group not in running and (store.path / fit.workspace).exists():
                Workspace(store, fit.workspace).clear(load_states(store, fit.group) or {})
        if surveys:
            store.remove("comparison")  # it is out of date from the first commit on
            try:
                run_job(run_fits(surveys, store, display, workers=executor.width()), executor)
            except FitsFailed as failure:
                with suppress(InputError), warnings.catch_warnings(action="ignore"):
                    failure.table = compare(store)
                raise
        table = compare(store)
        columns = {name: column.values.tolist() for name, column in table.items()}
        save_data(store, "comparison", table, content_hash(columns))
    return table
