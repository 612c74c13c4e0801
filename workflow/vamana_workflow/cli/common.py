"""What the commands share: their arguments, exit statuses and ways of failing."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from vamana_core.errors import InputError

__all__ = ["NOT_CONVERGED", "Output", "Quiet", "Serial", "Store", "Study", "Workers", "reporting"]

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


@contextmanager
def reporting(if_interrupted: str = "") -> Iterator[None]:
    """Turn bad input, warnings and Ctrl-C into plain messages on standard error."""

    def show(message: Warning | str, *_: object, **__: object) -> None:
        typer.echo(f"Warning: {message}", err=True)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            yield
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(_BAD_INPUT) from None
    except KeyboardInterrupt:
        typer.echo(f"Interrupted. {if_interrupted}".rstrip(), err=True)
        raise typer.Exit(_INTERRUPTED) from None
