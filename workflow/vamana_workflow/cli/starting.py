"""The commands that make a first study."""

import typer

__all__ = ["app"]

app = typer.Typer()
