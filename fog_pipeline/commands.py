"""`skysweep fog`."""

import typer

app = typer.Typer()
