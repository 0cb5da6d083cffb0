"""`skysweep fog`."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal

import typer

from fog_pipeline.settings import PRESETS, MotionSettings
from sweep_core.errors import EXIT_SOME_INPUT_SKIPPED, InputError

app = typer.Typer()

Preset = Annotated[Literal["default", "paper"], typer.Option(help="The tuned method, or the paper's own.")]
DepthWeight = Annotated[
    float | None,
    typer.Option(min=0, max=1, metavar="W", help="The depth model's share, as from --fit-weights."),
]
CameraMovement = Annotated[
    Literal["auto", "still", "moving"],
    typer.Option(help="Say still for a fixed camera over water or leaves."),
]


class _Skips:
    def __init__(self) -> None:
        self.count = 0

    def __call__(self, reason: str) -> None:
        self.count += 1
        typer.echo(f"skipped {reason}", err=True)


@app.command()
def haze(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Photos, videos or folders of them.")
    ],
    every_frame: Annotated[
        bool, typer.Option("--every-frame", help="A row for each frame of a video.")
    ] = False,
    contrast: Annotated[
        bool, typer.Option("--contrast", help="Add the share of contrast that is left.")
    ] = False,
) -> None:
    """Print as CSV which files show fog or smoke."""
    from fog_pipeline.haze_survey import judge_files
    from sweep_core.formats.printed_table import as_text, stdout_table

    skip, table = _Skips(), None
    for name, judged in judge_files(paths, every_frame, skip):
        if table is None:
            table = stdout_table(["file", "hazy", "score", *["contrast_left"] * contrast])
        table(
            [as_text(name), int(judged.hazy), f"{judged.score:.3f}", *[f"{1 - judged.lost:.2f}"] * contrast]
        )
    if table is None:
        raise InputError("no file could be read")
    if skip.count:
        raise typer.Exit(EXIT_SOME_INPUT_SKIPPED)


@app.command()
def motion(
    source: Annotated[
        Path, typer.Argument(metavar="FRAMES_OR_VIDEO", help="A folder of frames, or a video.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the masks go.")],
    preset: Preset = "default",
    depth_weight: DepthWeight = None,
    camera: CameraMovement = "auto",
    video: Annotated[bool, typer.Option(help="Also write frame, depth and mask side by side.")] = True,
) -> None:
    """Write a mask of what moves in each frame."""
    from fog_pipeline.mask_files import write_masks
    from fog_pipeline.motion import MotionDetector

    skip = _Skips()
    counts = write_masks(source, out, MotionDetector(_settings(preset, depth_weight), camera), video, skip)
    for problem, frames in counts.problems.items():
        typer.echo(f"nothing proposed in {frames} of {counts.frames} frames: {problem}", err=True)
    typer.echo(f"{counts.frames} masks in {out}, {counts.with_movement} with movement", err=True)
    if skip.count:
        raise typer.Exit(EXIT_SOME_INPUT_SKIPPED)


@app.command()
def evaluate(
    path: Annotated[
        Path, typer.Argument(metavar="DIR", help="Holds frames/ and truth/, or folders that do.")
    ],
    preset: Preset = "default",
    depth_weight: DepthWeight = None,
    camera: CameraMovement = "auto",
    skip: Annotated[int, typer.Option(min=0, metavar="N", help="First frames that are not scored.")] = 10,
    fit_weights: Annotated[
        bool, typer.Option("--fit-weights", help="Search for the depth weight first.")
    ] = False,
) -> None:
    """Print as CSV the paper's seven measures on labelled sequences."""
    from fog_pipeline import evaluation
    from fog_pipeline.measures import MEASURES
    from sweep_core.formats.printed_table import as_text, stdout_table

    sequences, settings = evaluation.find_sequences(path), _settings(preset, depth_weight)
    if fit_weights:
        search = evaluation.search(evaluation.depth_weight_grid(settings), sequences, camera, skip)
        settings = search.best
        typer.echo(f"best on these sequences: --depth-weight {settings.depth_weight}", err=True)
        if len(sequences) > 1:
            held_out = fmean(f_score for _, f_score in search.held_out())
            typer.echo(f"mean F-score, each sequence left out of its own choice: {held_out:.4f}", err=True)
    rows = []
    for sequence in sequences:
        tally = evaluation.score(settings, sequence, camera, skip)
        if not tally.pixels:
            raise InputError(f"{sequence.path}: no frame after the first {skip} has a truth of the same name")
        rows.append((sequence.path.resolve().name, [getattr(tally, measure) for measure in MEASURES]))
    rows.append(("mean", [fmean(column) for column in zip(*(values for _, values in rows), strict=True)]))
    table = stdout_table(["sequence", *MEASURES])
    for name, values in rows:
        table([as_text(name), *(f"{value:.4f}" for value in values)])


def _settings(preset: str, depth_weight: float | None) -> MotionSettings:
    return PRESETS[preset] if depth_weight is None else replace(PRESETS[preset], depth_weight=depth_weight)
