"""One checksum over all the files of a Zarr array or group.

Zarr reads a missing chunk as zeros, so a codec's own checksum cannot vouch for a node.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from vamana_workflow.failures import StoreError

__all__ = ["METADATA", "intact_attributes", "seal"]

METADATA = "zarr.json"


def _checksum(node: Path, metadata: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for path in sorted(node.rglob("[!.]*")):  # file browsers leave hidden files about
        if path.is_file() and path != node / METADATA:
            with path.open("rb") as file:
                digest.update(path.relative_to(node).as_posix().encode())
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def seal(node: Path) -> None:
    """Add the attribute ``checksum`` to a finished node."""
    metadata = json.loads((node / METADATA).read_text())
    metadata.setdefault("attributes", {})
    metadata["attributes"]["checksum"] = _checksum(node, metadata)
    (node / METADATA).write_text(json.dumps(metadata, indent=1))


def intact_attributes(node: Path) -> dict[str, Any] | None:
    """A sealed node's attributes, or None if it is absent or has changed since."""
    try:
        metadata = json.loads((node / METADATA).read_text())
        sealed = metadata["attributes"].pop("checksum")
        return metadata["attributes"] if sealed == _checksum(node, metadata) else None
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None
    except OSError as error:  # which may pass, and is no reason to compute anything again
        raise StoreError(f"{node} cannot be read: {error.strerror or error}.") from None
