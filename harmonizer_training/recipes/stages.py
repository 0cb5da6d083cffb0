"""The kinds of stage that a recipe can hold: what each is told, and how it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from harmonizer_training.composites.compose import compose
from harmonizer_training.composites.drawn import draw_inputs
from harmonizer_training.composites.settings import ComposeSettings
from harmonizer_training.detector.settings import DetectorSettings
from harmonizer_training.evaluation.settings import EvaluationSettings
from harmonizer_training.harmonizer.harmonize import harmonize
from harmonizer_training.harmonizer.settings import HarmonizerSettings, HarmonizeSettings
from harmonizer_training.progress import Progress
from harmonizer_training.settings import Settings


class _Draw(Settings):
    people: int = Field(24, ge=1, le=10_000)
    backgrounds: int = Field(8, ge=1, le=10_000)
    seed: int = Field(0, ge=0)


class _Harmonizer(HarmonizerSettings):
    composites: Path


class _Harmonize(HarmonizeSettings):
    composites: Path
    harmonizer: Path | None = None


@dataclass(frozen=True)
class Kind:
    settings: type[BaseModel]
    run: Callable[[Any, Path, Progress], object]


def _draw(stage: _Draw, out: Path, progress: Progress) -> None:
    draw_inputs(out, stage.people, stage.backgrounds, stage.seed)


def _harmonize(stage: _Harmonize, out: Path, progress: Progress) -> None:
    harmonize(stage, stage.composites, out, stage.harmonizer, progress)


# These three import torch or matplotlib only when they run, so that a recipe is checked in a moment.
def _train_harmonizer(stage: _Harmonizer, out: Path, progress: Progress) -> None:
    from harmonizer_training.harmonizer.training import train_harmonizer

    settings = HarmonizerSettings(**stage.model_dump(exclude={"composites"}))
    train_harmonizer(settings, stage.composites, out, progress)


def _train_detector(stage: DetectorSettings, out: Path, progress: Progress) -> None:
    from harmonizer_training.detector.training import train_detector

    train_detector(stage, out, progress)


def _evaluate(stage: EvaluationSettings, out: Path, progress: Progress) -> None:
    from harmonizer_training.evaluation.evaluate import evaluate

    evaluate(stage, out, progress)


KINDS = {
    "draw": Kind(_Draw, _draw),
    "compose": Kind(ComposeSettings, compose),
    "harmonizer": Kind(_Harmonizer, _train_harmonizer),
    "harmonize": Kind(_Harmonize, _harmonize),
    "detector": Kind(DetectorSettings, _train_detector),
    "evaluate": Kind(EvaluationSettings, _evaluate),
}
