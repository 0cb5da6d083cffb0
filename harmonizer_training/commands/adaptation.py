"""`skysweep train adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from harmonizer_training.commands.options import Device, settings_from

app = typer.Typer()


@app.command()
def adapt(
    archive: Annotated[Path, typer.Argument(help="An incident's archive, saved from the dashboard.")],
    out: Annotated[Path, typer.Option(help="A new folder. It becomes a bundle only if that is better.")],
    run: Annotated[
        Path | None,
        typer.Option(help="A folder of `train run`, for its model, cut-outs, harmonizer and labelled sets."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="The model to adapt. [default: the run's, or else the default model]")
    ] = None,
    sets: Annotated[
        list[Path] | None,
        typer.Option(
            "--set",
            help="Instead of the run's: a labelled set to keep learning (train) and not to lose on (val). "
            "Repeatable.",
        ),
    ] = None,
    people: Annotated[
        list[Path] | None, typer.Option(help="Instead of the run's: a human parsing set. Repeatable.")
    ] = None,
    class_map: Annotated[Path | None, typer.Option(help="As for `train compose`.")] = None,
    harmonizer: Annotated[
        Path | None, typer.Option(help="Instead of the run's: a folder of `train harmonizer`.")
    ] = None,
    cameras: Annotated[
        str | None, typer.Option(help="colour or thermal. [default: a mostly grey site counts as thermal]")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="[default: 100]")] = None,
    batch: Annotated[int | None, typer.Option(help="Mosaics in each step. [default: 8]")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="[default: 0.0015]")] = None,
    freeze: Annotated[str | None, typer.Option(help="As for `train detector`. [default: early]")] = None,
    device: Device = None,
    seed: int | None = None,
    name: Annotated[str | None, typer.Option(help="Shown in reports. [default: the folder's name]")] = None,
) -> None:
    """Fine-tune a model on an incident's ground and verdicts, so that it raises fewer false hits there."""
    from harmonizer_training.adaptation.settings import AdaptSettings
    from harmonizer_training.datasets.layout import has_split
    from harmonizer_training.detector.outputs import work_folder
    from harmonizer_training.progress import shown
    from harmonizer_training.recipes.record import read_record
    from sweep_core.errors import InputError, SkysweepError

    given: dict[str, object] = {
        "model": model,
        "people": people,
        "class_map": class_map,
        "harmonizer": harmonizer,
    }
    if sets:
        if unusable := [path for path in sets if not has_split(path, "train") and not has_split(path, "val")]:
            raise InputError(f"{unusable[0]} has neither images/train nor images/val")
        given["rehearsed"] = [{"path": path} for path in sets if has_split(path, "train")]
        given["validation"] = [path for path in sets if has_split(path, "val")]
    materials = dict(read_record(run)) if run else {}
    materials |= {option: value for option, value in given.items() if value is not None}
    settings = settings_from(
        AdaptSettings,
        "train adapt",
        archive=archive,
        spectrum=cameras,
        steps=steps,
        batch=batch,
        learning_rate=learning_rate,
        freeze=freeze,
        device=device,
        seed=seed,
        name=name,
        **materials,
    )
    from harmonizer_training.adaptation.adapt import adapt as run_adaptation

    with shown("Adapting") as progress:
        report = run_adaptation(settings, out, progress)
    typer.echo(report.markdown())
    typer.echo(f"The figures, sheets and training sets are in {work_folder(out)}", err=True)
    if report.objections:
        raise SkysweepError(f"no bundle was made: {'; '.join(report.objections)}")
    typer.echo(f"{report.new_model} is in {out}")
