"""How far a study has come, whether or not it is running."""

import textwrap
from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from vamana_workflow.stopping import describe_row, is_converged, is_finished
from vamana_workflow.store import Record, Store
from vamana_workflow.store.layout import (
    load_fit_names,
    load_row,
    load_status,
    load_study_entries,
)
from vamana_workflow.store.locking import is_locked
from vamana_workflow.store.log import LOG_FILE, last_writer, read_log

__all__ = ["FitStatus", "Status", "format_status", "read_status"]

_LOG_ENTRIES = 5
_WIDTH = 80
_GROUPS = ("study", "events", "injections", "comparison")


@dataclass(frozen=True)
class FitStatus:
    """One fit, with its latest numbers or the cause of its failure as ``detail``."""

    name: str
    group: str
    state: Literal["done", "unconverged", "started", "waiting", "failed", "damaged"]
    detail: str


@dataclass(frozen=True)
class Status:
    """A store at one moment.

    Attributes
    ----------
    running
        Whether a run holds its lock; None where the file system cannot say.
    writer
        The process and host of the latest run.
    fits
        Those of the current study; none before its campaign and surveys are done.
    damaged
        The groups other than fits that fail their checksums.
    latest
        The last entries of the ``log``.
    """

    running: bool | None
    writer: str | None
    fits: list[FitStatus]
    damaged: list[str]
    log: Path
    latest: list[str]


def _fit_status(store: Store, name: str, group: str, sampler: Record) -> FitStatus:
    live = load_status(store, group)  # first, or a fit that finishes now would seem to have neither
    row = load_row(store, group)
    if row and is_finished(row, sampler):
        detail = describe_row(row) + (", variance-limited" if row["variance_limited"] else "")
        return FitStatus(
            name, group, "done" if is_converged(row, sampler) else "unconverged", detail
        )
    if live is not None and "error" in live:
        return FitStatus(name, group, "failed", live["error"])
    if live is not None:
        return FitStatus(name, group, "started", describe_row(live))
    if row is None and (store.path / group).exists():
        return FitStatus(name, group, "damaged", "`vamana run` computes it again")
    return FitStatus(name, group, "waiting", describe_row(row) if row else "")


def read_status(store: str | PathLike[str]) -> Status:
    """The state of a store's run and of each of its fits. A run is not disturbed."""
    opened = Store(Path(store).expanduser())
    entries, sampler = load_study_entries(opened)
    names = load_fit_names(opened)
    labels = {group: label for label, group in entries}
    return Status(
        running=is_locked(opened.path),
        writer=last_writer(opened.path),
        fits=[
            _fit_status(opened, names.get(group, label), group, sampler)
            for group, label in labels.items()
        ],
        damaged=[
            name
            for name in _GROUPS
            if (opened.path / name).exists() and opened.attributes(name) is None
        ],
        log=opened.path / LOG_FILE,
        latest=read_log(opened.path)[-_LOG_ENTRIES:],
    )


def _headline(status: Status) -> str:
    if status.running:
        return f"Running, as {status.writer}."
    if status.damaged:
        return f"Damaged: {', '.join(status.damaged)}. `vamana run` writes that again."
    if status.running is None:
        return "This file system has no locks, so only the log says whether a run is going."
    ended = status.latest and status.latest[-1].endswith(" run: finished")
    if ended and all(fit.state in ("done", "unconverged") for fit in status.fits):
        return "Finished."
    return "Stopped. The same command resumes."


def format_status(status: Status) -> str:
    """A status as text for a terminal."""
    lines = [_headline(status)]
    if status.fits:
        counts = Counter(fit.state for fit in status.fits)
        lines += [f"Fits: {', '.join(f'{n} {state}' for state, n in counts.items())}.", ""]
        name_width = max(len(fit.name) for fit in status.fits)
        state_width = max(map(len, counts))
        for fit in status.fits:
            line = f"{fit.name:{name_width}}  {fit.state:{state_width}}  {fit.detail}"
            lines.append(textwrap.fill(line, _WIDTH, subsequent_indent="    "))
    if status.latest:
        lines += ["", f"The end of {status.log}:", *status.latest]
    return "\n".join(lines)
