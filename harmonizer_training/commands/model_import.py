"""`skysweep model import`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from harmonizer_training.commands.options import settings_from

app = typer.Typer()


@app.command("import")
def import_command(
    weights: Annotated[
        Path, typer.Argument(help="A YOLOv5 .pt or .safetensors, or a YOLOv5, v8 or 11 .onnx.")
    ],
    out: Annotated[Path, typer.Option(help="The bundle's folder.")],
    name: Annotated[str | None, typer.Option(help="Shown in reports. [default: the file's name]")] = None,
    person_class: Annotated[
        list[int] | None, typer.Option(help="Index of a person class. [default: by name, else 0]")
    ] = None,
    person_px: Annotated[float, typer.Option(help="The length of a person that the model finds best.")] = 64,
    threshold: Annotated[float, typer.Option(help="The lowest score that is reported by default.")] = 0.25,
    cameras: Annotated[
        Literal["colour", "thermal", "both"], typer.Option(help="What the model was trained on.")
    ] = "colour",
    licence: Annotated[str, typer.Option(help="The terms of the weights.")] = "not stated",
    int8: Annotated[
        bool, typer.Option(help="Add a quicker 8-bit copy for CPUs, if it proves faithful.")
    ] = True,
) -> None:
    """Make a bundle from a YOLO model, keeping only its person class."""

    from harmonizer_training.export.importing import import_model
    from sweep_core.inference.bundle import Manifest

    manifest = settings_from(
        Manifest,
        "model import",
        name=name or weights.stem[:100],
        spectra=("colour", "thermal") if cameras == "both" else (cameras,),
        person_px=person_px,
        threshold=threshold,
        licence=licence,
    )
    bundle = import_model(weights, out, manifest, person_class or (), int8=int8)
    copy = "with" if bundle.variant_path("int8-cpu") else "without"
    typer.echo(f"{bundle.label} is in {bundle.folder}, {copy} an 8-bit copy")
    if not bundle.manifest.is_deployable:
        typer.echo("It finds too few drawn people to be deployed: see `skysweep model canaries`.", err=True)
