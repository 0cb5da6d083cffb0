"""`skysweep demo` and `skysweep simulate`."""

import math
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
        )
    )


@simulate.command()
def frames(
    out: Annotated[Path, typer.Option(help="A new folder for images/ and labels/.")],
    count: Annotated[int, typer.Option(min=1, max=1_000_000)] = 600,
    size: Annotated[int, typer.Option(min=64, max=2048, help="The side of a frame in pixels.")] = 384,
    seed: Seed = 0,
) -> None:
    """Write labelled frames of generated sites, in YOLO's layout."""
    from rich.console import Console
    from rich.progress import track

    from skysweep.simulator.labelled_frames import write_labelled_frames

    written = write_labelled_frames(out, count, size, seed)
    print(
        f"{sum(1 for _ in track(written, 'Rendering', count, console=Console(stderr=True)))} frames in {out}"
    )
