"""A fetched folder, and its record of where each file came from."""

import tempfile
import warnings
from pathlib import Path

from pydantic import BaseModel, ValidationError

from vamana_core.errors import InputError
from vamana_workflow.fetch.transfer import Remote, checksum_of

__all__ = ["Folder"]


class _Source(BaseModel):
    url: str
    published_checksum: str
    checksum: str
    label: str | None = None
    label_chosen: bool = False


class _Record(BaseModel):
    catalog: str
    files: dict[str, _Source] = {}


class Folder:
    """Knows which of its files are done. Only those that are as it wrote them are ever replaced."""

    def __init__(self, path: Path, catalog: str) -> None:
        self.path = path
        self.downloads = path / ".downloading"  # ours alone
        self.originals = path / "downloads"  # the user's too, so nothing there is ever removed
        self._record_path = path / "sources.json"
        self._record = _Record(catalog=catalog)
        if path.exists() and not path.is_dir():
            raise InputError(f"{path}: is a file. Give a folder as the output.")
        if self._record_path.exists():
            try:
                self._record = _Record.model_validate_json(self._record_path.read_bytes())
            except ValidationError:
                raise InputError(
                    f"{self._record_path}: is not a record of `vamana fetch`. Use another folder."
                ) from None
        if self._record.catalog != catalog:
            raise InputError(f"{path}: holds {self._record.catalog}. Use another for {catalog}.")

    def has(self, name: str, remote: Remote, label: str | None) -> bool:
        """Whether a file is there, intact, and made from this original with any label asked for."""
        path, source = self.path / name, self._record.files.get(name)
        if not path.exists():
            return False
        if source is None:
            if remote.matches(path):
                return True
            raise InputError(
                f"{path}: was not written by `vamana fetch`. Move it, or use another folder."
            )
        return (
            source.published_checksum == remote.checksum
            and (label is None or label.casefold() == (source.label or "").casefold())
            and source.checksum == checksum_of(path)
        )

    def label_of(self, name: str) -> str | None:
        """The label that was asked for when this file was made."""
        source = self._record.files.get(name)
        return source.label if source and source.label_chosen else None

    def downloaded(self, remote: Remote) -> int:
        """The bytes of an original that an earlier attempt left."""
        paths = [self.downloads / f"{remote.name}{suffix}" for suffix in ("", ".part")]
        paths.append(self.originals / remote.name)
        return min(remote.size, max((p.stat().st_size for p in paths if p.exists()), default=0))

    def add(
        self, name: str, ready: Path, remote: Remote, label: str | None = None, chosen: bool = False
    ) -> None:
        """Move a finished file into place. It is recorded first, so a crash leaves no stranger."""
        path, earlier = self.path / name, self._record.files.get(name)
        if path.exists() and earlier and earlier.checksum != checksum_of(path):
            # Damage and a user's own edit look alike.
            (self.path / "replaced").mkdir(exist_ok=True)
            aside = path.replace(Path(tempfile.mkdtemp(dir=self.path / "replaced")) / path.name)
            warnings.warn(f"{path} had changed, and is now {aside}.", stacklevel=2)
        self._record.files[name] = _Source(
            url=remote.url,
            published_checksum=remote.checksum,
            checksum=checksum_of(ready),
            label=label,
            label_chosen=chosen,
        )
        self.write(self._record_path.name, self._record.model_dump_json(indent=1) + "\n")
        path.parent.mkdir(exist_ok=True)
        ready.replace(path)

    def write(self, name: str, text: str) -> None:
        """Write a text file whole or not at all."""
        (draft := self.downloads / f"{name}.new").write_text(text, encoding="utf-8")
        draft.replace(self.path / name)
