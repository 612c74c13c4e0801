"""Hands an HDF5 file to the reader that recognises its content.

A reader is a module with ``DESCRIPTION``, ``recognises(file)`` and ``read(file, ...)``.
"""

from collections.abc import Sequence
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import h5py
import numpy as np

from vamana_core.errors import InputError
from vamana_workflow.readers.files import require_file

__all__ = ["read_hdf5", "text_of"]


def text_of(value: Any) -> str:
    """A dataset, attribute or JSON value that holds one string or number; otherwise nothing."""
    if isinstance(value, h5py.Dataset):
        value = value[()] if value.size == 1 else None
    if isinstance(value, list | np.ndarray):
        value = value[0] if len(value) == 1 else None
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def _known_readers() -> list[ModuleType]:
    """The readers of every kind of input, so that a file of the wrong kind can be named."""
    kinds = (import_module(f"{__package__}.{kind}") for kind in ("posteriors", "injections"))
    return [reader for kind in kinds for reader in kind.READERS]


def read_hdf5(path: Path, readers: Sequence[ModuleType], *arguments: Any) -> Any:
    """What the first of these readers that recognises the file makes of it."""
    require_file(path)
    remedy = f"Give an HDF5 file of: {'; '.join(reader.DESCRIPTION for reader in readers)}."
    if not h5py.is_hdf5(path):
        raise InputError(f"is not an HDF5 file. {remedy}")
    try:
        # Locks fail on many cluster file systems, and nothing is written here.
        with h5py.File(path, "r", locking=False) as file:
            for reader in (*readers, *_known_readers()):
                if reader.recognises(file):
                    if reader not in readers:
                        raise InputError(f"holds {reader.DESCRIPTION}. {remedy}")
                    return reader.read(file, *arguments)
            content = ", ".join(map(str, islice(file, 6))) or "nothing"
            raise InputError(f"has an unknown layout: its root holds {content}. {remedy}")
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(f"is truncated or damaged ({error}). Copy or download it again.") from None
