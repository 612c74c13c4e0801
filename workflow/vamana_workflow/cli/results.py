"""The commands that take a store to a paper."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from vamana_core.errors import InputError
from vamana_workflow.cli.common import Store, reporting, working

__all__ = ["FitName", "app"]

app = typer.Typer()

FitName = Annotated[
    str | None,
    typer.Option(
        "--fit",
        metavar="NAME",
        help='Such as "mixture N=6 r_eff=0.2", part of that, or "average"; by default the '
        "highest evidence.",
    ),
]
_Folder = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", help="By default a folder beside the store."),
]


class ExportFormat(StrEnum):
    popsummary = "popsummary"
    netcdf = "netcdf"
    csv = "csv"
    latex = "latex"


@app.command()
def report(
    store: Store,
    output: _Folder = None,
    fit: FitName = None,
    overlay: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A table of a curve to lay over a figure; repeatable."),
    ] = None,
) -> None:
    """Write a page with a verdict on the result, and its figures as PDF and PNG."""
    with reporting(), working("report", "drawing the figures"):
        from vamana_workflow.reporting import write_report

        page = write_report(store, output, fit=fit, overlays=overlay or ())
    typer.echo(page)


@app.command()
def export(
    store: Store,
    output: _Folder = None,
    fit: FitName = None,
    formats: Annotated[
        list[ExportFormat] | None,
        typer.Option("--format", case_sensitive=False, help="Repeatable; by default all."),
    ] = None,
    prefix: Annotated[
        str, typer.Option(metavar="LETTERS", help="What each LaTeX macro's name starts with.")
    ] = "vamana",
) -> None:
    """Write a fit as popsummary, netCDF, CSV and LaTeX macros."""
    from vamana_workflow import exporting

    with reporting():
        chosen = formats or list(ExportFormat)
        for path in exporting.export(store, output, fit=fit, formats=chosen, prefix=prefix):
            typer.echo(path)


@app.command()
def rate(
    store: Store,
    fit: FitName = None,
    within: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LOW:HIGH", help="Such as mass_1_source=20:50; repeatable."),
    ] = None,
    redshift: Annotated[float, typer.Option(metavar="Z", help="At this redshift.")] = 0.0,
) -> None:
    """Print the merger rate within any ranges of mass, mass ratio and spin."""
    from vamana_workflow.feature_tables import title_of
    from vamana_workflow.results import open_results
    from vamana_workflow.table_formats import figures_of

    with reporting():
        found = open_results(store).fit(fit).rate(where=_ranges(within or []), redshift=redshift)
    low, median, high = map(figures_of, found["rate_band"].values[::2])
    where = f" for {found.attrs['where']}" if within else ""
    typer.echo(
        f"{title_of(found)}: {median} (5% {low}, 95% {high}) per Gpc^3 per year at "
        f"z = {redshift:g}{where}"
    )


def _ranges(texts: list[str]) -> dict[str, tuple[float, float]]:
    ranges = {}
    for text in texts:
        name, _, limits = (part.strip() for part in text.partition("="))
        if name in ranges:
            raise InputError(f"--within gives {name} twice. Give each quantity one range.")
        try:
            low, high = limits.split(":")
            ranges[name] = float(low or "-inf"), float(high or "inf")
        except ValueError:
            raise InputError(
                f"--within {text!r} is no range. Write it like mass_1_source=20:50, or "
                "chi_eff=:0 for an open end."
            ) from None
    return ranges
