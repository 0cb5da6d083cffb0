"""Runs a recipe's stages in order, skipping those whose settings and inputs are as they were."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from harmonizer_training.datasets.checks import checked_sets
from harmonizer_training.detector.settings import DetectorSettings
from harmonizer_training.evaluation.settings import EvaluationSettings
from harmonizer_training.faults import refuse
from harmonizer_training.progress import shown
from harmonizer_training.recipes.recipe import Input, Recipe, Stage
from harmonizer_training.recipes.record import write_record
from harmonizer_training.recipes.stages import KINDS
from sweep_core.errors import InputError
from sweep_core.inference.library import choose_bundle
from sweep_core.records.base import derived_id


def stages_to_run(recipe: Recipe) -> list[tuple[Stage, str]]:
    """Each with the digest that marks it as done. Inputs that are missing or faulty are refused first."""
    refuse([fault for name, entry in recipe.inputs.items() for fault in _missing(name, entry)])
    digests = {name: _content_digest(_location(entry)) for name, entry in recipe.inputs.items()}
    pending: list[tuple[Stage, str]] = []
    for stage in recipe.stages:
        # A recipe may also name its data in place, without declaring it as an input.
        named = map(_content_digest, _not_made_by(recipe, _paths_in(stage.settings.model_dump())))
        digest = derived_id(
            stage.settings.model_dump_json(), *named, *(digests[use] for use in sorted(stage.uses))
        )
        digests[stage.name] = digest
        done = stage.folder.is_dir() and _stamp(stage).is_file() and _stamp(stage).read_text() == digest
        if not done or any(earlier.name in stage.uses for earlier, _ in pending):
            pending.append((stage, digest))
    sets = {path for stage, _ in pending for path in _labelled_sets(stage)}
    checked_sets(_not_made_by(recipe, sorted(sets)))
    return pending


def run_recipe(recipe: Recipe) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("a recipe runs in one process: use torchrun with `skysweep train detector`")
    pending = stages_to_run(recipe)
    # Withdrawn all at once, so that a kill between two stages cannot leave a stale one looking done.
    for stage, _ in pending:
        _stamp(stage).unlink(missing_ok=True)
    digests = {stage.name: digest for stage, digest in pending}
    later_s = sum(60 * stage.expected_minutes for stage, _ in pending)
    for number, stage in enumerate(recipe.stages, 1):
        label = f"[{number}/{len(recipe.stages)}] {stage.name}"
        if stage.name not in digests:
            print(f"{label}: already done", file=sys.stderr)
            continue
        later_s -= 60 * stage.expected_minutes
        began_s = time.monotonic()
        with shown(label, later_s) as progress:
            KINDS[stage.kind].run(stage.settings, stage.folder, progress)
        _stamp(stage).write_text(digests[stage.name])
        print(f"{label}: done in {time.monotonic() - began_s:.0f} s, in {stage.folder}", file=sys.stderr)
    write_record(recipe)


def _stamp(stage: Stage) -> Path:
    return stage.folder.with_name(f".{stage.name}.done")


def _location(entry: Input) -> Path:
    return (
        choose_bundle(entry.path).folder
        if entry.is_model and not Path(entry.path).exists()
        else Path(entry.path)
    )


def _missing(name: str, entry: Input) -> Iterator[str]:
    try:
        present = _location(entry).exists()
    except InputError:
        present = False
    if not present:
        yield f"input {name} is not at {entry.path}: get it ({entry.source}) or give --input {name}=PATH"


def _labelled_sets(stage: Stage) -> list[Path]:
    if isinstance(stage.settings, DetectorSettings):
        return [entry.path for entry in stage.settings.sets]
    return stage.settings.sets if isinstance(stage.settings, EvaluationSettings) else []


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(item)


def _not_made_by(recipe: Recipe, paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if not any(path.is_relative_to(stage.folder) for stage in recipe.stages)]


def _content_digest(path: Path) -> str:
    files = sorted(file for file in [path, *path.rglob("*")] if file.is_file())
    return derived_id(
        *((file.relative_to(path), file.stat().st_size, file.stat().st_mtime_ns) for file in files)
    )
