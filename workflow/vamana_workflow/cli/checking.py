"""The command that validates a study."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

import vamana_workflow as workflow
from vamana_workflow.cli.common import Study, reporting

__all__ = ["app"]

app = typer.Typer()


class CheckFormat(StrEnum):
    text = "text"
    csv = "csv"
    json = "json"


@app.command()
def check(
    study: Study,
    form: Annotated[
        CheckFormat,
        typer.Option("--format", case_sensitive=False, help="csv and json list the events."),
    ] = CheckFormat.text,
) -> None:
    """Validate a study's inputs, and show what would run."""
    with reporting():
        from vamana_workflow.check_text import format_check

        typer.echo(format_check(workflow.check_study(study, progress=sys.stderr.isatty()), form))
