"""Keeps of a published file what a study needs."""

import warnings
from pathlib import Path

import h5py

from vamana_core.errors import InputError
from vamana_workflow.readers.posteriors import read_posterior
from vamana_workflow.readers.posteriors.flat import write_flat_posterior

__all__ = ["extract_event", "extract_injections"]

_SLAB = 2**16
_MIXED, _MIXED_PARTS = "C01:Mixed", ("C01:IMRPhenomXPHM", "C01:SEOBNRv4PHM")


def _in_place_of_mixed(original: Path) -> str | None:
    """The analyses that GWTC-2.1 and GWTC-3 mix, for a file of theirs that has no mixture."""
    if not original.stem.endswith("nocosmo") or not h5py.is_hdf5(original):
        return None
    with h5py.File(original, "r", locking=False) as file:
        label = None if _MIXED in file else " + ".join(p for p in _MIXED_PARTS if p in file)
    if label:
        warnings.warn(f"{original.name} has no {_MIXED}, so {label} is read.", stacklevel=2)
    return label or None


def extract_event(original: Path, extract: Path, label: str | None) -> str | None:
    """Write five columns of every sample, with their prior, and return the label that was read."""
    posterior = read_posterior(original, label=label or _in_place_of_mixed(original))
    if posterior.prior is None:
        raise InputError(f"{original}: {posterior.record.note}.")
    write_flat_posterior(extract, posterior.samples, posterior.prior, label=posterior.label)
    return posterior.label


def extract_injections(original: Path, extract: Path, until: float) -> None:
    """Write a mixture's rows before a GPS time.

    The count of draws and the time stay those of the whole: each row carries its own share of
    the sum, so the rows of some runs give the volume-time of those runs.
    """
    with h5py.File(original, "r", locking=False) as source, h5py.File(extract, "w") as target:
        events = source["events"]
        kept = target.create_dataset("events", (0,), events.dtype, maxshape=(None,), chunks=(4096,))
        for start in range(0, len(events), _SLAB):
            rows = events[start : start + _SLAB]
            rows = rows[rows["time_geocenter"] < until]
            kept.resize((len(kept) + len(rows),))
            kept[len(kept) - len(rows) :] = rows
        target.attrs.update({**source.attrs, "num_accepted": len(kept), "gps_end": until})
