"""`skysweep demo` and `skysweep simulate`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
simulate = typer.Typer(help="Use parts of the simulator alone.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(simulate, name="simulate")

Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same site.")]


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
