"""Listening to what a run says about itself, through the loggers under ``vamana``."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

__all__ = ["listening"]

_logger = logging.getLogger("vamana")
_logger.setLevel(logging.DEBUG)
_logger.propagate = False


class _Listener(logging.Handler):
    def __init__(self, hear: Callable[[logging.LogRecord], None]) -> None:
        super().__init__()
        self._hear, self._thread = hear, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:  # another thread is another run
            self._hear(record)


@contextmanager
def listening(hear: Callable[[logging.LogRecord], None]) -> Iterator[None]:
    """Pass on each record that this thread logs within the block."""
    _logger.addHandler(listener := _Listener(hear))
    try:
        yield
    finally:
        _logger.removeHandler(listener)
