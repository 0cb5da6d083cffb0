"""`skysweep edge` and `skysweep doctor`."""

import logging
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

CONFIG_HELP = "The aircraft's config, which `skysweep aircraft add` starts."
DRAIN_PATIENCE_S = 10
STOPPING_S = 3


@app.command()
def edge(config: Annotated[Path, typer.Option(metavar="FILE", help=CONFIG_HELP)]) -> None:
    """Run the on-board agent: search a camera's pictures, and send what it finds to the station."""
    from edge_agent.live.agent import Agent
    from edge_agent.live.config import load_config
    from edge_agent.live.following import follow_camera, recorded_source

    settings = load_config(config)
    recorded_source(settings.camera)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    logging.getLogger().addHandler(handler)
    log = logging.getLogger("edge_agent")
    log.setLevel(logging.INFO)

    stop = threading.Event()
    with Agent(settings) as agent:
        _stop_on_signal(stop)
        log.info("Searching %s with %s", settings.camera.parsed_source.name, agent.status().model)
        try:
            follow_camera(agent, stop)
        finally:
            # Whoever stops the agent is kept waiting only long enough for the last sightings to leave.
            left = (
                agent.drain(STOPPING_S, limit_s=STOPPING_S)
                if stop.is_set()
                else agent.drain(DRAIN_PATIENCE_S, stop)
            )
            if left:
                log.warning("Still in %s, to be sent at the next start: %s", agent.outbox.path, left)


def _stop_on_signal(stop: threading.Event) -> None:
    def on_signal(number: int, _: object) -> None:
        # Setting an event from a handler would deadlock if it interrupted a wait on that event.
        threading.Thread(target=stop.set).start()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)


@app.command()
def doctor(
    config: Annotated[Path | None, typer.Option(metavar="FILE", help=CONFIG_HELP)] = None,
    wait: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="How long each part may take to answer.")
    ] = 8,
) -> None:
    """Check camera, autopilot, link, clock, disk, backend and model, and say how to mend each."""
    from edge_agent.live.config import load_config
    from edge_agent.live.doctor.examination import examine
    from sweep_core.errors import SkysweepError

    failed = []
    for verdict in examine(load_config(config) if config else None, wait):
        typer.echo(verdict)
        if verdict.state == "FAIL":
            failed.append(verdict.part)
    if failed:
        raise SkysweepError(f"not ready to fly: {', '.join(failed)}")
