"""The command that trains an emulator."""

from pathlib import Path
from typing import Annotated

import tomli_w
import typer

import vamana_workflow as workflow
from vamana_workflow.cli.common import Placement, Quiet, placed, reporting

__all__ = ["app"]

app = typer.Typer()


@app.command()
@placed
def emulate(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="The store to write or resume.")
    ],
    where: Placement,
    simulations: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="Your own, as text or HDF5, with a row for each merger."
        ),
    ] = None,
    parameter: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column of the table that is a parameter. Repeatable."),
    ] = None,
    max_redshift: Annotated[
        float | None, typer.Option(metavar="Z", help="Leave out the table's mergers beyond this.")
    ] = None,
    cosmology: Annotated[
        str | None, typer.Option(metavar="NAME", help="That of the table; by default Planck15.")
    ] = None,
    n_simulations: Annotated[
        int | None, typer.Option(metavar="N", help="Without a table: simulations to run.")
    ] = None,
    n_mergers: Annotated[
        int | None, typer.Option(metavar="N", help="Without a table: mergers in each.")
    ] = None,
    chi_eff_width: Annotated[
        float, typer.Option(metavar="H", help="The noise that smooths chi_eff.")
    ] = 0.05,
    steps: Annotated[int | None, typer.Option(metavar="N", help="The length of training.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Picks every random draw.")] = 1,
    quiet: Quiet = False,
) -> None:
    """Train an emulator of primordial black holes, or of your own simulations."""
    with reporting("The same command resumes."):
        scores = workflow.emulate(
            output,
            simulations,
            parameters=parameter or None,
            max_redshift=max_redshift,
            cosmology=cosmology,
            n_simulations=n_simulations,
            n_mergers=n_mergers,
            chi_eff_width=chi_eff_width,
            steps=steps,
            seed=seed,
            progress=not quiet,
            **where,
        )
    typer.echo(scores)
    model = {"models": {"emulated": {"kind": "emulator", "emulator": str(output.absolute())}}}
    typer.echo(f"\nTo fit it, add this to a study:\n\n{tomli_w.dumps(model)}", err=True, nl=False)
