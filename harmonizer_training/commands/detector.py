"""`skysweep train detector`, `evaluate` and `run`."""

import typer

app = typer.Typer()
