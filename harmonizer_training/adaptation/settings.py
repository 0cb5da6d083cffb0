"""What an adaptation is told. Importable without torch."""

from pathlib import Path

from pydantic import Field

from harmonizer_training.detector.settings import TrainingSet
from harmonizer_training.settings import Device, Frozen, Positive, Settings
from sweep_core.inference.bundle import ModelName
from sweep_core.records.camera import Spectrum


class Materials(Settings):
    """What earlier training can lend."""

    model: str | None = None
    """A bundle's name or folder. Left out, the default for the site's kind of camera."""
    people: list[Path] = Field(default_factory=list)
    """Human parsing sets, for composites on the site's ground."""
    class_map: Path | None = None
    harmonizer: Path | None = None
    rehearsed: list[TrainingSet] = Field(default_factory=list)
    """Their train splits are mixed in, so that the model does not forget them."""
    validation: list[Path] = Field(default_factory=list)
    """The new model must hold its own on their val splits."""


class AdaptSettings(Materials):
    archive: Path
    spectrum: Spectrum | None = None
    """Left out, a site whose pictures are mostly grey counts as thermal."""
    steps: int = Field(100, ge=1)
    batch: int = Field(8, ge=1, le=4096)
    learning_rate: Positive = 0.0015
    freeze: Frozen = "early"
    device: Device = "auto"
    seed: int = Field(0, ge=0)
    name: ModelName | None = None
