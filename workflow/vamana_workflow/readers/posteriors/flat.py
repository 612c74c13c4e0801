"""Posterior samples as HDF5 with one root dataset for each column."""

from pathlib import Path

import h5py
import numpy as np

from vamana_core.errors import InputError
from vamana_core.sampling_prior import PosteriorSamples
from vamana_workflow.readers.columns import DISTANCE, MASS, MAX_SAMPLES, SPIN, read_columns

__all__ = ["DESCRIPTION", "read", "recognises", "write_flat_posterior"]

_COLUMNS = {
    "mass_1": MASS,
    "mass_2": MASS,
    "luminosity_distance": DISTANCE,
    "spin_1z": SPIN,
    "spin_2z": SPIN,
}
# The nearest merger yet was at 40 Mpc, and the farthest well under 10 Gpc.
_LEAST_MEDIAN_DISTANCE = 10.0

DESCRIPTION = f"posterior samples (root datasets {', '.join(_COLUMNS)})"


def recognises(file: h5py.File) -> bool:
    """Whether the file is of this layout, complete or not."""
    return any(name in file for name in _COLUMNS)


def read(file: h5py.File) -> PosteriorSamples:
    """All samples. The file does not record their prior."""
    columns = read_columns(file, _COLUMNS, max_rows=MAX_SAMPLES)
    for name in ("spin_1z", "spin_2z"):
        if not columns[name].any():
            raise InputError(
                f"{name} is zero in every sample, and a fixed spin has no density. "
                "Use samples from an analysis with spins, or exclude the event."
            )
    if (median := np.median(columns["luminosity_distance"])) < _LEAST_MEDIAN_DISTANCE:
        raise InputError(
            f"the median luminosity_distance is {median:.3g}, which looks like Gpc. Give it in Mpc."
        )
    return PosteriorSamples(**columns)


def write_flat_posterior(path: Path, samples: PosteriorSamples) -> None:
    """Write samples in this layout. The same samples give the same bytes."""
    with h5py.File(path, "w") as file:
        for name in _COLUMNS:
            file.create_dataset(name, data=getattr(samples, name), track_times=False)
