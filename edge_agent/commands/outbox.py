"""`skysweep outbox`."""

import typer

app = typer.Typer()
