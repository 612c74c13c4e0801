"""The command that sets a fit of primordial black holes against outside limits."""

from pathlib import Path
from typing import Annotated

import typer

from vamana_workflow.cli.common import Store, reporting
from vamana_workflow.cli.features import Form

__all__ = ["app"]

app = typer.Typer()


@app.command()
def bounds(
    store: Store,
    curves: Annotated[
        Path, typer.Option(metavar="FOLDER", help="As from `vamana fetch pbh-bounds`.")
    ],
    fit: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="By default the primordial fit of highest evidence."),
    ] = None,
    study: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The study file, for a fit with its own accretion law."),
    ] = None,
    form: Annotated[Form, typer.Option("--format", case_sensitive=False)] = Form.text,
) -> None:
    """Set a fit of primordial black holes against the limits of the CMB, lensing and others."""
    from vamana_workflow.bounds import pbh_bounds
    from vamana_workflow.bounds_table import bounds_cells
    from vamana_workflow.feature_tables import format_cells

    with reporting():
        found = pbh_bounds(store, curves, fit=fit, study=study)
    cells = bounds_cells(found.assign_attrs(caveats=""))  # they have just been warned of
    typer.echo(format_cells(cells, found, "probe", form))
