"""Folders of files that are made from a store, and put in place only when all are written."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from vamana_core.errors import InputError
from vamana_workflow.readers.files import file_hash

__all__ = ["destination", "staged"]

_MANIFEST = ".vamana-files.json"  # what was written here, and from what


def destination(store: Path, output: str | PathLike[str] | None, suffix: str) -> Path:
    """The folder asked for; by default one beside the store, such as ``study-report``."""
    if output is None:
        store = store if store.name not in ("", "..") else store.resolve()
        return store.with_name(f"{store.name.removesuffix('.zarr')}-{suffix}")
    return Path(output).expanduser()


@contextmanager
def staged(folder: Path, source: str) -> Iterator[Path]:
    """An empty folder whose files then move into ``folder``.

    They replace the earlier files of their kinds that came this way, and those of any kind from
    another ``source``, since a stale one would mislead. A file that has since been changed, and
    any other file, is never touched.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=".writing-", dir=folder)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written: {error.strerror}. Give --output another folder."
        ) from None
    with staging as name:
        yield Path(name)
        _move_in(Path(name), folder, source)


def _unchanged(folder: Path) -> tuple[str | None, dict[Path, str]]:
    """The source of the last files written here, and the hashes of those that are as they were."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError):
        return None, {}
    listed = {Path(name): digest for name, digest in manifest["files"].items()}
    inside = (path for path in listed if not path.is_absolute() and ".." not in path.parts)
    return manifest["source"], {
        path: listed[path]
        for path in inside
        if (folder / path).is_file() and file_hash(folder / path) == listed[path]
    }


def _move_in(staging: Path, folder: Path, source: str) -> None:
    new = {p.relative_to(staging): file_hash(p) for p in staging.rglob("*") if p.is_file()}
    earlier_source, ours = _unchanged(folder)
    for path in sorted(new.keys() - ours.keys()):
        if os.path.lexists(folder / path) or (folder / path).parent.is_file():
            raise InputError(
                f"{folder / path} would replace a file that vamana did not write, or that was "
                "edited since. Move that away, or give --output another folder."
            )
    kinds = {path.suffix for path in new}
    # The old files go before the manifest changes, so that a kill leaves none that seems edited.
    for path in [path for path in ours if source != earlier_source or path.suffix in kinds]:
        (folder / path).unlink()
        del ours[path]
    files = {path.as_posix(): digest for path, digest in sorted((ours | new).items())}
    (folder / _MANIFEST).write_text(json.dumps({"source": source, "files": files}))
    for path in sorted(new):
        (folder / path).parent.mkdir(exist_ok=True)
        (staging / path).replace(folder / path)
