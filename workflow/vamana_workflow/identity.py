"""Content hashes, and the seeds that derive from them."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass

import numpy as np

from vamana_core.cosmology import Cosmology

__all__ = ["content_hash", "derive_seed", "describe"]


def _encode(value: object) -> Iterator[bytes]:
    """Bytes that differ whenever the content does, whatever the containers' classes."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Cosmology):
        value = value.name
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        value = sorted(value.items())
    if isinstance(value, np.ndarray):
        yield f"{value.dtype.str}{value.shape}".encode()
        yield value.tobytes()
    elif isinstance(value, list | tuple):
        yield f"[{len(value)}".encode()
        for item in value:
            yield from _encode(item)
    elif isinstance(value, float) and value.is_integer():
        yield from _encode(int(value))  # a study may write 0 or 0.0
    elif value is None or isinstance(value, str | int | float):
        yield f"{value!r};".encode()
    else:
        raise TypeError(f"a {type(value).__name__} has no content hash")


def content_hash(*values: object) -> str:
    """Sixteen hex digits for numbers, text and arrays, in any dataclasses, dicts and lists."""
    digest = hashlib.sha256()
    for part in _encode(values):
        digest.update(part)
    return digest.hexdigest()[:16]


def describe(value: object) -> object:
    """Dataclasses as plain values for JSON, with a hash in place of each array."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    return content_hash(value) if isinstance(value, np.ndarray) else value


def derive_seed(*identity: object) -> np.random.SeedSequence:
    """The seed of the task with this identity, whichever other tasks there are."""
    return np.random.SeedSequence(int(content_hash(*identity), 16))
