"""PESummary's metafile, as HDF5 or as JSON: the LVK's releases from GWTC-2 on."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vamana_core.errors import InputError
from vamana_core.points import Array
from vamana_core.sampling_prior import DistancePrior, SamplingPrior
from vamana_workflow.readers.columns import MAX_SAMPLES, read_columns, read_fields
from vamana_workflow.readers.hdf5 import text_of
from vamana_workflow.readers.posteriors.bilby_priors import PRIOR_KEYS, interpret_priors
from vamana_workflow.readers.posteriors.parameters import (
    cosmology_of,
    load_parameters,
    mixed,
    to_samples,
)
from vamana_workflow.readers.posteriors.record import UNRECORDED, Posterior, PriorRecord, Request

__all__ = ["DESCRIPTION", "read", "recognises"]

DESCRIPTION = "posterior samples from PESummary"

_GWTC2_LABEL = "PublicationSamples"
_O4_PAIR = "IMRPhenomXPHM-SpinTaylor", "SEOBNRv5PHM"
_O4_RELEASE = "GWTC-4 or later"
# The reweighted files still record the dL² prior that they were sampled with: the name decides.
_RELEASES: dict[str, tuple[str, DistancePrior]] = {
    r".*_mixed_cosmo": ("GWTC-2.1 or 3, cosmo", "source_frame"),
    r".*_mixed_nocosmo": ("GWTC-2.1 or 3, nocosmo", "euclidean"),
    r".*-combined_PEDataRelease": (_O4_RELEASE, "source_frame"),
}
_GWTC2_RELEASES: dict[str, tuple[str, DistancePrior]] = {
    r"GW\d{6}(_\d{6})?_comoving": ("GWTC-2, comoving", "source_frame"),
    r"GW\d{6}(_\d{6})?": ("GWTC-2", "euclidean"),
}
_RELEASE_MAX_SPIN = 0.99
_MAX_VALUES = 200_000_000  # in the old layout, whose whole table is read


def _at(node: Any, *keys: str) -> Any:
    for key in keys:
        node = node.get(key) if isinstance(node, Mapping) else None
    return node


def _tables(file: Mapping[str, Any]) -> dict[str, Any]:
    """Each label's samples. Old files keep all of them in one group."""
    if isinstance(old := file.get("posterior_samples"), Mapping):
        return dict(old)
    tables = {label: _at(file, label, "posterior_samples") for label in file}
    return {label: table for label, table in tables.items() if table is not None}


def recognises(file: Mapping[str, Any]) -> bool:
    """Whether the file is of this layout."""
    return bool(_tables(file))


def _parameters(table: Any) -> dict[str, Array]:
    if isinstance(table, h5py.Dataset) and table.dtype.names:
        load = partial(read_fields, table, max_rows=MAX_SAMPLES)
        return load_parameters(table.dtype.names, load, also=["redshift"])
    rows = _at(table, "samples")
    if getattr(rows, "size", 0) > _MAX_VALUES:
        raise InputError(f"holds over {_MAX_VALUES:,} values, the limit. Thin the samples.")
    try:
        names = [text_of(name) for name in _at(table, "parameter_names")]
        values = zip(*rows, strict=True) if isinstance(rows, list) else np.transpose(rows[()])
        columns = dict(zip(names, values, strict=True))
    except (TypeError, ValueError):
        raise InputError(
            "its posterior_samples are no table with a name for each column. Write it again."
        ) from None
    load = partial(read_columns, columns, max_rows=MAX_SAMPLES)
    return load_parameters(columns, load, also=["redshift"])


def _default_labels(labels: Collection[str]) -> list[str]:
    """Those that the LVK's population analyses use; none if the file does not settle that."""
    if _GWTC2_LABEL in labels:
        return [_GWTC2_LABEL]
    calibrations = {label[:4] for label in labels if re.match(r"C\d\d:", label)}
    if len(calibrations) != 1:
        return []
    (prefix,) = calibrations
    is_o4 = prefix == "C00:" or any(prefix + waveform in labels for waveform in _O4_PAIR)
    for waveforms in (["NRSur7dq4"], ["Mixed"], _O4_PAIR) if is_o4 else (["Mixed"],):
        if all(prefix + waveform in labels for waveform in waveforms):
            return [prefix + waveform for waveform in waveforms]
    return []


def _own_record(file: Mapping[str, Any], label: str) -> PriorRecord:
    if _at(file, label, "meta_data", "meta_data", "reweighting") is not None:
        return PriorRecord(None, "was reweighted after its sampling prior was recorded")
    analytic = _at(file, label, "priors", "analytic")
    keys = [key for key in PRIOR_KEYS if key in analytic] if isinstance(analytic, Mapping) else []
    return interpret_priors({key: text_of(analytic[key]) for key in keys})


def _recorded(
    file: Mapping[str, Any], chosen: Sequence[str], labels: Collection[str]
) -> PriorRecord:
    """The prior on which the chosen labels agree. A mixture's is that of its siblings."""
    records = set()
    for label in chosen:
        own, parts = _own_record(file, label), label.split(":")
        if own == UNRECORDED and parts[1:] and parts[1].startswith("Mixed"):
            family = parts[:1] + parts[2:]  # such as C00 and HighSpin
            siblings = (s for s in labels if s.split(":")[:1] + s.split(":")[2:] == family)
            records |= {_own_record(file, sibling) for sibling in siblings} - {UNRECORDED}
        else:
            records.add(own)
    if len(records) > 1:
        foreign = all(record.foreign for record in records)
        return PriorRecord(None, "does not record one prior for all its mixed analyses", foreign)
    return records.pop() if records else UNRECORDED


def _release(path: Path, labels: Collection[str]) -> tuple[str, DistancePrior] | None:
    patterns = _RELEASES | (_GWTC2_RELEASES if _GWTC2_LABEL in labels else {})
    for stem in (path.resolve().stem, path.stem):  # a link may have been given a shorter name
        for pattern, release in patterns.items():
            if re.fullmatch(pattern, stem, re.IGNORECASE):
                return release
    return None


def _prior(
    recorded: PriorRecord, path: Path, label: str, labels: Collection[str], cosmology: str
) -> PriorRecord:
    if (release := _release(path, labels)) is None:
        has_twin = any(re.match(f"C01:|{_GWTC2_LABEL}", other) for other in labels) or re.search(
            "cosmo|comoving", path.name, re.IGNORECASE
        )
        if has_twin and recorded.prior and recorded.prior.distance == "euclidean":
            return PriorRecord(
                None,
                "records a prior of distance squared, as do released files that were reweighted "
                "to the source frame, and it lacks the released name that tells them apart "
                "(*_mixed_cosmo.h5 or *_mixed_nocosmo.h5)",
            )
        return recorded
    name, distance = release
    if name == _O4_RELEASE and (recorded.prior or recorded.foreign):
        return recorded
    if "LowSpin" in label:
        return PriorRecord(None, f"has a narrower spin prior under {label} than its release", True)
    own = None if distance == "euclidean" else cosmology
    prior = SamplingPrior("detector_components", distance, _RELEASE_MAX_SPIN, cosmology=own)
    return PriorRecord(prior, name)


def read(file: Mapping[str, Any], request: Request) -> Posterior:
    """The samples of the wanted label, or else of the release's own choice."""
    tables = _tables(file)
    chosen = request.choose(tables, _default_labels(tables))
    parts = [_parameters(tables[label]) for label in chosen]
    label, cosmology = " + ".join(chosen), cosmology_of(parts[0], "Planck15_LAL")
    record = _prior(_recorded(file, chosen, tables), request.path, label, tables, cosmology)
    return Posterior(mixed([to_samples(part, request.cosmology) for part in parts]), record, label)
