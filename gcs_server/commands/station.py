"""`skysweep station` and its administration."""

import typer

app = typer.Typer()
