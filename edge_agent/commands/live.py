"""`skysweep edge` and `skysweep doctor`."""

import typer

app = typer.Typer()
