"""Readers of found injections, one module for each layout."""

from pathlib import Path

import numpy as np

from vamana_core.cosmology import Cosmology
from vamana_core.points import Points
from vamana_workflow.readers.files import naming
from vamana_workflow.readers.hdf5 import read_hdf5
from vamana_workflow.readers.injections import campaign_store, extracts, o3, o4, paper, plain
from vamana_workflow.readers.injections.found import Run, Thresholds

__all__ = ["READERS", "Run", "Thresholds", "read_injections", "read_run"]

READERS = (paper, o3, o4, plain, extracts)


def read_run(path: Path, cosmology: Cosmology, thresholds: Thresholds) -> Run:
    """The found injections of a file or a store, with the cut that chose them and their dates."""
    # A missed injection has an IFAR of zero. Values that are not finite are refused by name.
    with naming(path), np.errstate(all="ignore"):
        if path.is_dir():
            return campaign_store.read(path, cosmology, thresholds)
        return read_hdf5(path, READERS, cosmology, thresholds)


def read_injections(
    path: Path,
    cosmology: Cosmology,
    *,
    far_threshold: float | None = None,
    snr_threshold: float | None = None,
) -> Points:
    """One run's found injections, weighted so that VT = Σ weight·p(θ), from a file or a store."""
    thresholds = Thresholds(far_threshold, snr_threshold)
    run = read_run(path, cosmology, thresholds)
    with naming(path):
        thresholds.require_used([run.cut])
    return run.points
