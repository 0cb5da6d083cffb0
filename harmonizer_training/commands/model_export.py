"""`skysweep model export`, `canaries` and `speed`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sweep_core.errors import EXIT_SOME_INPUT_SKIPPED, InputError, SkysweepError

FULL_HD = (1920, 1080)

app = typer.Typer()


class VariantChoice(str, Enum):
    fp16 = "fp16"
    int8_cpu = "int8-cpu"
    int8_tensorrt = "int8-tensorrt"


@app.command()
def export(
    model: Annotated[str, Argument(metavar="NAME_OR_DIR", help="The bundle, which is changed in place.")],
    data: Annotated[Path, Option(help="Labelled images in the YOLO layout.")],
    split: Annotated[str, Option(help="The split that each variant is measured on.")] = "val",
    calibration: Annotated[
        Path | None, Option(help="A set whose train split calibrates 8 bits. [default: --data]")
    ] = None,
    variant: Annotated[list[VariantChoice] | None, Option(help="[default: all]")] = None,
    out: Annotated[Path | None, Option(help="Work on a copy of the bundle, in this new folder.")] = None,
) -> None:
    """Add quicker variants to a bundle: those that lose at most one point of AP50."""
    import shutil

    from harmonizer_training.datasets.labelled import read_split
    from harmonizer_training.export.variants import export_variants
    from sweep_core.inference.bundle import Bundle
    from sweep_core.inference.library import SHIPPED_FOLDER, choose_bundle

    bundle = choose_bundle(model)
    if out and out.exists():
        raise InputError(f"--out {out} exists already")
    if not out and SHIPPED_FOLDER in bundle.folder.resolve().parents:
        raise InputError(f"{model} is part of the installation: give --out for a copy")
    check, calibrating = read_split(data, split), read_split(calibration or data, "train")
    if out:
        bundle = Bundle.open(Path(shutil.copytree(bundle.folder, out)))
    refused = False
    for trial in export_variants(bundle, [one.value for one in variant or VariantChoice], calibrating, check):
        measured = "" if trial.ap50 is None else f"AP50 {trial.ap50:.3f} on {trial.backend}, "
        verdict = f"refused: {trial.refusal}" if trial.refusal else "kept"
        typer.echo(f"{trial.variant or 'fp32'}: {measured}{verdict}")
        refused |= bool(trial.refusal)
    if refused:
        raise typer.Exit(EXIT_SOME_INPUT_SKIPPED)


@app.command()
def canaries(
    model: Annotated[str, Argument(metavar="NAME_OR_DIR", help="The bundle, which is changed in place.")],
    data: Annotated[
        Path | None,
        Option(help="Labelled images, of which windows are copied in if it finds too few drawn people."),
    ] = None,
    split: Annotated[str, Option(help="The split of --data.")] = "train",
) -> None:
    """Choose anew the small pictures with which an aircraft checks that a bundle is not blind."""
    from harmonizer_training.datasets.labelled import read_split
    from harmonizer_training.export.canaries import add_canaries
    from sweep_core.inference.bundle import LEAST_CANARIES
    from sweep_core.inference.library import choose_bundle

    bundle = add_canaries(choose_bundle(model), read_split(data, split) if data else ())
    for spectrum in bundle.manifest.spectra:
        scores = [canary.score for canary in bundle.manifest.canaries if canary.spectrum == spectrum]
        if len(scores) < LEAST_CANARIES:
            remedy = "it cannot be deployed" if data else "give --data with people whom it finds"
            raise SkysweepError(f"{bundle.label} finds only {len(scores)} {spectrum} canary people: {remedy}")
        typer.echo(f"{spectrum}: {len(scores)} canaries, scoring {min(scores):.2f} to {max(scores):.2f}")


@app.command()
def speed(
    images: Annotated[
        list[Path] | None,
        Argument(metavar="[IMAGE]...", help="Frames with people in them. [default: its canaries, in 1080p]"),
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME_OR_DIR", help="[default: that for colour]")] = None,
    seconds: Annotated[float, Option(min=0, help="How long each backend is timed for.")] = 5,
) -> None:
    """Print this device's frames per second, and parity with the original, for each backend and variant."""
    from harmonizer_training.export.device_check import check_backends
    from harmonizer_training.pictures.files import read_image
    from sweep_core.inference.canaries import canary_frame
    from sweep_core.inference.library import choose_bundle

    if missing := [path for path in images or () if not path.is_file()]:
        raise InputError(f"{missing[0]}: no such image file")
    bundle = choose_bundle(model)
    frames = [read_image(path) for path in images or ()]
    frames = frames or [canary_frame(bundle, bundle.manifest.spectra[0], FULL_HD)]
    for check in check_backends(bundle, frames, seconds):
        result = (
            f"{check.frames_per_s:.2f} frames/s, {check.matched} of the original's {check.expected} boxes"
        )
        typer.echo(f"{check.backend}, {check.network}: {check.failure or result}")
