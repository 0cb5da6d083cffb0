"""`skysweep train compose`, `harmonizer` and `harmonize`."""

from pathlib import Path
from typing import Annotated

import typer

from harmonizer_training.commands.options import Changes, Device, changed_settings, settings_from

app = typer.Typer()

Composites = Annotated[Path, typer.Argument(help="A folder written by `train compose`.")]
Out = Annotated[Path, typer.Option(help="A new folder, or one that this command wrote before.")]


@app.command()
def compose(
    people: Annotated[list[Path], typer.Option(help="A human parsing set, such as LIP or CIHP. Repeatable.")],
    backgrounds: Annotated[list[Path], typer.Option(help="A folder of photos with nobody. Repeatable.")],
    out: Out,
    class_map: Annotated[Path | None, typer.Option(help="TOML that gives each class its body part.")] = None,
    train: Annotated[int, typer.Option(help="Images to make for training.")] = 3000,
    val: Annotated[int | None, typer.Option(help="[default: a tenth of --train]")] = None,
    test: int = 0,
    size_px: Annotated[int | None, typer.Option(help="The side of an image. [default: 512]")] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="Leave out backgrounds that match this pattern. Repeatable.")
    ] = None,
    site: Annotated[
        list[str] | None, typer.Option(help="Keep backgrounds that match this in one split. Repeatable.")
    ] = None,
    seed: int | None = None,
    workers: Annotated[int | None, typer.Option(min=1, help="[default: one for each core]")] = None,
    changes: Changes = None,
) -> None:
    """Make labelled images by laying cut-out people on debris and terrain."""
    from harmonizer_training.composites.compose import compose as run
    from harmonizer_training.composites.folder import SHEET, read_manifest
    from harmonizer_training.composites.settings import ComposeSettings
    from harmonizer_training.progress import shown

    counts = {"train": train, "val": train // 10 if val is None else val, "test": test}
    settings = changed_settings(
        ComposeSettings,
        "train compose",
        changes,
        people=people,
        backgrounds=backgrounds,
        class_map=class_map,
        images={split: count for split, count in counts.items() if count},
        size_px=size_px,
        exclude=exclude,
        sites=site,
        seed=seed,
    )
    with shown("composing") as progress:
        manifest = read_manifest(run(settings, out, progress, workers))
    dropped = ", ".join(f"{count} {reason}" for reason, count in sorted(manifest.dropped.items()))
    made = f"{sum(settings.images.values())} images from {manifest.cutouts} cut-outs"
    typer.echo(f"{made} (dropped: {dropped or 'none'}). Look at {out / SHEET}", err=True)


@app.command()
def harmonizer(
    composites: Composites,
    out: Out,
    epochs: Annotated[int | None, typer.Option(help="[default: 10]")] = None,
    batch: Annotated[int | None, typer.Option(help="[default: 1]")] = None,
    base_channels: Annotated[int | None, typer.Option(help="The networks' width. [default: 64]")] = None,
    window_px: Annotated[
        int | None, typer.Option(help="How much of a frame the generator sees. [default: 512]")
    ] = None,
    patch_px: Annotated[
        int | None, typer.Option(help="The size at which the local losses see a person. [default: 128]")
    ] = None,
    features: Annotated[
        str | None,
        typer.Option(help="VGG16, as .safetensors or a Hugging Face name. [default: timm/vgg16.tv_in1k]"),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(
            help="Switch off pixel_attention, channel_attention, global, local, background, content, style "
            "or smoothness. Repeatable."
        ),
    ] = None,
    seed: int | None = None,
    device: Device = None,
    changes: Changes = None,
) -> None:
    """Train the network that makes pasted people fit their frames. Downloads VGG16 once (550 MB)."""
    from harmonizer_training.harmonizer.settings import HarmonizerSettings
    from harmonizer_training.progress import shown

    settings = changed_settings(
        HarmonizerSettings,
        "train harmonizer",
        changes,
        epochs=epochs,
        batch=batch,
        base_channels=base_channels,
        window_px=window_px,
        patch_px=patch_px,
        features=features,
        without=without,
        seed=seed,
        device=device,
    )
    from harmonizer_training.harmonizer.training import SHEETS, train_harmonizer

    with shown("training the harmonizer") as progress:
        train_harmonizer(settings, composites, out, progress)
    typer.echo(f"Trained. Look at the before-and-after sheets in {out / SHEETS}", err=True)


@app.command()
def harmonize(
    composites: Composites,
    out: Out,
    harmonizer: Annotated[Path | None, typer.Option(help="A folder written by `train harmonizer`.")] = None,
    blend: Annotated[bool, typer.Option("--blend", help="Use Gaussian blending instead.")] = False,
    blend_sigma_px: Annotated[float | None, typer.Option(help="[default: 1.5]")] = None,
    device: Device = None,
) -> None:
    """Copy a set of composites with its people harmonized. No other pixel changes."""
    from harmonizer_training.composites.folder import SHEET
    from harmonizer_training.harmonizer.harmonize import harmonize as run
    from harmonizer_training.harmonizer.settings import HarmonizeSettings
    from harmonizer_training.progress import shown
    from sweep_core.errors import InputError

    if blend == (harmonizer is not None):
        raise InputError("give either --harmonizer FOLDER or --blend")
    method = "blend" if blend else "network"
    settings = settings_from(
        HarmonizeSettings, "train harmonize", method=method, blend_sigma_px=blend_sigma_px, device=device
    )
    with shown("harmonizing") as progress:
        run(settings, composites, out, harmonizer, progress)
    typer.echo(f"Done. Look at {out / SHEET}", err=True)
