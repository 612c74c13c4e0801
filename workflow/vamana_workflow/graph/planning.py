"""The job that turns a study's data into its list of fits."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from vamana_core.dataset import Dataset, make_dataset
from vamana_core.reference import Reference, fit_reference
from vamana_core.sampling.survey import check_constraint
from vamana_core.sampling.target import SAMPLER_VERSION
from vamana_workflow.configuration import Study
from vamana_workflow.fits import Fit, dataset_hash, list_fits
from vamana_workflow.graph.campaign import find_injections
from vamana_workflow.graph.checkpoints import remembered
from vamana_workflow.identity import content_hash
from vamana_workflow.inputs import Inputs
from vamana_workflow.jobs import Job, Task, blamed
from vamana_workflow.progress import Progress
from vamana_workflow.store import Record, WritableStore
from vamana_workflow.store.datasets import as_stored

__all__ = ["Plan", "check_constraints", "plan_study", "reference_record"]


@dataclass(frozen=True, eq=False)
class Plan:
    """A study's data as used, the reference fitted to them, and its fits."""

    dataset: Dataset
    reference: Reference
    fits: list[Fit]


def reference_record(dataset: Dataset) -> Record:
    """The fitted reference, as a task returns it."""
    return asdict(fit_reference(dataset))


def plan_study(
    study: Study, inputs: Inputs, store: WritableStore | None, progress: Progress
) -> Job[Plan]:
    """Run the campaign if there is one, fit the reference, and list the fits."""
    injections = yield from find_injections(study, inputs.selection, inputs.events, store, progress)
    dataset = make_dataset(inputs.events, injections)
    key = dataset_hash(dataset)
    if store and (stored := as_stored(dataset, key, store)) is not dataset:
        dataset, key = stored, dataset_hash(stored)
    record = yield from remembered(
        store,
        f"references/{content_hash(key, SAMPLER_VERSION)}",
        Task(reference_record, (dataset,), {key: dataset}),
    )
    reference = Reference(**record)
    return Plan(dataset, reference, list_fits(study, dataset, reference))


def check_constraints(fits: Sequence[Fit]) -> Job[None]:
    """Refuse an r_eff that cannot be reached, without waiting for the sampler to compile."""
    yield [
        blamed(fit.entry, Task(check_constraint, (fit.model, fit.seed("survey")))) for fit in fits
    ]
