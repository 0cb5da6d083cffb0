"""`skysweep model get`, `list` and `use`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def get(
    name: Annotated[str, typer.Argument(help="yolov5n, yolov5s, yolov5m, yolov5l or yolov5x.")],
    source: Annotated[
        str | None, typer.Option("--from", help="A mirror's address, or the .pt file if you brought it.")
    ] = None,
    sha256: Annotated[
        str | None, typer.Option(help="The hash to expect, if not that of release 7.0.")
    ] = None,
) -> None:
    """Download the makers' YOLOv5 weights, check them, and install them under that name."""
    # Without these the import would fail, and that is better known before the download.
    import safetensors.torch  # noqa: F401

    from harmonizer_training.progress import shown
    from harmonizer_training.releases import LICENCE, RELEASE_URL, install_release, release_hash

    name = name.lower().removesuffix(".pt")
    expected = release_hash(name)
    typer.echo(f"Licence of {name}, and of any model trained from it: {LICENCE}.", err=True)
    with shown(f"{name}.pt, KiB") as progress:
        bundle = install_release(name, source or RELEASE_URL, sha256 or expected, progress)
    typer.echo(f"{bundle.label} is in {bundle.folder}")
    typer.echo(f"The default model is unchanged; `skysweep model use {name}` changes it.", err=True)


@app.command("list")
def list_command() -> None:
    """Show the installed models, and which is the default for each kind of camera."""
    from sweep_core.errors import InputError
    from sweep_core.inference.bundle import Bundle
    from sweep_core.inference.library import default_folders, installed_folders

    defaults = {spectrum: folder.resolve() for spectrum, folder in default_folders().items()}
    names = {folder: str(folder) for folder in defaults.values()}
    names |= {folder.resolve(): name for name, folder in installed_folders().items()}
    for folder, name in names.items():
        chosen = " and ".join(spectrum for spectrum, default in defaults.items() if default == folder)
        typer.echo(name + (f" (default for {chosen})" if chosen else ""))
        try:
            bundle = Bundle.open(folder)
        except InputError as error:
            typer.echo(f"  unusable:  {error}")
            continue
        manifest = bundle.manifest
        details = {
            "model": bundle.label,
            "cameras": ", ".join(manifest.spectra),
            "threshold": f"{manifest.threshold:g}",
            "accuracy": ", ".join(f"{key} {value:.2f}" for key, value in manifest.accuracy.items()),
            "licence": manifest.licence,
            "folder": folder,
        }
        for title, value in details.items():
            typer.echo(f"  {title + ':':<10} {value or 'not measured'}")


@app.command()
def use(
    model: Annotated[str, typer.Argument(help="An installed model's name, or a bundle's folder.")],
) -> None:
    """Make a model the default for the kinds of camera that it was trained for."""
    from sweep_core.inference.library import default_folders, set_default

    bundle = set_default(model)
    for spectrum, folder in default_folders().items():
        changed = spectrum in bundle.manifest.spectra
        typer.echo(f"{spectrum}: {bundle.label if changed else f'still {folder.name}'}")
