"""Readers of found injections, one module for each layout."""

from pathlib import Path

from vamana_core.cosmology import Cosmology
from vamana_core.points import Points
from vamana_workflow.readers.files import naming
from vamana_workflow.readers.hdf5 import read_hdf5
from vamana_workflow.readers.injections import campaign_store, paper

__all__ = ["READERS", "read_injections"]

READERS = (paper,)


def read_injections(path: Path, cosmology: Cosmology) -> Points:
    """One run's found injections, weighted so that VT = Σ weight·p(θ), from a file or a store."""
    with naming(path):
        if path.is_dir():
            return campaign_store.read(path, cosmology)
        return read_hdf5(path, READERS, cosmology)
