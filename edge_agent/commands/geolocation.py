"""`skysweep locate` and `skysweep inspect`."""

import typer

app = typer.Typer()
