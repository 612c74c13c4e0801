"""The writer's lock, which the system holds for a process and so ends with it."""

import fcntl
import time
import warnings
from pathlib import Path
from typing import IO

from vamana_core.errors import InputError
from vamana_workflow.store.checksums import METADATA
from vamana_workflow.store.log import last_writer

__all__ = ["is_locked", "lock"]

_TRIES, _SECONDS_BETWEEN = 10, 0.02  # `is_locked` holds the lock for a moment


def lock(root: IO[str], path: Path) -> None:
    """Lock a store through its open root metadata, until that is closed."""
    for _ in range(_TRIES):
        try:
            fcntl.flock(root, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_SECONDS_BETWEEN)
            continue
        except OSError as error:
            warnings.warn(
                f"{path} cannot be locked ({error.strerror}). Start only one run on it at a time.",
                stacklevel=1,
            )
        return
    writer = last_writer(path)
    raise InputError(
        f"{path} is being written by another run{f' ({writer})' if writer else ''}. Wait for it, "
        "or give another --output."
    )


def is_locked(path: Path) -> bool | None:
    """Whether a run is writing this store, or None on a file system that has no locks."""
    with (path / METADATA).open() as root:
        try:
            fcntl.flock(root, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError) or None
    return False
