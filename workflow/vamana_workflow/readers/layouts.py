"""Hands a file to the reader that recognises its content.

A reader of HDF5 is a module with ``DESCRIPTION``, ``recognises(file)`` and ``read(file, ...)``.
To add one, list it below.
"""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import h5py

from vamana_core.cosmology import Cosmology
from vamana_core.errors import InputError
from vamana_core.points import Points
from vamana_core.sampling_prior import PosteriorSamples
from vamana_workflow.readers import campaign_store, flat_posterior, paper_injections
from vamana_workflow.readers.files import naming, require_file

__all__ = ["may_be_posterior", "read_injections", "read_posterior"]

_POSTERIOR_READERS = (flat_posterior,)
_INJECTION_READERS = (paper_injections,)


def _read(path: Path, readers: Sequence[ModuleType], *arguments: Any) -> Any:
    require_file(path)
    remedy = f"Give an HDF5 file of {' or '.join(reader.DESCRIPTION for reader in readers)}."
    if not h5py.is_hdf5(path):
        with path.open("rb") as stream:
            if stream.read(24) == b"version https://git-lfs.":
                raise InputError("is a Git LFS pointer, not the data. Run `git lfs pull`.")
        raise InputError(f"is not an HDF5 file. {remedy}")
    try:
        # Locks fail on many cluster file systems, and nothing is written here.
        with h5py.File(path, "r", locking=False) as file:
            for reader in (*readers, *_POSTERIOR_READERS, *_INJECTION_READERS):
                if reader.recognises(file):
                    if reader not in readers:
                        raise InputError(f"holds {reader.DESCRIPTION}. {remedy}")
                    return reader.read(file, *arguments)
            content = ", ".join(map(str, islice(file, 6))) or "nothing"
            raise InputError(f"has an unknown layout: its root holds {content}. {remedy}")
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(f"is truncated or damaged ({error}). Copy or download it again.") from None


def may_be_posterior(path: Path) -> bool:
    """Whether a folder's entry counts as an event. Its suffix is enough, so a broken one shows."""
    if path.name.startswith(".") or path.is_dir():
        return False
    return path.suffix.lower() in (".h5", ".hdf", ".hdf5") or h5py.is_hdf5(path)


def read_posterior(path: Path) -> PosteriorSamples:
    """One event's posterior samples, from a file of any known layout."""
    with naming(path):
        return _read(path, _POSTERIOR_READERS)


def read_injections(path: Path, cosmology: Cosmology) -> Points:
    """One run's found injections, weighted so that VT = Σ weight·p(θ), from a file or a store."""
    with naming(path):
        if path.is_dir():
            return campaign_store.read(path, cosmology)
        return _read(path, _INJECTION_READERS, cosmology)
