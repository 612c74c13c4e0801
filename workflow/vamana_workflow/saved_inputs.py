"""The study and its data as used, kept so that a store needs no other file."""

import xarray as xr

from vamana_core.points import Points
from vamana_workflow.configuration import Study
from vamana_workflow.fits import dataset_hash
from vamana_workflow.graph.planning import Plan
from vamana_workflow.identity import content_hash
from vamana_workflow.inputs import Inputs
from vamana_workflow.store import WritableStore
from vamana_workflow.store.layout import save_data, save_study

__all__ = ["injections_group", "save_inputs"]


def _over(dimension: str, points: Points) -> xr.Dataset:
    return xr.Dataset({name: (dimension, column) for name, column in points.columns().items()})


def injections_group(points: Points, study: Study) -> tuple[xr.Dataset, str]:
    """The store's group ``injections``, and its content hash."""
    points = points[points.weight > 0]
    group = _over("injection", points).assign_attrs(cosmology=study.cosmology)
    return group, content_hash(points, study.cosmology)


def save_inputs(store: WritableStore, study: Study, inputs: Inputs, plan: Plan) -> None:
    """Make this the store's current study, with its events and injections."""
    entries = [(fit.label, fit.group) for fit in plan.fits]
    save_study(store, study.model_dump(mode="json"), inputs.sources, entries)
    dataset = plan.dataset
    if dataset.injections is None:
        store.remove("injections")
    else:
        save_data(store, "injections", *injections_group(dataset.injections, study))
    described = [inputs.description(event.name) for event in dataset.events]
    events = _over("sample", Points.concatenate([event.samples for event in dataset.events]))
    events["event"] = [event.name for event in dataset.events]
    events["n_samples"] = "event", [len(event.samples) for event in dataset.events]
    for key in described[0]:
        events[key] = "event", [description[key] for description in described]
    identity = dataset_hash(dataset)
    events = events.assign_attrs(dataset=identity)
    save_data(store, "events", events, content_hash(identity, described))
