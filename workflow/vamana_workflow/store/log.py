"""The store's log: plain text, to which each run adds how it went."""

import logging
import os
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from vamana_workflow.failures import RunError, Terminated, cause_of
from vamana_workflow.journal import listening

__all__ = ["LOG_FILE", "LOG_NODE", "keeping_log", "last_writer", "read_log"]

# Zarr warns of a stray file in a group's folder, but never lists that of an array.
LOG_NODE = "work/log"
LOG_FILE = f"{LOG_NODE}/run.log"

_log = logging.getLogger("vamana.run")
_FORMATTER = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z")
_ENTRY = re.compile(r"^\d{4}-\d\d-\d\dT\S+ .*", re.MULTILINE)


@contextmanager
def keeping_log(store: Path) -> Iterator[Callable[[], None]]:
    """Log this thread's run to the store. Yields a function that takes all of it back."""
    file = store / LOG_FILE
    length = file.stat().st_size if file.exists() else None

    def write(record: logging.LogRecord) -> None:
        # A full disk is for the next commit to report.
        with suppress(OSError), file.open("a", encoding="utf-8", errors="replace") as stream:
            stream.write(_FORMATTER.format(record) + "\n")

    def unsay() -> None:
        stack.close()
        file.unlink(missing_ok=True) if length is None else os.truncate(file, length)

    with ExitStack() as stack:
        stack.enter_context(listening(write))
        _log.debug("run: started as process %d on %s", os.getpid(), socket.gethostname())
        try:
            yield unsay
        except (KeyboardInterrupt, Terminated):
            _log.debug("run: stopped by a signal")
            raise
        except Exception as error:
            _log.debug("run: failed: %s", cause_of(error), exc_info=not isinstance(error, RunError))
            raise
        _log.debug("run: finished")


def read_log(store: Path) -> list[str]:
    """The first line of each entry."""
    file = store / LOG_FILE
    return _ENTRY.findall(file.read_text("utf-8", "replace")) if file.exists() else []


def last_writer(store: Path) -> str | None:
    """The process and host of the latest run."""
    starts = (entry.partition(" run: started as ")[2] for entry in reversed(read_log(store)))
    return next(filter(None, starts), None)
