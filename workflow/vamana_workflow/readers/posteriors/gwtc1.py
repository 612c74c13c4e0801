"""The GWTC-1 release: a table at the root for each waveform's posterior, and one for the prior."""

import math
from functools import partial

import h5py
import numpy as np

from vamana_core.points import Array
from vamana_core.sampling_prior import SamplingPrior
from vamana_workflow.readers.columns import MAX_SAMPLES, read_fields
from vamana_workflow.readers.posteriors.parameters import load_parameters, mixed, to_samples
from vamana_workflow.readers.posteriors.record import UNRECORDED, Posterior, PriorRecord, Request

__all__ = ["DESCRIPTION", "read", "recognises"]

DESCRIPTION = "posterior samples from GWTC-1"
_DEFAULT = "Overall_posterior"
# The released prior samples lie 0.01 from dL² in this distance, and source-frame ones about 0.2.
_MAX_KS_DISTANCE = 0.1


def _is_table(file: h5py.File, name: str) -> bool:
    return isinstance(file.get(name), h5py.Dataset) and file[name].dtype.names is not None


def _labels(file: h5py.File) -> list[str]:
    return [name for name in file if name.endswith("_posterior") and _is_table(file, name)]


def recognises(file: h5py.File) -> bool:
    """Whether the file is of this layout."""
    return bool(_labels(file))


def _parameters(table: h5py.Dataset) -> dict[str, Array]:
    return load_parameters(table.dtype.names, partial(read_fields, table, max_rows=MAX_SAMPLES))


def _prior(file: h5py.File, label: str) -> PriorRecord:
    """The release's prior, if the file's samples of its prior bear that out."""
    names = [
        name for name in (label.replace("_posterior", "_prior"), "prior") if _is_table(file, name)
    ]
    draws = _parameters(file[names[0]]) if names else {}
    if not {"luminosity_distance", "a_1", "a_2"} <= draws.keys():
        return UNRECORDED
    volume = np.sort(draws["luminosity_distance"]) ** 3
    uniform = np.linspace(volume[0], volume[-1], len(volume))
    if not abs(volume - uniform).max() < _MAX_KS_DISTANCE * np.ptp(volume):
        return PriorRecord(None, "holds prior samples that do not follow GWTC-1's prior")
    max_spin = math.ceil(100 * max(draws["a_1"].max(), draws["a_2"].max()) - 1e-6) / 100
    return PriorRecord(SamplingPrior("detector_components", "euclidean", max_spin), "GWTC-1")


def read(file: h5py.File, request: Request) -> Posterior:
    """The samples of one label, by default those of both waveforms together."""
    labels = _labels(file)
    chosen = request.choose(labels, [_DEFAULT] if _DEFAULT in labels else [])
    samples = mixed([to_samples(_parameters(file[label]), request.cosmology) for label in chosen])
    records = {_prior(file, label) for label in chosen}
    differing = PriorRecord(None, "has different priors under the chosen labels", True)
    return Posterior(samples, records.pop() if len(records) == 1 else differing, " + ".join(chosen))
