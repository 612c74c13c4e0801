"""The commands that test a fit's features."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from vamana_core.errors import InputError
from vamana_workflow.cli.common import NOT_CONVERGED, Placement, Quiet, Store, placed, reporting
from vamana_workflow.cli.results import FitName

__all__ = ["app"]

app = typer.Typer()
_announce = partial(typer.echo, err=True)


class Form(StrEnum):
    text = "text"
    csv = "csv"
    json = "json"


_Form = Annotated[
    Form, typer.Option("--format", case_sensitive=False, help="csv and json have every column.")
]
_Study = Annotated[
    Path | None,
    typer.Option("--study", metavar="FILE", help="The study, to refit your class or emulator."),
]


def _numbers(option: str, text: str, example: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(":")]
    except ValueError:
        numbers = []
    if len(numbers) != example.count(":") + 1:
        raise InputError(f"{option} is {text!r}. Write it like {example}.")
    return numbers


@app.command()
def peaks(
    store: Store,
    fit: FitName = None,
    window: Annotated[
        list[str] | None,
        typer.Option(metavar="LOW:HIGH", help="Score these chirp masses instead; repeatable."),
    ] = None,
    power_law: Annotated[
        str | None,
        typer.Option(metavar="LOW:HIGH:SLOPE", help="Score against this, not the reference."),
    ] = None,
    simpler: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Score against this fit, not that of fewest components."),
    ] = None,
    form: _Form = Form.text,
) -> None:
    """Print the peaks of the chirp-mass distribution, with their positions and scores."""
    from vamana_workflow.feature_tables import format_cells, peak_cells
    from vamana_workflow.results import open_results

    with reporting():
        pairs = (_numbers("--window", text, "16:24") for text in window or ())
        windows, curve = [(low, high) for low, high in pairs], None
        if power_law is not None:
            low, high, slope = _numbers("--power-law", power_law, "6:46:2")
            curve = low, high, slope
        results = open_results(store)
        posterior = results.fit(fit)
        fewest = results.simpler(results.rows_behind(posterior)[0])
        found = posterior.peaks(
            windows=windows or None,
            power_law=curve,
            simpler=results.fit(simpler) if simpler else fewest,
        )
    typer.echo(format_cells(peak_cells(found), found, "peak", form))


@app.command()
@placed
def significance(
    store: Store,
    where: Placement,
    fit: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="By default that of most components and least r_eff."),
    ] = None,
    catalogues: Annotated[int, typer.Option(metavar="M", help="Null catalogues to fit.")] = 199,
    target_ess: Annotated[
        int | None, typer.Option(metavar="N", help="Of each fit; by default 400 at most.")
    ] = None,
    study: _Study = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only state the cost.")] = False,
    form: _Form = Form.text,
    quiet: Quiet = False,
) -> None:
    """Give each peak's false-alarm probability, by fitting catalogues that have no peak."""
    from vamana_workflow.feature_tables import format_cells, peak_cells
    from vamana_workflow.significance import peak_significance, significance_cost

    with reporting("The same command resumes."):
        if dry_run:
            cost = significance_cost(
                store, fit=fit, catalogues=catalogues, target_ess=target_ess, study=study
            )
            return typer.echo(cost)
        found = peak_significance(
            store,
            fit=fit,
            catalogues=catalogues,
            target_ess=target_ess,
            study=study,
            progress=not quiet,
            announce=_announce,
            **where,
        )
    typer.echo(format_cells(peak_cells(found), found, "peak", form))
    if "not converged" in found.attrs["marks"] or not found["null_converged"].all():
        raise typer.Exit(NOT_CONVERGED)
    return None


@app.command("leave-one-out")
@placed
def leave_out(
    store: Store,
    where: Placement,
    fit: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default that of highest evidence.")
    ] = None,
    refit: Annotated[
        list[str] | None,
        typer.Option(metavar="EVENT", help="Refit without this event, and no other; repeatable."),
    ] = None,
    no_refit: Annotated[bool, typer.Option("--no-refit", help="Only reweight.")] = False,
    study: _Study = None,
    form: _Form = Form.text,
    quiet: Quiet = False,
) -> None:
    """Show which events drive a fit, with a refit where reweighting is unreliable."""
    from vamana_workflow.feature_tables import format_cells, influence_cells
    from vamana_workflow.leaving_out import leave_one_out

    with reporting("The same command resumes."):
        if no_refit and refit:
            raise InputError("--refit and --no-refit contradict each other. Give one of them.")
        found = leave_one_out(
            store,
            fit=fit,
            refit_events=() if no_refit else refit or None,
            study=study,
            progress=not quiet,
            announce=_announce,
            **where,
        )
    typer.echo(format_cells(influence_cells(found), found, "event", form))
    if (found["refitted"] & ~found["reliable"]).any():
        raise typer.Exit(NOT_CONVERGED)
