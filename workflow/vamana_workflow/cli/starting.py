"""The commands that make a first study."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import vamana_workflow as workflow
from vamana_workflow.cli.common import Placement, Quiet, placed, reporting
from vamana_workflow.cli.running import conclude

__all__ = ["app"]

app = typer.Typer()

Folder = Annotated[
    Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new or empty folder.")
]


def _run_command(study: Path) -> str:
    return shlex.join(["vamana", "run", str(study), "--output", str(study.with_suffix(".zarr"))])


@app.command()
@placed
def demo(where: Placement, output: Folder = Path("vamana-demo"), quiet: Quiet = False) -> None:
    """Run a complete small study offline, from simulated data to its report."""
    with reporting("The same command resumes."):
        table = workflow.demo(output, progress=not quiet, **where)
    typer.echo(
        f"The true population is in {output / 'truth.toml'}. Edit the study and run it again:\n"
        f"  {_run_command(output / 'study.toml')}\n",
        err=True,
    )
    conclude(table, output / "study.zarr")


@app.command()
def init(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A new file.")] = Path(
        "study.toml"
    ),
) -> None:
    """Write a commented study file."""
    with reporting():
        workflow.init_study(study)
    typer.echo(f"Name your files in {study}, then: {shlex.join(['vamana', 'check', str(study)])}")


@app.command()
@placed
def simulate(
    population: Annotated[
        str, typer.Argument(metavar="POPULATION", help="A simulation file, toy_ia or toy_ib.")
    ],
    output: Folder,
    where: Placement,
    events: Annotated[int | None, typer.Option(metavar="N", help="Observations.")] = None,
    samples: Annotated[int | None, typer.Option(metavar="N", help="Samples of each.")] = None,
    mode: Annotated[str | None, typer.Option(metavar="exact|realistic", help="Their kind.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Picks the catalogue.")] = None,
    quiet: Quiet = False,
) -> None:
    """Simulate a catalogue from a known population, with a study of it."""
    with reporting():
        study = workflow.simulate(
            population,
            output,
            n_events=events,
            n_samples=samples,
            mode=mode,
            seed=seed,
            progress=not quiet,
            **where,
        )
    typer.echo(f"The catalogue and its truth are in {output}. To fit it:\n  {_run_command(study)}")
