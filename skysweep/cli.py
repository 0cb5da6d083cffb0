"""Gathers the packages' commands, and turns their failures into one line and an exit status."""

import atexit
import gc
import io
import sys

import typer

from edge_agent.commands import geolocation, live, outbox, scan
from fog_pipeline import commands as fog
from gcs_server.commands import access, backups, models, station
from harmonizer_training.commands import (
    adaptation,
    composites,
    detector,
    model_export,
    model_import,
    model_library,
)
from skysweep import plan
from skysweep.demo import commands as demo
from sweep_core.errors import SkysweepError

TRAIN_EXTRA = {"torch", "safetensors", "faster_coco_eval", "huggingface_hub", "matplotlib"}


def _group(summary: str, *members: typer.Typer) -> typer.Typer:
    # Plain help: drawing it with Rich would double the time to answer.
    group = typer.Typer(
        help=summary, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
    )
    for member in members:
        group.add_typer(member)
    return group


app = _group(
    "Drone search and rescue: finds people in aerial frames and puts them on a map.",
    *(module.app for module in (demo, scan, station, access, backups, live, plan, geolocation, outbox)),
)
app.add_typer(_group("Judge haze and find movement in fog.", fog.app), name="fog")
app.add_typer(
    _group(
        "Import, choose, export and deploy detectors.",
        *(module.app for module in (model_import, model_library, model_export, models)),
    ),
    name="model",
)
app.add_typer(
    _group("Make and measure a detector.", composites.app, detector.app, adaptation.app), name="train"
)


def main() -> None:
    # Imports make many objects and no garbage. By default they are walked again and again, and at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would write redirected output in its own code page, which lacks most alphabets.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="skysweep")
    except SkysweepError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAIN_EXTRA:
            raise
        remedy = "in the Skysweep folder, run `uv sync --extra train` or `pip install '.[train]'`"
        _fail(f"this command needs {error.name}, from the train extra: {remedy}", 1)


def _fail(message: str, exit_status: int) -> None:
    print(f"skysweep: {message}", file=sys.stderr)
    sys.exit(exit_status)
