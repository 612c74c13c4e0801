"""Folders of files that are made from a store, and put in place only when all are written."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from vamana_core.errors import InputError

__all__ = ["destination", "staged"]


def destination(store: Path, output: str | PathLike[str] | None, suffix: str) -> Path:
    """The folder asked for; by default one beside the store, such as ``study-report``."""
    if output is None:
        store = store if store.name not in ("", "..") else store.resolve()
        return store.with_name(f"{store.name.removesuffix('.zarr')}-{suffix}")
    return Path(output).expanduser()


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder whose files then move into ``folder``, beside whatever else is there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=".writing-", dir=folder)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written: {error.strerror}. Give --output another folder."
        ) from None
    with staging as name:
        yield Path(name)
        for file in sorted(path for path in Path(name).rglob("*") if path.is_file()):
            home = folder / file.relative_to(name)
            home.parent.mkdir(exist_ok=True)
            file.replace(home)
