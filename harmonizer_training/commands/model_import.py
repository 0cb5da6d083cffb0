"""`skysweep model import`."""

import typer

app = typer.Typer()
