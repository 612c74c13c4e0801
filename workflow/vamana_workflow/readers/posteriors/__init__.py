"""Readers of an event's posterior samples, one module for each layout."""

from os import PathLike
from pathlib import Path

import h5py
import numpy as np

from vamana_core.cosmology import Cosmology, named_cosmology
from vamana_core.errors import InputError
from vamana_core.sampling_prior import PosteriorSamples
from vamana_workflow.readers.files import naming, require_file
from vamana_workflow.readers.hdf5 import read_hdf5
from vamana_workflow.readers.posteriors import bilby, flat, gwtc1, pesummary, pycbc, text
from vamana_workflow.readers.posteriors.record import Posterior, Request

__all__ = ["READERS", "Posterior", "may_be_posterior", "read_as_stored", "read_posterior"]

READERS = (gwtc1, pesummary, bilby, pycbc, flat)
"""Those of HDF5 files."""

_SUFFIXES = (".h5", ".hdf", ".hdf5", ".json", ".dat", ".csv", ".tsv", ".txt")
# The nearest merger yet was at 40 Mpc, and the farthest well under 10 Gpc.
_LEAST_MEDIAN_DISTANCE = 10.0


def may_be_posterior(path: Path) -> bool:
    """Whether a folder's entry counts as an event. Its suffix is enough, so a broken one shows."""
    if path.is_dir():
        return False
    return path.name.lower().removesuffix(".gz").endswith(_SUFFIXES) or h5py.is_hdf5(path)


def read_as_stored(request: Request) -> Posterior:
    """A file's samples, whether or not a fit can use them. Spins that are missing are zero."""
    require_file(request.path)
    if h5py.is_hdf5(request.path):
        return read_hdf5(request.path, READERS, request)
    return text.read(request)


def _require_densities(samples: PosteriorSamples) -> None:
    """Refuse a parameter that was fixed, since the prior has no density there to divide by."""
    fixed = [
        name
        for name, column in vars(samples).items()
        if not column.any() or (len(column) > 1 and np.ptp(column) == 0)
    ]
    if spins := [name for name in fixed if name.startswith("spin")]:
        raise InputError(
            f"has no spins: {' and '.join(spins)} {'are' if spins[1:] else 'is'} missing, or the "
            "same in every sample. Use samples from an analysis with spins, or exclude the event."
        )
    if fixed:
        raise InputError(
            f"{fixed[0]} is the same in every sample. Use samples from an analysis that left it "
            "free, or exclude the event."
        )
    if (median := np.median(samples.luminosity_distance)) < _LEAST_MEDIAN_DISTANCE:
        raise InputError(
            f"the median luminosity_distance is {median:.3g}, which looks like Gpc. Give it in Mpc."
        )


def read_posterior(
    path: str | PathLike[str], *, label: str | None = None, cosmology: Cosmology | None = None
) -> Posterior:
    """One event's posterior samples and their prior, from a file of any known layout.

    Parameters
    ----------
    label
        The analysis to read, in a file that names its analyses; by default the release's own
        choice. Other files ignore it.
    cosmology
        Turns redshifts into distances, in a file that has none; by default Planck15.

    Raises
    ------
    InputError
        Naming the file, the cause and the remedy.
    """
    request = Request(Path(path), label, cosmology or named_cosmology("Planck15"))
    with naming(request.path):
        posterior = read_as_stored(request)
        _require_densities(posterior.samples)
        return posterior
