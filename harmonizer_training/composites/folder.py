"""A set of composites on disk."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, ValidationError

from harmonizer_training.composites.settings import ComposeSettings
from harmonizer_training.datasets.layout import SPLITS, Split
from harmonizer_training.faults import refuse
from harmonizer_training.output_folders import claim_folder
from harmonizer_training.pictures.files import Pixels, find_pictures, read_image, read_mask
from sweep_core.errors import InputError

MANIFEST = "composites.json"
SHEET = "sheet.png"
_CONTENTS = ("images", "labels", "masks", "plates", SHEET, *(f"{split}.json" for split in SPLITS))


class Sources(BaseModel):
    people: list[str]
    backgrounds: list[str]


class Manifest(BaseModel):
    version: Literal[1] = 1
    settings: ComposeSettings
    cutouts: int
    dropped: dict[str, int]
    """People left out, by reason."""
    sources: dict[Split, Sources]
    harmonized: str | None = None


def start_set(out: Path, inputs: Iterable[Path]) -> None:
    claim_folder(out, MANIFEST, _CONTENTS, inputs)


def finish_set(out: Path, manifest: Manifest) -> None:
    (out / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")


def is_composites(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file() or not path.stat().st_size:
        raise InputError(
            f"{folder} is not a finished set of composites: make one with `skysweep train compose`"
        )
    try:
        return Manifest.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError.invalid(path, error) from error


@dataclass(frozen=True)
class Composite:
    image: Path
    mask: Path
    plate: Path

    @classmethod
    def at(cls, folder: Path, split: str, file_name: str) -> "Composite":
        stem = Path(file_name).stem
        return cls(
            folder / "images" / split / file_name,
            folder / "masks" / split / f"{stem}.png",
            folder / "plates" / split / f"{stem}.jpg",
        )

    def read(self, with_plate: bool) -> tuple[Pixels, Pixels, Pixels]:
        """Image, mask and plate. Where the plate is not needed, the image stands in for it."""
        image, mask = read_image(self.image), read_mask(self.mask)
        plate = read_image(self.plate) if with_plate and mask.any() else image
        for path, picture in ((self.mask, mask), (self.plate, plate)):
            if picture.shape[:2] != image.shape[:2]:
                raise InputError(f"{path} is not the same size as {self.image}")
        return image, mask, plate


def list_composites(folder: Path, split: Split, with_plates: bool) -> list[Composite]:
    """Checks first that nothing is missing."""
    settings = read_manifest(folder).settings
    if with_plates and not settings.plates:
        raise InputError(
            f"{folder} was composed without plates, which this needs: compose it again with them"
        )
    images = find_pictures(folder / "images" / split) if (folder / "images" / split).is_dir() else []
    if not images:
        raise InputError(f"the {split} split of {folder} is empty")
    composites = [Composite.at(folder, split, image.name) for image in images]
    faults = []
    for one in composites:
        if not one.mask.is_file():
            faults.append(f"{one.image} has no mask")
        elif with_plates and not one.plate.is_file() and read_mask(one.mask).any():
            faults.append(f"{one.image} has no plate")
    refuse(faults)
    return composites


def person_boxes(mask: Pixels) -> dict[int, Sequence[int]]:
    """x, y, width and height of what shows of each person, by number."""
    boxes = {
        number: cv2.boundingRect((mask == number).view(np.uint8)) for number in range(1, int(mask.max()) + 1)
    }
    return {number: box for number, box in boxes.items() if box[2]}
