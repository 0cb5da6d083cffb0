"""`skysweep demo` and `skysweep simulate`."""

import math
import sys
import time
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from sweep_core.errors import InputError

app = typer.Typer()
simulate = typer.Typer(help="Use parts of the simulator alone.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(simulate, name="simulate")

Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same site.")]


class Links(str, Enum):
    both = "both"
    network = "network"
    radio = "radio"


@app.command()
def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The dashboard's. 0 takes any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the dashboard.")] = True,
    seed: Seed = 1,
    speed: Annotated[
        float | None, typer.Option(help="Times real time. [default: 1; with --report, as fast as possible]")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fly once, write figures and hits as JSON, and exit.")
    ] = None,
    links: Annotated[
        Links | None, typer.Option(help="What carries the hits. [default: both; with --report, network]")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME_OR_DIR", help="The detector.")] = None,
    min_score: Annotated[
        float | None, typer.Option(min=0.01, max=1, help="[default: the model's threshold]")
    ] = None,
) -> None:
    """Search a generated disaster site with a simulated aircraft, the real agent and the real station."""
    if speed is not None and not speed > 0:
        raise InputError(f"--speed must be above 0, not {speed:g}")
    if report and (report.is_dir() or not report.absolute().parent.is_dir()):
        raise InputError(f"{report} cannot be written: --report needs a file in a folder that exists")

    from skysweep.demo.exercise import Settings, run_exercise

    # Which of two links wins a race depends on the machine, and a report must not.
    links = links or (Links.network if report else Links.both)
    run_exercise(
        Settings(
            seed=seed,
            port=port,
            open_browser=browser and not report,
            speed=speed or (math.inf if report else 1),
            by_network=links != Links.radio,
            by_radio=links != Links.network,
            model=model,
            report=report,
            min_score=min_score,
        )
    )


@simulate.command()
def autopilot(
    lat: Annotated[float, typer.Option(min=-89, max=89, help="Of the take-off point.")] = -35.3633,
    lon: Annotated[float, typer.Option(min=-180, max=180)] = 149.1652,
    alt: Annotated[float, typer.Option(min=-500, max=9000, help="Metres above sea level.")] = 584,
    px4: Annotated[bool, typer.Option("--px4", help="Behave as PX4, not ArduPilot.")] = False,
    to_port: Annotated[int, typer.Option(min=1, max=65535, help="A ground station's UDP port.")] = 14550,
    speed: Annotated[float, typer.Option(min=0.1, max=100, help="Times real time.")] = 1,
    seed: Seed = 1,
) -> None:
    """Run a simulated multirotor over level ground, for a ground station on this computer."""
    from skysweep.simulator.autopilot import Autopilot
    from skysweep.simulator.udp import UdpAutopilot

    vehicle = Autopilot(lat, lon, alt, "px4" if px4 else "ardupilot", seed)
    with UdpAutopilot(vehicle, speed, to_port) as ports, suppress(KeyboardInterrupt):
        print(f"Sending to 127.0.0.1:{to_port}. An agent connects with this url:", file=sys.stderr)
        print(f"udpout:127.0.0.1:{ports.companion_port}", flush=True)
        while True:
            time.sleep(1)


@simulate.command()
def frames(
    out: Annotated[Path, typer.Option(help="A new folder for images/ and labels/.")],
    count: Annotated[int, typer.Option(min=1, max=1_000_000)] = 600,
    size: Annotated[int, typer.Option(min=64, max=2048, help="The side of a frame in pixels.")] = 384,
    seed: Seed = 0,
) -> None:
    """Write labelled frames of generated sites, in YOLO's layout."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not empty: choose a new folder")

    from rich.console import Console
    from rich.progress import track

    from skysweep.simulator.labelled_frames import write_labelled_frames

    written = write_labelled_frames(out, count, size, seed)
    print(
        f"{sum(1 for _ in track(written, 'Rendering', count, console=Console(stderr=True)))} frames in {out}"
    )
