"""`skysweep outbox`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
group = typer.Typer(no_args_is_help=True)
app.add_typer(group, name="outbox", help="Read or import what an aircraft has not delivered.")

OutboxPath = Annotated[Path, typer.Argument(help="An outbox.sqlite, or a folder or disk that has one.")]
_DAMAGED = "skysweep: {} is damaged: this is the part that could be read"


@group.command()
def show(path: OutboxPath) -> None:
    """Print an outbox's contents as JSON, with its sightings, best first. Needs no station."""
    import json
    from dataclasses import asdict

    from edge_agent.delivery.salvage import copy_of, find_outbox
    from sweep_core.errors import EXIT_SOME_INPUT_SKIPPED

    path = find_outbox(path)
    with copy_of(path) as outbox:
        backlog = outbox.backlog()
        sightings = [
            sighting.model_dump(mode="json", exclude={"looks", "appearance", "apart_from"})
            | {"incident_id": item.incident_id, "radioed": item.radioed > 0}
            for item in outbox.waiting("sighting", "best", backlog.sightings)
            if (sighting := outbox.load(item))
        ]
        typer.echo(json.dumps({"waiting": asdict(backlog), "sightings": sightings}, indent=2))
        if outbox.was_damaged:
            typer.echo(_DAMAGED.format(path), err=True)
            raise typer.Exit(EXIT_SOME_INPUT_SKIPPED)


@group.command("import")
def import_(
    path: OutboxPath,
    config: Annotated[Path, typer.Option(help="The config of the aircraft that wrote the outbox.")],
    station: Annotated[str | None, typer.Option(help="The station's address, if not the config's.")] = None,
) -> None:
    """Send an outbox to the station, as from a dead aircraft's disk. The disk is only read."""
    from edge_agent.delivery.http import HttpSender
    from edge_agent.delivery.salvage import copy_of, find_outbox
    from sweep_core.errors import EXIT_SOME_INPUT_SKIPPED, SkysweepError
    from sweep_core.link.credentials import read_credentials

    path, credentials = find_outbox(path), read_credentials(config)
    if station:
        credentials = credentials.model_copy(update={"url": station})
    with copy_of(path) as outbox, HttpSender(outbox, credentials) as sender:
        sender.check()
        found = outbox.backlog()
        typer.echo(f"Sending {found}", err=True)
        if (left := sender.drain()) and sender.problem:
            raise SkysweepError(
                f"{left} could not be imported, and importing again is safe: {sender.problem}"
            )
        typer.echo(f"Imported {found}" + (f", except {left}" if left else ""))
        if outbox.dropped:
            typer.echo(f"skysweep: the files of {outbox.dropped} of those keyframes are missing", err=True)
        if outbox.was_damaged:
            typer.echo(_DAMAGED.format(path), err=True)
        if outbox.dropped or outbox.was_damaged:
            raise typer.Exit(EXIT_SOME_INPUT_SKIPPED)
