"""What the commands share: their arguments, exit statuses and ways of failing."""

import functools
import inspect
import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from vamana_core.errors import InputError
from vamana_workflow.failures import FitsFailed, RunError, Terminated
from vamana_workflow.placement import Placement

__all__ = [
    "NOT_CONVERGED",
    "Output",
    "Placement",
    "Quiet",
    "Serial",
    "Store",
    "Study",
    "Workers",
    "placed",
    "reporting",
    "working",
]

_FAILED = 1
_BAD_INPUT = 2
NOT_CONVERGED = 3
_INTERRUPTED = 130

Store = Annotated[Path, typer.Argument(metavar="STORE", help="The output of `vamana run`.")]
Study = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file, in TOML.")]
Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="STORE", help="The store to write or resume.")
]
Workers = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Local worker processes; by default one for each CPU."),
]
Serial = Annotated[bool, typer.Option("--serial", help="Run in this process, for a debugger.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]

_Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use this running Dask cluster.")
]
_Cluster = Annotated[
    Path | None,
    typer.Option(metavar="PROFILE", help="Submit workers to a batch system; see `vamana profile`."),
]
_Dashboard = Annotated[
    int | None,
    typer.Option(min=1, max=65535, metavar="PORT", help="Serve Dask's dashboard on loopback."),
]
_MaxWait = Annotated[
    float | None,
    typer.Option(metavar="MINUTES", help="Give up after so long without any worker."),
]
_PLACEMENT_OPTIONS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=option)
    for name, option, default in [
        ("workers", Workers, None),
        ("serial", Serial, False),
        ("scheduler", _Scheduler, None),
        ("cluster", _Cluster, None),
        ("dashboard", _Dashboard, None),
        ("max_wait", _MaxWait, None),
    ]
]


def placed(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that say where to run, in its parameter ``where: Placement``."""

    @functools.wraps(command)
    def gathering(**options: Any) -> None:
        where = {option.name: options.pop(option.name) for option in _PLACEMENT_OPTIONS}
        command(**options, where=where)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "where"]
    gathering.__signature__ = inspect.Signature([*own, *_PLACEMENT_OPTIONS])  # type: ignore[attr-defined]
    return gathering


@contextmanager
def working(subject: str, detail: str) -> Iterator[None]:
    """Show on a terminal that the block is under way."""
    from vamana_workflow.progress import open_progress

    with open_progress(sys.stderr.isatty()) as progress:
        progress.update(subject, detail)
        yield


@contextmanager
def reporting(if_interrupted: str = "") -> Iterator[None]:
    """Turn bad input, warnings, signals and failed runs into plain messages on standard error."""

    def show(message: Warning | str, *_: object, **__: object) -> None:
        typer.echo(f"Warning: {message}", err=True)
        logging.getLogger("vamana.warnings").debug("warning: %s", message)  # for the store's log

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            yield
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(_BAD_INPUT) from None
    except RunError as error:
        resumes = "" if isinstance(error, FitsFailed) else if_interrupted
        typer.echo(f"Error: {error} {resumes}".rstrip(), err=True)
        raise typer.Exit(_FAILED) from None
    except Terminated:
        typer.echo(f"Terminated. {if_interrupted}".rstrip(), err=True)
        raise
    except KeyboardInterrupt:
        typer.echo(f"Interrupted. {if_interrupted}".rstrip(), err=True)
        raise typer.Exit(_INTERRUPTED) from None
