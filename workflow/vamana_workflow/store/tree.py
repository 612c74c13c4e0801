"""A Zarr directory whose nodes are committed whole, by one writer."""

import json
import logging
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import xarray as xr

from vamana_core.errors import InputError
from vamana_workflow.failures import StoreError
from vamana_workflow.store.checksums import METADATA, intact_attributes, seal
from vamana_workflow.store.locking import lock
from vamana_workflow.store.log import LOG_NODE, keeping_log
from vamana_workflow.store.records import COMPRESSOR, Record, read_record, write_record

__all__ = ["FORMAT_VERSION", "Store", "WritableStore", "open_for_writing"]

FORMAT_VERSION = 1
_FORMAT = "vamana-dask"
# An empty array. Zarr never lists an array's folder, so what a kill leaves there harms no reader.
_STAGING = "work/staging"
_REPLACED = "replaced-"
_FOLDERS = ("campaigns", "fits", "references", "work")
_Content = TypeVar("_Content")
_log = logging.getLogger("vamana.store")


def _group_metadata(**attributes: object) -> str:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}, indent=1)


class Store:
    """An existing store, to read. A node that is damaged reads as absent."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            attributes = json.loads((path / METADATA).read_text())["attributes"]
            version = attributes["format_version"] if attributes["format"] == _FORMAT else None
        except (OSError, ValueError, KeyError, TypeError):
            version = None
        if version is None:
            found = "is not a store" if path.exists() else "does not exist"
            raise InputError(f"{path} {found}. Give the --output of an earlier `vamana run`.")
        if version != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this vamana-dask knows version "
                f"{FORMAT_VERSION}. Use the release that wrote it, or a new store."
            )

    def attributes(self, name: str) -> dict[str, Any] | None:
        """The attributes of a committed node."""
        return intact_attributes(self._locate(name))

    def children(self, name: str) -> list[str]:
        """The full names of the nodes within a group."""
        found = (self.path / name).glob(f"*/{METADATA}")
        return sorted(f"{name}/{metadata.parent.name}" for metadata in found)

    def load_record(self, name: str, member: str = "") -> Record | None:
        """A committed record, or one that is a member of a committed group."""
        return self._read(name, lambda node: read_record(node / member))

    def load_group(self, name: str) -> dict[str, xr.Dataset] | None:
        """A committed group's children, in memory."""

        def children(node: Path) -> dict[str, xr.Dataset]:
            with xr.open_datatree(node, engine="zarr", consolidated=False) as tree:
                return {key: child.to_dataset().load() for key, child in tree.children.items()}

        return self._read(name, children)

    def _read(self, name: str, read: Callable[[Path], _Content]) -> _Content | None:
        """Read an intact node, and again if a running writer replaced it meanwhile."""
        while True:
            before = self.seal_of(name)
            try:
                content = None if self.attributes(name) is None else read(self._locate(name))
            except Exception as error:
                if self.seal_of(name) != before:
                    continue
                if isinstance(error, FileNotFoundError):
                    return None
                raise
            if self.seal_of(name) == before:
                return content

    def seal_of(self, name: str) -> bytes | None:
        """Bytes that change whenever a committed node is replaced by another."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return (self._locate(name) / METADATA).read_bytes()
        return None

    def _locate(self, name: str) -> Path:
        return self.path / name if (self.path / name).exists() else self._set_aside(name)

    def _set_aside(self, name: str) -> Path:
        """Where a node waits between the two renames that replace it."""
        return self.path / _STAGING / (_REPLACED + quote(name, safe=""))


class WritableStore(Store):
    """A store whose lock this process holds. Made by `open_for_writing`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._added: list[Path] = []
        self._damaged: set[str] = set()
        self.provisional = True
        """While this holds, bad input takes back all that was added."""
        with self._writing():
            self._tidy()

    def attributes(self, name: str) -> dict[str, Any] | None:
        attributes = super().attributes(name)
        if attributes is None and name not in self._damaged and (self.path / name).exists():
            self._damaged.add(name)
            _log.info("store: %s is damaged, and will be computed again", name)
        return attributes

    def _tidy(self) -> None:
        """Put right what a kill or a full disk left, and the metadata that no checksum covers."""
        path, staging = self.path, self.path / _STAGING
        staging.parent.mkdir(exist_ok=True)
        for folder in [path / name for name in _FOLDERS if (path / name).exists()]:
            _mend(folder / METADATA, _group_metadata())
        for empty in (staging, path / LOG_NODE):
            if not (empty / METADATA).exists():
                write_record(empty, empty.name, {})
        for left in [entry for entry in staging.iterdir() if entry.is_dir()]:
            home = path / unquote(left.name.removeprefix(_REPLACED))
            was_ours = left.name.startswith(_REPLACED) and home.resolve().is_relative_to(
                path.resolve()
            )
            if was_ours and not home.exists() and home.parent.exists():
                left.rename(home)
            else:
                shutil.rmtree(left)

    def save_record(self, name: str, record: Record) -> None:
        """Commit a record, in place of any of that name."""
        with self._committing(name) as staged:
            write_record(staged, Path(name).name, record)

    def save_group(
        self, name: str, tree: xr.DataTree, records: Mapping[str, Record] | None = None
    ) -> None:
        """Commit a group, in place of any of that name, with records at paths within it."""
        encoding = {
            node.path: {
                variable: {"compressors": [COMPRESSOR]}
                for variable in node.to_dataset(inherit=False).variables
            }
            for node in tree.subtree
        }
        with self._committing(name, durable=True) as staged:
            tree.map_over_datasets(_portable).to_zarr(
                staged, zarr_format=3, consolidated=False, encoding=encoding
            )
            for member, record in (records or {}).items():
                write_record(staged / member, Path(member).name, record)

    def remove(self, name: str) -> None:
        """Remove a node, if it is there, at one stroke."""
        with self._writing():
            self._discard(self.path / name)

    def take_back(self) -> None:
        """Remove the nodes that this writer added."""
        for path in reversed(self._added):
            self._discard(path)

    @contextmanager
    def _committing(self, name: str, *, durable: bool = False) -> Iterator[Path]:
        staged, home = self._fresh_path(), self.path / name
        with self._writing():
            try:
                yield staged
                seal(staged)
                if durable:  # a fit must outlast a crash of this host, since its segments go next
                    _flush(staged)
            except OSError:
                shutil.rmtree(staged, ignore_errors=True)  # which leaves room for the log to say so
                raise
            self._make_groups(home.parent)
            if home.exists():
                home.rename(self._set_aside(name))
            elif self.provisional:
                self._added.append(home)
            staged.rename(home)
            self._discard(self._set_aside(name))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"{self.path} cannot be written: {error.strerror or error}. Free some space or "
                "quota, or move the store."
            ) from None

    def _make_groups(self, folder: Path) -> None:
        if (folder / METADATA).exists():
            return
        if folder == self.path:
            raise StoreError(f"{self.path} was removed while this command was writing to it.")
        self._make_groups(folder.parent)
        if folder.exists():
            _mend(folder / METADATA, _group_metadata())
            return
        staged = self._fresh_path()
        staged.mkdir()
        (staged / METADATA).write_text(_group_metadata())
        self._added.append(staged.rename(folder))

    def _discard(self, path: Path) -> None:
        if path.exists():
            shutil.rmtree(path.rename(self._fresh_path()))

    def _fresh_path(self) -> Path:
        return self.path / _STAGING / uuid.uuid4().hex


def _flush(node: Path) -> None:
    for path in filter(Path.is_file, node.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())


def _mend(file: Path, text: str) -> None:
    if not file.exists() or file.read_bytes() != text.encode():
        file.write_text(text)


def _portable(dataset: xr.Dataset) -> xr.Dataset:
    """The same values, with text of variable length: Zarr 3 specifies no other kind."""
    text = {name: item for name, item in dataset.variables.items() if item.dtype.kind == "U"}
    return dataset.assign({name: item.astype(object) for name, item in text.items()})


def _is_vacant(path: Path) -> bool:
    """Whether nothing is there, but for the empty root that a run killed at once may leave."""
    return not path.exists() or (
        path.is_dir()
        and all(entry.name == METADATA and not entry.stat().st_size for entry in path.iterdir())
    )


def _begin(root: int, path: Path) -> None:
    try:
        os.write(root, _group_metadata(format=_FORMAT, format_version=FORMAT_VERSION).encode())
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path} cannot be written: {error.strerror}. Give another --output.")


@contextmanager
def open_for_writing(path: Path) -> Iterator[WritableStore]:
    """Lock a store, making it if need be.

    An `InputError` while the store is still ``provisional`` leaves the path as it was found.
    """
    try:
        if not _is_vacant(path):
            if not (path / METADATA).is_file():
                raise InputError(
                    f"{path} exists and is not a store. Give --output a new path, an empty "
                    "folder or the store of an earlier run."
                )
            Store(path)
        made = [folder for folder in (path, *path.parents) if not folder.exists()]
        path.mkdir(parents=True, exist_ok=True)
        root = (path / METADATA).open("a")
    except OSError as error:
        raise _unwritable(path, error) from None
    with root:
        lock(root, path)
        is_new = not os.fstat(root.fileno()).st_size
        if is_new:
            _begin(root.fileno(), path)
        store = WritableStore(path)
        with keeping_log(path) as unsay:
            try:
                yield store
            except InputError:
                if store.provisional:
                    store.take_back()
                    unsay()
                    if is_new:
                        shutil.rmtree((path / _STAGING).parent)
                        (path / METADATA).unlink()
                        with suppress(OSError):  # another run may have moved into a parent
                            for folder in made:
                                folder.rmdir()
                raise
