"""Reading back the events and injections that a store keeps."""

import numpy as np
import xarray as xr

from vamana_core.dataset import Coverage, Dataset, Event
from vamana_core.points import Points
from vamana_workflow.store.tree import Store

__all__ = ["as_stored", "load_dataset", "read_group"]

_ROUNDING = 1e-7  # a weight near the prior's spin limit loses many digits


def read_group(store: Store, name: str) -> xr.Dataset:
    """One dataset of a store, in memory."""
    with xr.open_dataset(store.path / name, engine="zarr", consolidated=False) as group:
        return group.load()


def _points(group: xr.Dataset) -> Points:
    return Points(**{name: group[name].to_numpy() for name in Points.__annotations__})


def load_dataset(store: Store) -> Dataset | None:
    """That of the current study; None if it is absent or damaged."""
    has_injections = (store.path / "injections").exists()
    if any(
        store.attributes(name) is None for name in ["events", "injections"][: 1 + has_injections]
    ):
        return None
    group = read_group(store, "events")
    samples, ends = _points(group), np.cumsum(group["n_samples"].to_numpy())
    events = tuple(
        Event(str(name), samples[start:end])
        for name, start, end in zip(group["event"].values, [0, *ends[:-1]], ends, strict=True)
    )
    if not has_injections:
        return Dataset(events)
    injections = _points(read_group(store, "injections"))
    return Dataset(events, injections, Coverage.spanned_by(injections))


def as_stored(dataset: Dataset, key: str, store: Store) -> Dataset:
    """The store's dataset if it is this one but for rounding, and otherwise this one.

    Another CPU type prepares the same files with other last bits, which would make every fit new.
    ``key`` is the dataset's hash. If that is the store's, no array is read.
    """
    if (store.attributes("events") or {}).get("dataset") == key:
        return dataset
    stored = load_dataset(store)
    if stored is None:
        return dataset
    ours, theirs = dataset.groups(), stored.groups()
    if [(name, len(points)) for name, points in ours] != [(n, len(p)) for n, p in theirs]:
        return dataset
    agree = all(
        np.allclose(column, getattr(other, key), rtol=_ROUNDING, atol=0)
        for (_, points), (_, other) in zip(ours, theirs, strict=True)
        for key, column in points.columns().items()
    )
    return stored if agree else dataset
