"""The commands that take a store to a paper."""

import typer

__all__ = ["app"]

app = typer.Typer()
