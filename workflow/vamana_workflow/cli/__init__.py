"""The command line: a thin layer over the functions of `vamana_workflow`."""

from typing import Annotated

import typer

from vamana_workflow.cli import (
    bounds,
    checking,
    emulating,
    features,
    fetching,
    results,
    running,
    starting,
    watching,
)

__all__ = ["app"]

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


for commands in (
    starting,
    fetching,
    checking,
    running,
    watching,
    results,
    features,
    bounds,
    emulating,
):
    app.add_typer(commands.app)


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
