"""The command that downloads a catalogue."""

import typer

__all__ = ["app"]

app = typer.Typer()
