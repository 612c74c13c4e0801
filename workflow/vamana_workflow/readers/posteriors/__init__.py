"""Readers of an event's posterior samples, one module for each layout."""

from pathlib import Path

import h5py

from vamana_core.sampling_prior import PosteriorSamples
from vamana_workflow.readers.files import naming
from vamana_workflow.readers.hdf5 import read_hdf5
from vamana_workflow.readers.posteriors import flat

__all__ = ["READERS", "may_be_posterior", "read_posterior"]

READERS = (flat,)


def may_be_posterior(path: Path) -> bool:
    """Whether a folder's entry counts as an event. Its suffix is enough, so a broken one shows."""
    if path.name.startswith(".") or path.is_dir():
        return False
    return path.suffix.lower() in (".h5", ".hdf", ".hdf5") or h5py.is_hdf5(path)


def read_posterior(path: Path) -> PosteriorSamples:
    """One event's posterior samples, from a file of any known layout."""
    with naming(path):
        return read_hdf5(path, READERS)
