"""Progress on standard error: bars on a terminal, plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

__all__ = ["Progress", "open_progress"]

_SECONDS_BETWEEN_LINES = 20.0


class Progress:
    """Where jobs say how far they are. This one shows nothing."""

    def update(self, subject: str, detail: str, share: float | None = None) -> None:
        """Say how a piece of work stands, with the share done if that is known."""

    def finish(self, subject: str, detail: str) -> None:
        """Say how it ended."""


class _Lines(Progress):
    def __init__(self, console: Console) -> None:
        self._console = console
        self._start = time.monotonic()
        self._due: dict[str, float] = {}

    def update(self, subject: str, detail: str, share: float | None = None) -> None:
        if time.monotonic() >= self._due.get(subject, self._start):
            self._due[subject] = time.monotonic() + _SECONDS_BETWEEN_LINES
            self._print(subject, detail)

    def finish(self, subject: str, detail: str) -> None:
        self._print(subject, detail)

    def _print(self, subject: str, detail: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        self._console.print(f"{minutes:3}:{seconds:02} {subject}: {detail}", soft_wrap=True)


class _Bars(_Lines):
    def __init__(self, display: bars.Progress) -> None:
        super().__init__(display.console)
        self._display = display
        self._rows: dict[str, bars.TaskID] = {}

    def update(self, subject: str, detail: str, share: float | None = None) -> None:
        if subject not in self._rows:
            self._rows[subject] = self._display.add_task(subject, total=None, detail=detail)
        total = None if share is None else 1
        self._display.update(self._rows[subject], total=total, completed=share, detail=detail)

    def finish(self, subject: str, detail: str) -> None:
        if subject in self._rows:
            self._display.remove_task(self._rows.pop(subject))
        super().finish(subject, detail)


@contextmanager
def open_progress(shown: bool) -> Iterator[Progress]:
    """The display that suits standard error, or none."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if not shown or not (console.is_interactive or console.is_jupyter):
        yield _Lines(console) if shown else Progress()
        return
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=12),
        bars.TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as display:
        yield _Bars(display)
