"""Progress on standard error: bars on a terminal, plain lines elsewhere, and the store's log."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich import progress as bars
from rich.console import Console

from vamana_workflow.journal import listening

__all__ = ["Progress", "open_progress"]

_SECONDS_BETWEEN_LINES = 20.0
_log = logging.getLogger("vamana.progress")


class Progress:
    """Where jobs say how far they are. This one shows nothing."""

    def update(self, subject: str, detail: str, share: float | None = None) -> None:
        """Say how a piece of work stands, with the share done if that is known."""

    def finish(self, subject: str, detail: str) -> None:
        """Say how it ended."""


class _Logged(Progress):
    def __init__(self) -> None:
        self._due: dict[str, float] = {}

    def update(self, subject: str, detail: str, share: float | None = None) -> None:
        if time.monotonic() >= self._due.get(subject, -1):
            self._due[subject] = time.monotonic() + _SECONDS_BETWEEN_LINES
            _log.debug("%s: %s", subject, detail)

    def finish(self, subject: str, detail: str) -> None:
        _log.info("%s: %s", subject, detail)


class _Bars(_Logged):
    def __init__(self, display: bars.Progress) -> None:
        super().__init__()
        self._display = display
        self._rows: dict[str, bars.TaskID] = {}

    def update(self, subject: str, detail: str, share: float | None = None) -> None:
        if subject not in self._rows:
            self._rows[subject] = self._display.add_task(subject, total=None, detail=detail)
        total = None if share is None else 1
        self._display.update(self._rows[subject], total=total, completed=share, detail=detail)
        super().update(subject, detail)

    def finish(self, subject: str, detail: str) -> None:
        if subject in self._rows:
            self._display.remove_task(self._rows.pop(subject))
        super().finish(subject, detail)


@contextmanager
def open_progress(shown: bool) -> Iterator[Progress]:
    """The display that suits standard error, or none. An open store's log is told either way."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    has_bars, start = console.is_interactive or console.is_jupyter, time.monotonic()

    def show(record: logging.LogRecord) -> None:
        if record.levelno >= logging.INFO or (record.name == _log.name and not has_bars):
            minutes, seconds = divmod(int(time.monotonic() - start), 60)
            console.print(f"{minutes:3}:{seconds:02} {record.getMessage()}", soft_wrap=True)

    with ExitStack() as stack:
        if shown:
            stack.enter_context(listening(show))
        if not (shown and has_bars):
            yield _Logged()
            return
        display = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(bar_width=12),
            bars.TextColumn("{task.fields[detail]}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        yield _Bars(stack.enter_context(display))
