"""The command that downloads a catalogue."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from vamana_core.errors import InputError
from vamana_workflow.cli.common import Quiet, reporting

__all__ = ["app"]

app = typer.Typer()


def _labels(pairs: list[str]) -> dict[str, str]:
    labels = {}
    for pair in pairs:
        event, _, label = map(str.strip, pair.partition("="))
        if not event or not label:
            raise InputError(f"--label is {pair!r}. Write it like GW150914_095045=C01:Mixed.")
        labels[event.upper()] = label
    return labels


@app.command()
def fetch(
    catalog: Annotated[
        str,
        typer.Argument(
            metavar="CATALOG",
            help="GWTC-1, GWTC-2.1, GWTC-3, GWTC-4.0, GWTC-4.1, GWTC-5.0, paper-o1o2, or "
            "pbh-bounds for limits on the abundance of primordial black holes.",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="By default the catalogue's name."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="State the size, and stop.")] = False,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="EVENT=LABEL", help="Read another analysis of an event. Repeatable."),
    ] = None,
    keep_originals: Annotated[
        bool, typer.Option("--keep-originals", help="Keep the published files in DIR/downloads.")
    ] = False,
    mirror: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="VAMANA_MIRROR", help="Download from URL/<host>/..."),
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Download a public catalogue, and write a study file for it."""
    with reporting("Run the same command to resume."):
        from vamana_workflow.fetch import FetchError, fetch_catalog, plan_fetch

        labels = _labels(label or [])
        try:
            if dry_run:
                typer.echo(plan_fetch(catalog, output, labels=labels, mirror=mirror))
                return
            path = fetch_catalog(
                catalog,
                output,
                labels=labels,
                keep_originals=keep_originals,
                mirror=mirror,
                progress=not quiet,
            )
        except FetchError as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from None
        typer.echo(path)
        if not quiet:
            command = "bounds STORE --curves" if path.is_dir() else "check"
            typer.echo(f"Next: vamana {command} {shlex.quote(str(path))}", err=True)
