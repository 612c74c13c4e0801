"""Readers of an event's posterior samples, one module for each layout."""

from pathlib import Path

import h5py

from vamana_workflow.readers.files import naming
from vamana_workflow.readers.hdf5 import read_hdf5
from vamana_workflow.readers.posteriors import flat
from vamana_workflow.readers.posteriors.record import Posterior

__all__ = ["READERS", "Posterior", "may_be_posterior", "read_posterior"]

READERS = (flat,)


def may_be_posterior(path: Path) -> bool:
    """Whether a folder's entry counts as an event. Its suffix is enough, so a broken one shows."""
    if path.name.startswith(".") or path.is_dir():
        return False
    return path.suffix.lower() in (".h5", ".hdf", ".hdf5") or h5py.is_hdf5(path)


def read_posterior(path: Path, *, label: str | None = None) -> Posterior:
    """One event's posterior samples, from a file of any known layout."""
    with naming(path):
        return read_hdf5(path, READERS, label)
