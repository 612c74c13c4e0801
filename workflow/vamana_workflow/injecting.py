"""Running a study's campaign alone."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Unpack

import xarray as xr

from vamana_core.dataset import Event
from vamana_core.errors import InputError
from vamana_workflow.configuration import load_study
from vamana_workflow.executors import open_executor
from vamana_workflow.graph.campaign import find_injections
from vamana_workflow.inputs import read_inputs, read_selection
from vamana_workflow.jobs import blaming, run_job
from vamana_workflow.placement import Placement
from vamana_workflow.progress import open_progress
from vamana_workflow.saved_inputs import injections_group
from vamana_workflow.store import open_for_writing
from vamana_workflow.store.layout import save_data, save_study

__all__ = ["inject"]


def inject(
    study_path: str | PathLike[str],
    output: str | PathLike[str],
    *,
    progress: bool = False,
    **where: Unpack[Placement],
) -> xr.Dataset:
    """Run, resume or grow a study's campaign alone. Events are read only for a variance target.

    The arguments are those of `run_study`, which reuses these injections in the same store.

    Returns
    -------
    xarray.Dataset
        The store's group ``injections``, such that VT = Σ weight·p(θ) in Gpc³ yr.
    """
    study = load_study(Path(study_path))
    if study.selection.campaign is None:
        key = "semi_analytic" if study.selection.semi_analytic else "injections"
        raise InputError(
            f"{study.path}: has no campaign, so there are no injections to draw. "
            f"Replace selection.{key} with a [selection.campaign] table."
        )
    events: tuple[Event, ...] = ()
    with open_progress(progress) as display, ExitStack() as stack:
        if study.selection.campaign.target_variance:
            inputs = read_inputs(study, display)
            events, campaign, sources = inputs.events, inputs.selection, inputs.sources
        else:
            display.update("campaign", "reading the noise curves")
            campaign, sources = read_selection(study)
        executor = stack.enter_context(open_executor(**where))
        store = stack.enter_context(open_for_writing(Path(output).expanduser()))
        with blaming(study.path):
            found = run_job(find_injections(study, campaign, events, store, display), executor)
        assert found is not None
        store.provisional = False
        injections, content = injections_group(found, study)
        if (store.attributes("injections") or {}).get("content_hash") != content:
            # Fits made with other injections stay, but they are no longer the current study.
            save_study(store, study.model_dump(mode="json"), sources, [])
            store.remove("events")
            save_data(store, "injections", injections, content)
    return injections
