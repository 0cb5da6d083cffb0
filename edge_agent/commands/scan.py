"""`skysweep scan`."""

import typer

app = typer.Typer()
