"""The commands that compute a study."""

import typer

import vamana_workflow as workflow
from vamana_workflow.cli.common import (
    NOT_CONVERGED,
    Output,
    Placement,
    Quiet,
    Serial,
    Study,
    Workers,
    placed,
    reporting,
)

__all__ = ["app"]

app = typer.Typer()


@app.command()
@placed
def run(study: Study, output: Output, where: Placement, quiet: Quiet = False) -> None:
    """Run or resume a study, and print its model comparison."""
    with reporting("The same command resumes."):
        table = workflow.run_study(study, output, progress=not quiet, **where)
    typer.echo(workflow.format_table(table))
    if not table["converged"].all():
        raise typer.Exit(NOT_CONVERGED)


@app.command()
def inject(
    study: Study,
    output: Output,
    workers: Workers = None,
    serial: Serial = False,
    quiet: Quiet = False,
) -> None:
    """Run or resume a study's injection campaign alone."""
    with reporting("The same command resumes."):
        found = workflow.inject(study, output, workers=workers, serial=serial, progress=not quiet)
    typer.echo(f"{found.sizes['injection']:,} found injections are in {output / 'injections'}.")
