"""What a training run is told. Importable without torch."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from harmonizer_training.settings import Device, Frozen, Positive, Settings
from sweep_core.inference.bundle import ModelName
from sweep_core.records.base import Fraction
from sweep_core.records.camera import Spectrum

COMPOSITES_START_SHARE = 0.6


class TrainingSet(Settings):
    path: Path
    weight: Positive = 1.0
    """This set's part of the mix, relative to the others' and whatever its size."""
    spectrum: Spectrum | None = None
    """Left out, grey images count as thermal. Thermal ones in false colour are brought to white-hot."""
    person_px: tuple[Positive, Positive] | None = None
    background_share: Fraction | None = None
    """This and `person_px` replace the run's own, for this set."""
    credit: str = ""
    """Origin and licence, for the bundle's manifest."""


def thermal_paths(sets: Iterable[TrainingSet]) -> set[Path]:
    return {entry.path for entry in sets if entry.spectrum == "thermal"}


class DetectorSettings(Settings):
    sets: list[TrainingSet] = Field(min_length=1)
    start: str | None = None
    """A bundle's name or folder, or YOLOv5 weights as .safetensors."""
    backbone: str | None = None
    """Instead of `start`: a ResNet-18 classifier, as a Hugging Face name or a .safetensors file."""
    size: Literal["n", "s", "m", "l", "x"] | None = None
    """Of a new network or neck: l, or n over a ResNet-18. With `start` the weights decide."""
    freeze: Frozen | None = None
    """Left out: the backbone if it is pretrained, and otherwise nothing."""

    steps: int = Field(3000, ge=1)
    minutes: Positive | None = None
    """Replaces `steps`: the schedule follows the clock, and so is not repeatable."""
    batch: int = Field(8, ge=1, le=4096)
    """Mosaics in each step of each process."""
    learning_rate: Positive = 0.002
    backbone_rate_share: Fraction = 0.25
    """A pretrained backbone that is not frozen learns at this share of the rate."""
    final_rate_share: Fraction = 0.02
    start_share: Fraction | None = None
    """The result is averaged with the start's weights, at this share for those, and so forgets less.

    Left out, it is COMPOSITES_START_SHARE where every set is of composites, and otherwise 0.
    """
    seed: int = Field(0, ge=0)

    mosaic_px: int = Field(256, ge=64, le=2048, multiple_of=32)
    person_px: tuple[Positive, Positive] | None = None
    """Shows people evenly across this range of lengths. Left out, they keep about their own sizes."""
    background_share: Fraction = 0.35
    """Of the windows: those not aimed at a person. Most of them revisit false alarms."""
    survey_megapixels: float = Field(0, ge=0)
    """Search this much of the training images for false alarms first. It needs a trained start."""
    turn_share: Fraction = 0.15
    """Of the windows: those turned on their side or head."""

    device: Device = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    checkpoint_steps: int = Field(50, ge=1)
    snapshots: int = Field(0, ge=0, le=100)
    """Bundles kept from along the way, for `train evaluate --three-fold` to choose among."""

    name: ModelName | None = None
    licence: str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> "DetectorSettings":
        if self.start and self.backbone:
            raise ValueError("give either start or backbone, not both")
        if self.start_share and not self.start:
            raise ValueError("start_share needs a trained detector to start from")
        for span_px in (self.person_px, *(entry.person_px for entry in self.sets)):
            if span_px and not span_px[0] <= span_px[1] <= self.mosaic_px:
                raise ValueError("person_px must be [shortest, longest], and no longer than mosaic_px")
        return self
