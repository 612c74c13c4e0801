"""What a study keeps in its store, and where."""

import json
import platform
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from vamana_core.points import Array
from vamana_workflow.store.records import Record
from vamana_workflow.store.tree import Store, WritableStore

__all__ = [
    "STATUS",
    "load_checkpoint",
    "load_description",
    "load_fit_names",
    "load_row",
    "load_states",
    "load_status",
    "load_study_entries",
    "save_data",
    "save_fit",
    "save_fit_names",
    "save_study",
]

STATUS = "status"
"""The record in an unfinished fit's workspace that has its latest numbers, or its ``error``."""

_CHECKPOINT = "checkpoint"
_NAMES = "work/names"
_PACKAGES = ("vamana-dask", "numpy", "scipy", "numba", "astropy", "lalsuite", "xarray", "zarr")


def _as_attributes(values: Mapping[str, Any]) -> dict[str, str]:
    """JSON text for each value: netCDF takes no nested attributes, and strict JSON no NaN."""
    return {key: json.dumps(value, default=np.generic.item) for key, value in values.items()}


@cache
def _provenance() -> Record:
    """What must stay the same for results to stay the same to the last bit."""
    from llvmlite.binding import get_host_cpu_name

    versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    return {"versions": versions, "cpu": get_host_cpu_name()}


def save_data(store: WritableStore, name: str, data: xr.Dataset, content: str) -> bool:
    """Commit a dataset unless one with this content hash is there. Returns whether it was new."""
    if (store.attributes(name) or {}).get("content_hash") == content:
        return False
    store.save_group(name, xr.DataTree(data.assign_attrs(content_hash=content)))
    return True


def save_study(
    store: WritableStore,
    study: Record,
    sources: Mapping[str, str],
    entries: Sequence[tuple[str, str]],
) -> None:
    """Make this the store's current study. ``entries`` has each fit's label and group."""
    described = {"study": study, "sources": sources, "fits": entries, **_provenance()}
    attributes = _as_attributes(described)
    if store.attributes("study") != attributes:
        store.remove("comparison")  # it was another study's
        store.save_group("study", xr.DataTree(xr.Dataset(attrs=attributes)))


def load_study_entries(store: Store) -> tuple[list[tuple[str, str]], Record]:
    """The label and group of each fit of the current study, and its ``[sampler]`` table."""
    attributes = store.attributes("study")
    if attributes is None:
        return [], {}
    return json.loads(attributes["fits"]), json.loads(attributes["study"])["sampler"]


def save_fit(
    store: WritableStore,
    group: str,
    groups: Mapping[str, xr.Dataset],
    *,
    replicates: Array | None,
    description: Record,
    checkpoint: Record,
) -> None:
    """Commit a fit in ArviZ's layout, together with the states from which it can be extended."""
    nodes = {
        "/": xr.Dataset(attrs=_as_attributes(description | _provenance())),
        **groups,
        _CHECKPOINT: xr.Dataset(),
    }
    if replicates is not None:
        nodes["evidence"] = xr.Dataset({"log_evidence": ("replicate", np.ravel(replicates))})
    store.save_group(group, xr.DataTree.from_dict(nodes), {f"{_CHECKPOINT}/states": checkpoint})


def load_description(store: Store, group: str) -> Record | None:
    """A stored fit's ``row``, its ``model``, and the ``sampler`` settings it last ran under."""
    attributes = store.attributes(group)
    return attributes and {key: json.loads(text) for key, text in attributes.items()}


def load_row(store: Store, group: str) -> Record | None:
    """A stored fit's numbers."""
    description = load_description(store, group)
    return description and description["row"]


def load_states(store: Store, group: str) -> Record | None:
    """The states from which a stored fit can be extended."""
    return store.load_record(group, f"{_CHECKPOINT}/states")


def load_status(store: Store, group: str) -> Record | None:
    """The `STATUS` of a fit that has started and not finished."""
    return store.load_record(f"work/{group.removeprefix('fits/')}/{STATUS}")


def save_fit_names(store: WritableStore, names: dict[str, str]) -> None:
    """Keep what each group's fit is called, for those that have no row yet."""
    if load_fit_names(store) != names:
        store.save_record(_NAMES, names)


def load_fit_names(store: Store) -> dict[str, str]:
    """What `save_fit_names` kept."""
    return store.load_record(_NAMES) or {}


def load_checkpoint(store: Store, group: str) -> tuple[dict[str, xr.Dataset], Record] | None:
    """A stored fit's groups, and the states that go with them."""
    groups = store.load_group(group)
    checkpoint = load_states(store, group)
    return None if groups is None or checkpoint is None else (groups, checkpoint)
