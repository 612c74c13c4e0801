"""Posterior samples as HDF5 with one root dataset for each column."""

from dataclasses import asdict, fields
from functools import partial
from os import PathLike

import h5py
from pydantic import ValidationError

from vamana_core.errors import InputError
from vamana_core.sampling_prior import PosteriorSamples, SamplingPrior
from vamana_workflow.configuration.catalog import SamplingPriorSettings
from vamana_workflow.readers.columns import MAX_SAMPLES, read_columns
from vamana_workflow.readers.hdf5 import text_of
from vamana_workflow.readers.posteriors.parameters import load_parameters, to_samples
from vamana_workflow.readers.posteriors.record import UNRECORDED, Posterior, PriorRecord, Request

__all__ = ["DESCRIPTION", "read", "recognises", "write_flat_posterior"]

DESCRIPTION = "posterior samples (a root dataset for each column)"
_COLUMNS = [field.name for field in fields(PosteriorSamples)]
_SIGNS = (*_COLUMNS, "mass_2_source", "chirp_mass", "m1", "mass1")


def recognises(file: h5py.File) -> bool:
    """Whether the file is of this layout, complete or not. Flat injections count their draws."""
    counts_draws = any(name in file or name in file.attrs for name in ("total", "total_generated"))
    return any(name in file for name in _SIGNS) and not counts_draws


def _prior(file: h5py.File) -> PriorRecord:
    keys = [field.name for field in fields(SamplingPrior) if f"prior_{field.name}" in file.attrs]
    if not keys:
        return UNRECORDED
    try:
        settings = SamplingPriorSettings.model_validate(
            {key: text_of(file.attrs[f"prior_{key}"]) for key in keys}
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"its attribute prior_{first['loc'][0]} is wrong ({first['msg']}). Write it again."
        ) from None
    return PriorRecord(settings.sampling_prior(), "recorded")


def read(file: h5py.File, request: Request) -> Posterior:
    """All samples, with the prior and the label in the root's attributes, if any."""
    if label := text_of(file.attrs.get("label")):
        request.choose([label])
    parameters = load_parameters(file, partial(read_columns, file, max_rows=MAX_SAMPLES))
    return Posterior(to_samples(parameters, request.cosmology), _prior(file), label or None)


def write_flat_posterior(
    path: str | PathLike[str],
    samples: PosteriorSamples,
    prior: SamplingPrior | None = None,
    *,
    label: str | None = None,
) -> None:
    """Write samples, and their prior and label if given. The same input gives the same bytes."""
    attributes = {f"prior_{key}": value for key, value in asdict(prior).items()} if prior else {}
    with h5py.File(path, "w") as file:
        file.attrs.update({k: v for k, v in (attributes | {"label": label}).items() if v})
        for name in _COLUMNS:
            file.create_dataset(name, data=getattr(samples, name), track_times=False)
