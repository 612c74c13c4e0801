"""The commands that show what a store holds."""

import json
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

import vamana_workflow as workflow
from vamana_workflow.cli.common import Store, reporting

__all__ = ["app"]

app = typer.Typer()


class StatusFormat(StrEnum):
    text = "text"
    json = "json"


class TableFormat(StrEnum):
    text = "text"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


@app.command()
def table(
    store: Store,
    form: Annotated[
        TableFormat,
        typer.Option("--format", case_sensitive=False, help="csv and json have every column."),
    ] = TableFormat.text,
    all_fits: Annotated[
        bool, typer.Option("--all", help="Add the fits of earlier versions of the study.")
    ] = False,
) -> None:
    """Print a store's model comparison."""
    with reporting():
        typer.echo(workflow.format_table(workflow.read_table(store, all_fits=all_fits), form))


@app.command()
def status(
    store: Store,
    form: Annotated[
        StatusFormat, typer.Option("--format", case_sensitive=False)
    ] = StatusFormat.text,
) -> None:
    """Show how far a running or stopped study has come."""
    from vamana_workflow.status import format_status, read_status

    with reporting():
        found = read_status(store)
    as_json = form is StatusFormat.json
    typer.echo(
        json.dumps(asdict(found), indent=2, default=str) if as_json else format_status(found)
    )
