"""Posterior samples as HDF5 with one root dataset for each column."""

from dataclasses import asdict, fields
from pathlib import Path

import h5py
import numpy as np
from pydantic import ValidationError

from vamana_core.errors import InputError
from vamana_core.sampling_prior import PosteriorSamples, SamplingPrior
from vamana_workflow.configuration.catalog import SamplingPriorSettings
from vamana_workflow.readers.columns import DISTANCE, MASS, MAX_SAMPLES, SPIN, read_columns
from vamana_workflow.readers.posteriors.record import Posterior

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


def _recorded_prior(file: h5py.File) -> SamplingPrior | None:
    keys = [field.name for field in fields(SamplingPrior) if f"prior_{field.name}" in file.attrs]
    if not keys:
        return None
    try:
        settings = SamplingPriorSettings(**{key: file.attrs[f"prior_{key}"] for key in keys})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"its attribute prior_{first['loc'][0]} is wrong ({first['msg']}). Write it again."
        ) from None
    return SamplingPrior(**settings.model_dump())


def read(file: h5py.File, label: str | None) -> Posterior:
    """All samples, with the prior and the label in the root's attributes, if any."""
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
    samples, own_label = PosteriorSamples(**columns), file.attrs.get("label")
    if prior := _recorded_prior(file):
        return Posterior(samples, prior, own_label, "recorded")
    return Posterior(samples, label=own_label)


def write_flat_posterior(
    path: Path,
    samples: PosteriorSamples,
    prior: SamplingPrior | None = None,
    *,
    label: str | None = None,
) -> None:
    """Write samples, and their prior and label if given. The same input gives the same bytes."""
    attributes = {f"prior_{key}": value for key, value in asdict(prior).items()} if prior else {}
    with h5py.File(path, "w") as file:
        file.attrs.update(
            {k: v for k, v in (attributes | {"label": label}).items() if v is not None}
        )
        for name in _COLUMNS:
            file.create_dataset(name, data=getattr(samples, name), track_times=False)
