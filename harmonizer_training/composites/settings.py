"""What `train compose` can be told."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from harmonizer_training.datasets.layout import Split
from harmonizer_training.settings import Positive, Settings
from sweep_core.records.base import Fraction

Group = Literal["upper_limbs", "upper_limbs_torso", "lower_limbs", "lower_limbs_torso", "full_body"]
MAX_IMAGES = 1_000_000


class ComposeSettings(Settings):
    people: list[Path] = Field(min_length=1, description="Human parsing sets.")
    backgrounds: list[Path] = Field(min_length=1, description="Folders of photos that show nobody.")
    class_map: Path | None = Field(None, description="TOML that gives each class its body part.")
    exclude: list[str] = Field([], description="Patterns of background file names to leave out.")
    sites: list[str] = Field([], description="Backgrounds that match one pattern stay in one split.")
    images: dict[Split, Annotated[int, Field(ge=1, le=MAX_IMAGES)]] = Field(
        {"train": 3000, "val": 300}, min_length=1
    )
    size_px: int = Field(512, ge=64, le=4096)
    seed: int = Field(0, ge=0)
    max_photos: int = Field(3000, ge=1, description="Photos drawn from the parsing sets; bounds memory.")
    plates: bool = Field(True, description="Also write each frame without its people, for the harmonizer.")

    aerial_share: Fraction = Field(0.7, description="Frames seen from a drone; the rest are close-ups.")
    empty_share: Fraction = 0.15
    max_people: int = Field(6, ge=1, le=255, description="In an aerial frame. A close-up has one.")
    person_px: tuple[float, float] = Field((10, 100), description="Range of lengths in aerial frames.")
    upright_share: Fraction = Field(0.2, description="Aerial people who stand; the rest lie at any angle.")
    groups: dict[Group, Positive] = Field(
        {"upper_limbs": 1, "upper_limbs_torso": 3, "lower_limbs": 3, "lower_limbs_torso": 3, "full_body": 10},
        min_length=1,
        description="How often each body-part group is pasted.",
    )
    head_share: Fraction = Field(0, description="Whole aerial people given a faceless blur for a head.")
    match_light: Fraction = Field(0.6, description="How far a person takes on the scene's exposure.")
    debris_share: Fraction = Field(0.6, description="Lying people with debris laid over them.")
    max_decoys: int = Field(8, ge=0, le=255, description="Things pasted in a frame that are nobody.")
    dust_share: Fraction = 0.4
    low_light_share: Fraction = 0.12
    motion_blur_share: Fraction = 0.12
    fog_share: Fraction = 0.12

    @field_validator("person_px")
    @classmethod
    def _is_a_range(cls, lengths: tuple[float, float]) -> tuple[float, float]:
        if not 4 <= lengths[0] <= lengths[1]:
            raise ValueError("give the shortest length, at least 4, and then the longest")
        return lengths
