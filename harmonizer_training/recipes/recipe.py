"""Reads and validates a recipe. `{name}` in its text stands for an input, or an earlier stage's folder."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from harmonizer_training.recipes.stages import KINDS
from harmonizer_training.settings import Settings
from sweep_core.errors import InputError
from sweep_core.inference.library import SHIPPED_FOLDER, STARTER

SHIPPED = {
    "small": Path(__file__).with_name("small.toml"),
    "paper": Path(__file__).with_name("paper.toml"),
    STARTER: SHIPPED_FOLDER / STARTER / "recipe.toml",
}
_NAME = r"[a-z][a-z0-9_-]*"
Name = Annotated[str, Field(pattern=f"^{_NAME}$")]


class Input(Settings):
    path: str
    """Relative to where the command is run. For a model, its installed name will do."""
    is_model: bool = False
    source: str
    licence: str


class _StageEntry(BaseModel):
    model_config = ConfigDict(extra="allow")

    kind: str
    expected_minutes: float = Field(0, ge=0, le=1e6)


class _RecipeFile(Settings):
    version: Literal[1] = 1
    inputs: dict[Name, Input] = Field(default_factory=dict)
    stages: dict[Name, _StageEntry] = Field(min_length=1)


@dataclass(frozen=True)
class Stage:
    name: str
    kind: str
    settings: BaseModel
    folder: Path
    uses: frozenset[str]
    """The inputs and stages that it names."""
    expected_minutes: float


@dataclass(frozen=True)
class Recipe:
    inputs: Mapping[str, Input]
    stages: list[Stage]


def read_recipe(name_or_path: str, out: Path, input_paths: Mapping[str, str]) -> Recipe:
    path = Path(name_or_path) if Path(name_or_path).is_file() else SHIPPED.get(name_or_path)
    if path is None:
        raise InputError(f"{name_or_path} is neither a file nor a shipped recipe ({', '.join(SHIPPED)})")
    try:
        file = _RecipeFile.model_validate(tomli.loads(path.read_text("utf-8-sig")))
    except (tomli.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not TOML: {error}") from error
    except ValidationError as error:
        raise InputError.invalid(path, error) from error
    if unknown := input_paths.keys() - file.inputs.keys():
        raise InputError(f"{path} has no input {min(unknown)} (it has {', '.join(file.inputs) or 'none'})")
    inputs = {
        name: entry.model_copy(update={"path": input_paths.get(name, entry.path)})
        for name, entry in file.inputs.items()
    }
    places = {name: entry.path for name, entry in inputs.items()}
    stages = []
    for name, entry in file.stages.items():
        stages.append(_stage(name, entry, out / name, places, f"{path}, stage {name}"))
        places[name] = str(out / name)
    return Recipe(inputs, stages)


def _stage(name: str, entry: _StageEntry, folder: Path, places: Mapping[str, str], where: str) -> Stage:
    if name in places:
        raise InputError(f"{where}: an input has the same name")
    if entry.kind not in KINDS:
        raise InputError(f"{where}: kind must be one of {', '.join(KINDS)}, not {entry.kind}")
    uses: set[str] = set()

    def place(reference: re.Match[str]) -> str:
        if reference[1] not in places:
            raise InputError(f"{where}: {reference[0]} is neither an input nor an earlier stage")
        uses.add(reference[1])
        return places[reference[1]]

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item) for item in value]
        return re.sub(rf"\{{({_NAME})\}}", place, value) if isinstance(value, str) else value

    try:
        settings = KINDS[entry.kind].settings.model_validate(filled(entry.model_extra))
    except ValidationError as error:
        raise InputError.invalid(where, error) from error
    return Stage(name, entry.kind, settings, folder, frozenset(uses), entry.expected_minutes)
