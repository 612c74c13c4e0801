"""Folders of files that are made from a store, and put in place only when all are written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from vamana_core.errors import InputError

__all__ = ["destination", "staged"]

_MANIFEST = ".vamana-files"  # lists the files that may be replaced


def destination(store: Path, output: str | PathLike[str] | None, suffix: str) -> Path:
    """The folder asked for; by default one beside the store, such as ``study-report``."""
    if output is None:
        store = store if store.name not in ("", "..") else store.resolve()
        return store.with_name(f"{store.name.removesuffix('.zarr')}-{suffix}")
    return Path(output).expanduser()


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder whose files then move into ``folder``.

    They replace all earlier files of their kinds that came this way, since a stale one would
    mislead. No other file is touched.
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
        _move_in(Path(name), folder)


def _move_in(staging: Path, folder: Path) -> None:
    new = {path.relative_to(staging) for path in staging.rglob("*") if path.is_file()}
    manifest = folder / _MANIFEST
    listed = map(Path, manifest.read_text().splitlines() if manifest.exists() else ())
    ours = {path for path in listed if not path.is_absolute() and ".." not in path.parts}
    for path in sorted(new - ours):
        if os.path.lexists(folder / path) or (folder / path).parent.is_file():
            raise InputError(
                f"{folder / path} would replace a file that vamana did not write. Move that "
                "away, or give --output another folder."
            )
    stale = {path for path in ours - new if path.suffix in {each.suffix for each in new}}
    for path in stale:
        (folder / path).unlink(missing_ok=True)
    manifest.write_text("".join(f"{path}\n" for path in sorted((ours | new) - stale)))
    for path in sorted(new):
        (folder / path).parent.mkdir(exist_ok=True)
        (staging / path).replace(folder / path)
