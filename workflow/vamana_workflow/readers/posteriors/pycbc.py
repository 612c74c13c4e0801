"""PyCBC Inference: the releases of 2018 and 2019, 2-OGC and 4-OGC."""

from collections.abc import Collection, Mapping
from functools import partial

import h5py
import numpy as np

from vamana_core.points import Array
from vamana_core.sampling_prior import SamplingPrior
from vamana_workflow.readers.columns import FINITE, MAX_SAMPLES, read_columns
from vamana_workflow.readers.hdf5 import text_of
from vamana_workflow.readers.posteriors.parameters import cosmology_of, load_parameters, to_samples
from vamana_workflow.readers.posteriors.record import UNRECORDED, Posterior, PriorRecord, Request

__all__ = ["DESCRIPTION", "read", "recognises"]

DESCRIPTION = "posterior samples from PyCBC"

_MAX_SPIN = 0.99
_LEAST_LARGEST_SPIN = 0.95  # samples that stay below this had a lower limit than the releases
_ISOTROPIC = {"spin1_a", "spin1_polar", "spin2_a", "spin2_polar"}
_ANGLE_DENSITIES = {
    "spin1_polar": np.sin,
    "spin2_polar": np.sin,
    "inclination": np.sin,
    "dec": np.cos,
}
_MAX_SCATTER = 0.02  # in ln π; 2-OGC's stored values scatter by 0.001 about its prior


def recognises(file: h5py.File) -> bool:
    """Whether the file is of this layout."""
    return isinstance(file.get("samples"), h5py.Group)


def _words(file: h5py.File, attribute: str) -> list[str]:
    return [text_of(word) for word in np.ravel(file.attrs.get(attribute, []))]


def _follows_log_prior(file: h5py.File, sampled: Collection[str]) -> bool | None:
    """Whether the stored ln π is flat but for isotropy and dL²; None where that cannot be told."""
    stored = next((n for n in ("samples/logprior", "likelihood_stats/prior") if n in file), None)
    shaped = [name for name in (*_ANGLE_DENSITIES, "distance") if name in sampled]
    names = [f"samples/{name}" for name in shaped]
    calibrated = any("calib" in name for name in sampled)
    if stored is None or calibrated or "srcmchirp" in sampled or any(n not in file for n in names):
        return None
    jacobian = f"{stored.partition('/')[0]}/logjacobian"
    wanted = [stored, *names, *([jacobian] if jacobian in file else [])]
    columns = read_columns(file, dict.fromkeys(wanted, FINITE), max_rows=MAX_SAMPLES)
    rest = columns[stored] - columns.get(jacobian, 0)
    for name in shaped:
        rest -= np.log(_ANGLE_DENSITIES.get(name, np.square)(columns[f"samples/{name}"]))
    return bool(rest.std() < _MAX_SCATTER)


def _prior(file: h5py.File, parameters: Mapping[str, Array], request: Request) -> PriorRecord:
    """That of the release which sampled these parameters, unless the file contradicts it."""
    sampled = {*_words(file, "variable_args"), *_words(file, "variable_params")}
    largest = max((parameters[a].max() for a in ("a_1", "a_2") if a in parameters), default=0)
    if not (sampled >= _ISOTROPIC and _LEAST_LARGEST_SPIN < largest <= _MAX_SPIN):
        return UNRECORDED
    follows = _follows_log_prior(file, sampled)
    is_ogc = "-PYCBC-POSTERIOR-" in request.path.name and "samples/logprior" not in file
    if follows is None and not (is_ogc or "variable_args" in file.attrs):
        return UNRECORDED  # the names of the parameters alone do not tell their prior
    if sampled >= {"mass1", "mass2", "distance"} and (
        follows is not None or "variable_args" in file.attrs
    ):
        prior = SamplingPrior("detector_components", "euclidean", _MAX_SPIN)
    elif "comoving_volume" in sampled and (
        sampled >= {"srcmass1", "srcmass2"} or sampled >= {"srcmchirp", "q"}
    ):
        cosmology = cosmology_of(parameters, "Planck15")
        prior = SamplingPrior(
            "source_components", "comoving_volume", _MAX_SPIN, cosmology=cosmology
        )
    else:
        return UNRECORDED
    if follows is False:
        return PriorRecord(None, "stores a log prior unlike that of PyCBC's releases", True)
    return PriorRecord(prior, "recorded" if follows else "PyCBC")


def read(file: h5py.File, request: Request) -> Posterior:
    """All samples. 2-OGC calls its source-frame masses mass1 and mass2, and says so."""
    columns = dict(file["samples"])
    renamed = _words(file, "remapped_params")
    for original, stored in zip(renamed[::2], renamed[1::2], strict=False):
        if original in ("srcmass1", "srcmass2", "srcmchirp") and stored in columns:
            columns[original] = columns.pop(stored)
    parameters = load_parameters(columns, partial(read_columns, columns, max_rows=MAX_SAMPLES))
    return Posterior(to_samples(parameters, request.cosmology), _prior(file, parameters, request))
