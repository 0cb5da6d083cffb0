"""Pairs a human parsing set's photos with their masks, in the folders that LIP, CIHP and others use."""

from dataclasses import dataclass
from pathlib import Path

from harmonizer_training.composites.classes import part_table
from harmonizer_training.faults import refuse
from harmonizer_training.pictures.files import Pixels, find_pictures
from sweep_core.errors import InputError

_LIP_MASK_FOLDERS = {"train_segmentations", "val_segmentations", "category_ids"}
_MASK_FOLDERS = {
    "masks",
    "labels",
    "annotations",
    "segmentations",
    "segmentationclassaug",
} | _LIP_MASK_FOLDERS
_PHOTO_FOLDERS = {"images", "jpegimages", "photos", "train_images", "val_images"}
_INSTANCE_FOLDERS = {"human_ids"}
_UNLABELLED_FOLDER = "testing"  # CIHP's test photos come without masks


@dataclass(frozen=True)
class ParsedPhoto:
    name: str
    photo: Path
    mask: Path
    instances: Path | None
    parts: Pixels
    """Body part by class number."""


def list_parsing_set(folder: Path, class_map: Path | None) -> list[ParsedPhoto]:
    pictures = find_pictures(folder)
    photos = _by_stem(folder, pictures, _PHOTO_FOLDERS)
    masks = _by_stem(folder, pictures, _MASK_FOLDERS)
    instances = _by_stem(folder, pictures, _INSTANCE_FOLDERS)
    if not photos:
        raise InputError(f"{folder} is not a parsing set: it needs photos in images/ and masks in masks/")
    refuse([f"{photo} has no mask" for stem, photo in photos.items() if stem not in masks])
    lip_layout = any(mask.parent.name.lower() in _LIP_MASK_FOLDERS for mask in masks.values())
    parts = part_table(folder, class_map, lip_layout)
    return [
        ParsedPhoto(
            photo.relative_to(folder.parent).as_posix(), photo, masks[stem], instances.get(stem), parts
        )
        for stem, photo in photos.items()
    ]


def _by_stem(folder: Path, pictures: list[Path], folder_names: set[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in pictures:
        parents = {part.lower() for part in path.parts[len(folder.parts) : -1]}
        if parents & folder_names and _UNLABELLED_FOLDER not in parents:
            first = found.setdefault(path.stem.lower(), path)
            if first != path:
                raise InputError(f"{first} and {path} share a name, so photos and masks cannot be paired")
    return found
