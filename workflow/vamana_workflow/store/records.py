"""Records, JSON-like dicts whose leaves may be arrays, each as one Zarr array of bytes."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import ZstdCodec

__all__ = ["COMPRESSOR", "Record", "read_record", "write_record"]

Record = dict[str, Any]

COMPRESSOR = ZstdCodec(level=1, checksum=True)  # without the checksum a flipped bit reads as data
_ARRAY = "__array__"


def write_record(path: Path, name: str, record: Record) -> None:
    """Write the arrays' bytes end to end, and all else as the JSON attribute ``layout``."""
    content = bytearray()

    def describe(leaf: object) -> object:
        if isinstance(leaf, np.generic):
            return leaf.item()
        if not isinstance(leaf, np.ndarray) or leaf.dtype.hasobject:
            raise TypeError(f"a record cannot hold {leaf!r}")
        start = len(content)
        content.extend(leaf.tobytes())
        return {_ARRAY: [leaf.dtype.str, leaf.shape, start]}

    # As text, because NaN and the generators' 128-bit integers are beyond other JSON readers.
    layout = json.dumps(record, default=describe)
    zarr.create_array(
        path,
        data=np.frombuffer(content, np.uint8),
        chunks=(max(len(content), 1),),
        compressors=COMPRESSOR,
        dimension_names=[f"{name}_byte"],  # xarray wants one length for each name in a group
        attributes={"layout": layout},
    )


def read_record(path: Path) -> Record:
    """The record as it was written, with lists for tuples."""
    array = zarr.open_array(path, mode="r")
    content = np.asarray(array[:])

    def restore(node: Record) -> object:
        if _ARRAY not in node:
            return node
        dtype, shape, start = node[_ARRAY]
        return np.frombuffer(content, dtype, math.prod(shape), start).reshape(shape).copy()

    return json.loads(str(array.attrs["layout"]), object_hook=restore)
