"""The commands that compute a study."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import vamana_workflow as workflow
from vamana_core.errors import InputError
from vamana_workflow.cli.common import (
    NOT_CONVERGED,
    Output,
    Placement,
    Quiet,
    Study,
    placed,
    reporting,
    working,
)
from vamana_workflow.failures import FitsFailed

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["app", "conclude"]

app = typer.Typer()


@app.command()
@placed
def run(
    study: Study,
    output: Output,
    where: Placement,
    report: Annotated[bool, typer.Option(help="Write the report beside the store.")] = True,
    quiet: Quiet = False,
) -> None:
    """Run or resume a study, print its model comparison, and write its report."""
    cause = None
    with reporting("The same command resumes."):
        try:
            table = workflow.run_study(study, output, progress=not quiet, **where)
        except FitsFailed as failure:
            _report_failure(failure, study, output)
            cause = failure.__cause__
    if cause is not None:
        raise cause if where["serial"] else typer.Exit(1)  # uncaught, for a debugger to stop at
    conclude(table, output if report else None)


def conclude(table: "xr.Dataset", store: Path | None) -> None:
    """Print a finished study's table, write the store's report, and set the exit status."""
    typer.echo(workflow.format_table(table))
    if store is not None:
        with reporting("The study is finished; `vamana report` writes its report."):
            try:
                with working("report", "drawing the figures"):
                    page = workflow.write_report(store)
                typer.echo(f"\nThe report is {page}", err=True)
            except InputError as error:  # the study itself is whole
                typer.echo(f"Warning: `vamana report` wrote nothing. {error}", err=True)
    if not table["converged"].all():
        raise typer.Exit(NOT_CONVERGED)


def _report_failure(failure: FitsFailed, study: Path, output: Path) -> None:
    from vamana_workflow.store.log import LOG_FILE

    if failure.table is not None:
        typer.echo(workflow.format_table(failure.table))
    replay = shlex.join(["vamana", "run", str(study), "--output", str(output), "--serial"])
    typer.echo(
        f"Error: {failure}\nThe tracebacks are in {output / LOG_FILE}. This replays only what "
        f"failed, from its last segment:\n  {replay}",
        err=True,
    )


@app.command()
@placed
def inject(study: Study, output: Output, where: Placement, quiet: Quiet = False) -> None:
    """Run or resume a study's injection campaign alone."""
    with reporting("The same command resumes."):
        found = workflow.inject(study, output, progress=not quiet, **where)
    typer.echo(f"{found.sizes['injection']:,} found injections are in {output / 'injections'}.")


@app.command()
def profile(
    system: Annotated[str, typer.Argument(metavar="SYSTEM", help="slurm, htcondor or pbs.")],
) -> None:
    """Print a commented profile, to edit and pass to --cluster."""
    from vamana_workflow.profiles import example_profile

    with reporting():
        typer.echo(example_profile(system), nl=False)
