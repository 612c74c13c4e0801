"""The command line: a thin layer over the functions of `vamana_workflow`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import vamana_workflow as workflow
from vamana_core.errors import InputError

__all__ = ["app"]

_BAD_INPUT = 2
_NOT_CONVERGED = 3
_INTERRUPTED = 130

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class TableFormat(StrEnum):
    text = "text"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


class CheckFormat(StrEnum):
    text = "text"
    csv = "csv"
    json = "json"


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
def _reporting(if_interrupted: str = "") -> Iterator[None]:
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


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"vamana-dask {version('vamana-dask')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Infer the population of merging black holes, and compare models of it.

    Exit status: 0 done; 2 bad input; 3 finished, but a fit did not converge; 1 anything else.
    """


@app.command()
def run(
    study: Study,
    output: Output,
    workers: Workers = None,
    serial: Serial = False,
    quiet: Quiet = False,
) -> None:
    """Run or resume a study, and print its model comparison."""
    with _reporting("The same command resumes."):
        table = workflow.run_study(
            study, output, workers=workers, serial=serial, progress=not quiet
        )
    typer.echo(workflow.format_table(table))
    if not table["converged"].all():
        raise typer.Exit(_NOT_CONVERGED)


@app.command()
def check(
    study: Study,
    form: Annotated[
        CheckFormat,
        typer.Option("--format", case_sensitive=False, help="csv and json list the events."),
    ] = CheckFormat.text,
) -> None:
    """Validate a study's inputs, and show what would run."""
    with _reporting():
        from vamana_workflow.checking import format_check

        typer.echo(format_check(workflow.check_study(study), form))


@app.command()
def inject(
    study: Study,
    output: Output,
    workers: Workers = None,
    serial: Serial = False,
    quiet: Quiet = False,
) -> None:
    """Run or resume a study's injection campaign alone."""
    with _reporting("The same command resumes."):
        found = workflow.inject(study, output, workers=workers, serial=serial, progress=not quiet)
    typer.echo(f"{found.sizes['injection']:,} found injections are in {output / 'injections'}.")


@app.command()
def table(
    store: Annotated[Path, typer.Argument(metavar="STORE", help="The output of `vamana run`.")],
    form: Annotated[
        TableFormat,
        typer.Option("--format", case_sensitive=False, help="csv and json have every column."),
    ] = TableFormat.text,
    all_fits: Annotated[
        bool, typer.Option("--all", help="Add the fits of earlier versions of the study.")
    ] = False,
) -> None:
    """Print a store's model comparison."""
    with _reporting():
        typer.echo(workflow.format_table(workflow.read_table(store, all_fits=all_fits), form))
