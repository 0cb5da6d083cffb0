"""What `train harmonizer` and `train harmonize` can be told. Importable without torch."""

from typing import Literal, get_args

from pydantic import Field, model_validator

from harmonizer_training.settings import Device, Positive, Settings

Term = Literal["background", "content", "style", "global", "local", "smoothness"]
Attention = Literal["pixel_attention", "channel_attention"]

TERM_WEIGHTS: dict[Term, float] = {
    "background": 100,
    "content": 2,
    "style": 0.2,
    "global": 1,
    "local": 1,
    "smoothness": 1,
}
STRIDE_PX = 16
"""The generator's input is a multiple of this."""


class HarmonizerSettings(Settings):
    epochs: int = Field(10, ge=1)
    frames_per_epoch: int | None = Field(None, ge=1, description="Left out: every frame with a person.")
    batch: int = Field(1, ge=1, le=1024)
    learning_rate: Positive = 0.002
    base_channels: int = Field(64, ge=4, le=256)
    window_px: int = Field(
        512, ge=32, le=2048, multiple_of=STRIDE_PX, description="How much of the frame the generator sees."
    )
    patch_px: int = Field(128, ge=32, le=512, description="The size at which the local losses see a person.")
    features: str = Field(
        "timm/vgg16.tv_in1k", description='Hugging Face name, .safetensors file or "random".'
    )
    without: list[Term | Attention] = Field([], description="Parts to switch off.")
    weights: dict[Term, Positive] = Field({}, description="Changes to TERM_WEIGHTS.")
    seed: int = Field(0, ge=0)
    device: Device = "auto"

    @property
    def term_weights(self) -> dict[Term, float]:
        """Of the terms in use."""
        return {
            term: weight for term, weight in (TERM_WEIGHTS | self.weights).items() if term not in self.without
        }

    @model_validator(mode="after")
    def _has_a_loss(self) -> "HarmonizerSettings":
        if not self.term_weights:
            raise ValueError(f"keep at least one of {', '.join(get_args(Term))}")
        return self


class HarmonizeSettings(Settings):
    method: Literal["network", "blend"] = "network"
    blend_sigma_px: float = Field(1.5, gt=0, le=50)
    device: Device = "auto"
