"""The commands that test a fit's features."""

import typer

__all__ = ["app"]

app = typer.Typer()
