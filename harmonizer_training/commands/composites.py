"""`skysweep train compose`, `harmonizer` and `harmonize`."""

import typer

app = typer.Typer()
