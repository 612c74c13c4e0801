"""Running a study's campaign alone."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr

from vamana_core.errors import InputError
from vamana_workflow.configuration import load_study
from vamana_workflow.executors import open_executor
from vamana_workflow.graph.campaign import find_injections
from vamana_workflow.inputs import read_selection
from vamana_workflow.jobs import blaming, run_job
from vamana_workflow.progress import open_progress
from vamana_workflow.saved_inputs import injections_group
from vamana_workflow.store import open_for_writing
from vamana_workflow.store.layout import save_data, save_study

if TYPE_CHECKING:
    from distributed import Client


__all__ = ["inject"]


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
            f"{study.path}: has no campaign, so there are no injections to draw. "
            "Replace selection.injections with a [selection.campaign] table."
        )
    campaign, sources = read_selection(study)
    with (
        open_executor(workers=workers, client=client, serial=serial) as executor,
        open_for_writing(Path(output).expanduser()) as store,
        open_progress(progress) as display,
    ):
        with blaming(study.path):
            found = run_job(find_injections(study, campaign, (), store, display), executor)
        assert found is not None
        store.provisional = False
        injections, content = injections_group(found, study)
        if (store.attributes("injections") or {}).get("content_hash") != content:
            # Fits made with other injections stay, but they are no longer the current study.
            save_study(store, study.model_dump(mode="json"), sources, [])
            store.remove("events")
            save_data(store, "injections", injections, content)
    return injections
