"""`skysweep train detector`, `evaluate` and `run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from harmonizer_training.commands.options import Device, settings_from

app = typer.Typer()

_SETS_HELP = "Folders with images/SPLIT and labels/SPLIT in the YOLO layout."


@app.command()
def detector(
    sets: Annotated[list[Path], typer.Argument(help=_SETS_HELP)],
    out: Annotated[Path, typer.Option(help="The bundle's folder. Run the same command again to resume.")],
    weight: Annotated[
        list[float] | None, typer.Option(help="Each set's part of the mix, once for each. [default: equal]")
    ] = None,
    size: Annotated[str | None, typer.Option(help="n, s, m, l or x. [default: l; n with --backbone]")] = None,
    # Not --start, which torchrun takes for a short form of its own --start-method.
    start: Annotated[
        str | None,
        typer.Option("--start-from", help="A model's name or folder, or .safetensors. [default: yolov5SIZE]"),
    ] = None,
    backbone: Annotated[
        str | None,
        typer.Option(help="Start from this ResNet-18 instead: a Hugging Face name or .safetensors."),
    ] = None,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Start from random weights.")] = False,
    freeze: Annotated[
        str | None,
        typer.Option(help="none, stem, early, backbone or backbone+neck. [default: a pretrained backbone]"),
    ] = None,
    steps: Annotated[int | None, typer.Option(help="[default: 3000]")] = None,
    minutes: Annotated[float | None, typer.Option(help="Train for this long instead of --steps.")] = None,
    batch: Annotated[
        int | None, typer.Option(help="Mosaics in each step of each process. [default: 8]")
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(help="[default: 0.002]")] = None,
    start_share: Annotated[
        float | None,
        typer.Option(
            help="Average the result with the start's weights, at this share. "
            "[default: 0.6 if every set is of composites, and otherwise 0]"
        ),
    ] = None,
    mosaic_px: Annotated[
        int | None, typer.Option(help="The side of a training picture. [default: 256]")
    ] = None,
    person_px: Annotated[
        tuple[float, float] | None, typer.Option(help="Show people evenly across this range of lengths.")
    ] = None,
    snapshots: Annotated[int | None, typer.Option(help="Bundles to keep from along the way.")] = None,
    checkpoint_steps: Annotated[int | None, typer.Option(help="[default: 50]")] = None,
    cameras: Annotated[
        str | None, typer.Option(help="colour or thermal. [default: grey images count as thermal]")
    ] = None,
    device: Device = None,
    precision: Annotated[str | None, typer.Option(help="auto, fp32, bf16 or fp16.")] = None,
    seed: int | None = None,
    name: Annotated[str | None, typer.Option(help="Shown in reports. [default: the folder's name]")] = None,
) -> None:
    """Train a detector on labelled sets, and write its bundle."""
    from harmonizer_training.datasets.layout import has_split
    from harmonizer_training.detector.outputs import work_folder
    from harmonizer_training.detector.settings import DetectorSettings
    from harmonizer_training.progress import shown
    from sweep_core.errors import InputError
    from sweep_core.inference.library import installed_folders

    if weight and len(weight) != len(sets):
        raise InputError(f"give --weight once for each of the {len(sets)} sets, or not at all")
    if from_scratch and (start or backbone):
        raise InputError("--from-scratch cannot go with --start-from or --backbone")
    released = None if start or backbone or from_scratch else f"yolov5{size or 'l'}"
    settings = settings_from(
        DetectorSettings,
        "train detector",
        sets=[
            {"path": path, "weight": share, "spectrum": cameras}
            for path, share in zip(sets, weight or [1] * len(sets), strict=True)
        ],
        start=start or released,
        backbone=backbone,
        size=size,
        freeze=freeze,
        steps=steps,
        minutes=minutes,
        batch=batch,
        learning_rate=learning_rate,
        start_share=start_share,
        mosaic_px=mosaic_px,
        person_px=person_px,
        snapshots=snapshots,
        checkpoint_steps=checkpoint_steps,
        device=device,
        precision=precision,
        seed=seed,
        name=name,
    )
    if released and released not in installed_folders():
        raise InputError(
            f"training starts from {released}, which is not installed: "
            f"run `skysweep model get {released}`, "
            "or give --start-from starter, --backbone or --from-scratch"
        )
    from harmonizer_training.detector.training import train_detector

    with shown("Training") as progress:
        bundle = train_detector(settings, out, progress)
    if bundle is None:
        return
    if validated := [path for path in sets if has_split(path, "val")]:
        _evaluate(
            work_folder(out) / "validation",
            model=str(out),
            sets=validated,
            test=False,
            thermal=cameras == "thermal",
        )
    else:
        typer.echo("No set has a val split, so the threshold is not tuned: see `train evaluate`.", err=True)
    typer.echo(f"{bundle.label} is in {bundle.folder}")


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="An installed model's name, or a bundle's folder.")],
    sets: Annotated[list[Path], typer.Argument(help=_SETS_HELP)],
    out: Annotated[Path, typer.Option(help="For the figures, plots and sheets.")],
    empty: Annotated[
        list[Path] | None, typer.Option(help="Photos that show nobody: a folder, a file or a quoted pattern.")
    ] = None,
    three_fold: Annotated[
        bool, typer.Option("--three-fold", help="Also choose among snapshots on each third of a test split.")
    ] = False,
    save: Annotated[bool, typer.Option(help="Write the threshold and the figures into the bundle.")] = True,
    min_score: Annotated[
        float | None, typer.Option(help="Boxes below this are ignored. [default: 0.01]")
    ] = None,
    false_alarms: Annotated[
        float | None,
        typer.Option(help="The most that the threshold allows on a megapixel of empty ground. [default: 5]"),
    ] = None,
    thermal: Annotated[
        bool, typer.Option("--thermal", help="The images are thermal, though their files do not say so.")
    ] = False,
    scale: Annotated[
        float | None, typer.Option(help="Enlarge the images by this. [default: as a scan would]")
    ] = None,
    backend: Annotated[str | None, typer.Option(help="As for scan.")] = None,
) -> None:
    """Choose a model's threshold on val splits, and measure it on test splits."""
    _evaluate(
        out,
        model=model,
        sets=sets,
        empty=empty,
        three_fold=three_fold,
        save=save,
        min_score=min_score,
        false_alarms=false_alarms,
        thermal=thermal,
        scale=scale,
        backend=backend,
    )


def _evaluate(out: Path, **given: Any) -> None:
    from harmonizer_training.evaluation.evaluate import evaluate
    from harmonizer_training.evaluation.settings import EvaluationSettings
    from harmonizer_training.progress import shown

    settings = settings_from(EvaluationSettings, "train evaluate", **given)
    with shown("Evaluating") as progress:
        report = evaluate(settings, out, progress)
    typer.echo(report.markdown())
    typer.echo(f"Figures, plots and sheets are in {out}", err=True)


@app.command()
def run(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a shipped recipe: small, starter or paper.")],
    out: Annotated[
        Path | None, typer.Option(help="Holds a folder for each stage. [default: runs/RECIPE]")
    ] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="NAME=PATH", help="Where one of its inputs is.")
    ] = None,
    plan: Annotated[
        bool, typer.Option("--plan", help="Only show the inputs, their licences, and the stages to run.")
    ] = False,
) -> None:
    """Run every stage of a recipe, skipping those already done."""
    from harmonizer_training.recipes.recipe import read_recipe
    from harmonizer_training.recipes.running import run_recipe, stages_to_run
    from sweep_core.errors import InputError

    paths = {name: path for name, _, path in (entry.partition("=") for entry in inputs or ())}
    if not all(paths.values()):
        raise InputError("give each --input as NAME=PATH")
    loaded = read_recipe(recipe, out or Path("runs") / Path(recipe).stem, paths)
    if plan:
        for name, entry in loaded.inputs.items():
            typer.echo(f"input {name}: {entry.path}\n  source:  {entry.source}\n  licence: {entry.licence}")
        pending = {stage.name for stage, _ in stages_to_run(loaded)}
        for stage in loaded.stages:
            typer.echo(f"stage {stage.name} ({stage.kind}): {'to run' if stage.name in pending else 'done'}")
        return
    from harmonizer_training.evaluation.evaluate import TABLE_FILE

    run_recipe(loaded)
    for stage in loaded.stages:
        if stage.kind == "evaluate":
            typer.echo((stage.folder / TABLE_FILE).read_text("utf-8"))
