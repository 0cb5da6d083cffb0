"""What a finished run leaves for `train adapt`: its model, cut-outs, harmonizer and sets."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from harmonizer_training.adaptation.settings import Materials
from harmonizer_training.composites.settings import ComposeSettings
from harmonizer_training.datasets.layout import has_split
from harmonizer_training.detector.settings import DetectorSettings
from harmonizer_training.evaluation.settings import EvaluationSettings
from harmonizer_training.recipes.recipe import Recipe
from harmonizer_training.settings import Settings
from sweep_core.errors import InputError

RECORD_FILE = "run.json"


class _Record(Settings):
    version: Literal[1] = 1
    materials: Materials


def write_record(recipe: Recipe) -> None:
    """The last stage of each kind counts. Paths inside the run are relative, so that it can be moved."""
    found: dict[str, object] = {}
    trained_on: list[Path] = []
    evaluated_on: list[Path] = []
    for stage in recipe.stages:
        match stage.settings:
            case ComposeSettings(people=people, class_map=class_map):
                found |= {"people": people, "class_map": class_map}
            case DetectorSettings(sets=sets):
                found |= {"model": str(stage.folder), "rehearsed": sets}
                trained_on = [entry.path for entry in sets]
            case EvaluationSettings(sets=paths):
                evaluated_on = paths
            case _ if stage.kind == "harmonizer":
                found["harmonizer"] = stage.folder
    chosen, others = (
        [path for path in some if has_split(path, "val")] for some in (evaluated_on, trained_on)
    )
    materials = Materials.model_validate(found | {"validation": chosen or others})

    folder = recipe.stages[0].folder.parent.resolve()

    def portable(path: Path) -> Path:
        return path.resolve().relative_to(folder) if path.resolve().is_relative_to(folder) else path.resolve()

    record = _Record(materials=_with_paths(materials, portable))
    (folder / RECORD_FILE).write_text(record.model_dump_json(indent=2) + "\n", "utf-8")


def read_record(folder: Path) -> Materials:
    path = folder / RECORD_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} is not the folder of a finished `skysweep train run`: it has no {RECORD_FILE}"
        )
    try:
        return _with_paths(_Record.model_validate_json(path.read_bytes()).materials, folder.joinpath)
    except ValidationError as error:
        raise InputError.invalid(path, error) from error


def _with_paths(materials: Materials, change: Callable[[Path], Path]) -> Materials:
    return Materials(
        model=materials.model and str(change(Path(materials.model))),
        people=list(map(change, materials.people)),
        class_map=materials.class_map and change(materials.class_map),
        harmonizer=materials.harmonizer and change(materials.harmonizer),
        rehearsed=[entry.model_copy(update={"path": change(entry.path)}) for entry in materials.rehearsed],
        validation=list(map(change, materials.validation)),
    )
