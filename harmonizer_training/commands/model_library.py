"""`skysweep model get`, `list` and `use`."""

import typer

app = typer.Typer()
