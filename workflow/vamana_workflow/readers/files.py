"""What all input files share: finding them, reading their text, and naming them in errors."""

import difflib
import glob
import gzip
import hashlib
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from vamana_core.errors import InputError

__all__ = [
    "file_hash",
    "matching",
    "naming",
    "read_text",
    "require_file",
]

_LFS_MAGIC = b"version https://git-lfs."
_NOT_TEXT = (
    "is not UTF-8 text. Check that it is the right file; save it as UTF-8, and if it is gzipped, "
    "end its name in .gz."
)


@contextmanager
def naming(source: Path | str) -> Iterator[None]:
    """Start the message of any bad input with its source. A file that cannot be read is one."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(
            f"{source}: cannot be read ({error.strerror or error}). "
            "Check the path and its permissions, or copy the file again."
        ) from None


def require_file(path: Path) -> None:
    """Refuse a path that holds no file with content."""
    if path.is_dir():
        raise InputError("is a folder. Give the path of a file.")
    if not path.exists():
        siblings = [other.name for other in islice(path.parent.glob("*"), 1000) if other != path]
        near = difflib.get_close_matches(path.name, siblings, n=1, cutoff=0.8)
        hint = f"Did you mean {near[0]!r}?" if near else "Correct the path."
        raise InputError(f"no such file. {hint}")
    if not path.is_file():
        raise InputError("is not a regular file. Save its content to one.")
    if not path.stat().st_size:
        raise InputError("is empty. Save, copy or download it again.")
    with path.open("rb") as stream:
        if stream.read(len(_LFS_MAGIC)) == _LFS_MAGIC:
            raise InputError("is a Git LFS pointer, not the data. Run `git lfs pull`.")


def matching(pattern: Path, limit: int) -> list[Path]:
    """At most ``limit`` paths that a pattern matches, sorted. Hidden files are left out."""
    if pattern.exists():
        return [pattern]
    # Folders that exist are taken as they are written: their names may hold brackets.
    root = next(parent for parent in pattern.parents if parent.exists())
    rest = os.fspath(pattern.relative_to(root))
    found = glob.iglob(rest, root_dir=root, recursive=True)  # noqa: PTH207, as Path.glob shows hidden files
    return sorted(root / name for name in islice(found, limit))


def read_text(path: Path, *, max_megabytes: int, errors: str = "strict") -> str:
    """A UTF-8 file, gzipped if its name ends in .gz, with every line ending in a line feed."""
    require_file(path)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    limit = max_megabytes * 10**6
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors=errors) as stream:
            text = stream.read(limit + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError("is a truncated or damaged gzip file. Download it again.") from None
    except UnicodeDecodeError:
        raise InputError(_NOT_TEXT) from None
    if "\0" in text:
        raise InputError(_NOT_TEXT)
    if len(text) > limit:
        raise InputError(
            f"holds over {max_megabytes} MB of text, the limit. Check that it is the right file."
        )
    return text


def file_hash(path: Path) -> str:
    """SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
