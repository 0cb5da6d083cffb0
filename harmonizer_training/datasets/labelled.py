"""Reads the images of a set with their YOLO labels, class 0 being a person."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from harmonizer_training.datasets.layout import split_folder
from harmonizer_training.faults import refuse
from harmonizer_training.pictures.files import Pixels, find_files, find_pictures, read_as_scanned
from harmonizer_training.workers import attempt_all
from sweep_core.errors import InputError
from sweep_core.records.camera import Spectrum

THUMBNAIL_PX = 32
# Labelling tools let a box overhang the image by a pixel or so.
_OVERHANG = 0.02
# They also leave their lists of classes among the labels.
_CLASS_LISTS = {"classes", "labels"}


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    width: int
    height: int
    xyxy: NDArray[np.float32]
    thumbnail: NDArray[np.uint8]
    """Grey and square, to recognise a copy."""
    monochrome: bool
    spectrum: Spectrum = "colour"
    """What a scan would take it for. A crop of a thermal frame is only `monochrome`."""

    @property
    def megapixels(self) -> float:
        return self.width * self.height / 1e6

    def read(self) -> Pixels:
        return read_as_scanned(self.path, self.spectrum == "thermal")[0]


def read_split(root: Path, split: str) -> list[LabelledImage]:
    images, faults = inspect_split(root, split)
    refuse(faults)
    return images


def inspect_split(root: Path, split: str, thermal: bool = False) -> tuple[list[LabelledImage], list[str]]:
    """The sound images of a split, and what is wrong with the rest."""
    folder, labels = (split_folder(root, kind, split) for kind in ("images", "labels"))
    if folder is None:
        return [], [f"{root}: there is no {split} split (expected images/{split} and labels/{split})"]
    if not (paths := find_pictures(folder)):
        return [], [f"{folder}: the {split} split is empty"]
    if labels is None:
        return [], [f"{folder} has no YOLO labels (expected labels/{split}, with a .txt for each image)"]
    label_paths = {_key(path, labels): path for path in find_files(labels, [".txt"])}

    def labelled(path: Path) -> LabelledImage:
        # Taking a missing file to mean "nobody" would teach the detector to overlook whoever is there.
        if (label_path := label_paths.get(_key(path, folder))) is None:
            missing = labels / path.relative_to(folder).with_suffix(".txt")
            raise InputError(f"{missing} is missing (an image with nobody needs an empty label file)")
        return _described(path, _read_boxes(label_path), thermal)

    images, faults = attempt_all(labelled, paths)
    orphans = label_paths.keys() - {_key(path, folder) for path in paths} - _CLASS_LISTS
    return images, faults + [
        f"{label_paths[key]}: there is no image for these labels" for key in sorted(orphans)
    ]


def _key(path: Path, folder: Path) -> str:
    """What an image and its labels have in common."""
    return "/".join([*path.parts[len(folder.parts) : -1], path.stem])


def without_people(path: Path, thermal: bool = False) -> LabelledImage:
    return _described(path, np.empty((0, 4), np.float32), thermal)


def _described(path: Path, shares: NDArray[np.float32], thermal: bool) -> LabelledImage:
    image, spectrum = read_as_scanned(path, thermal)
    height, width = image.shape[:2]
    small = cv2.resize(image, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    return LabelledImage(
        path,
        width,
        height,
        shares * np.array([width, height, width, height], np.float32),
        np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8),
        is_monochrome(small),
        spectrum,
    )


def is_monochrome(image: Pixels) -> bool:
    return bool(np.ptp(image, axis=2).max() <= 3)


def _read_boxes(path: Path) -> NDArray[np.float32]:
    """Corners, as shares of the image's sides."""
    boxes = []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            kind, x, y, width, height = map(float, line.split())
        except ValueError:
            raise InputError(f"{where}: expected five numbers: class, x, y, width, height") from None
        if kind != 0:
            raise InputError(f"{where}: class {kind:g} is out of range: the only class is 0, person")
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        inside = all(-_OVERHANG <= side <= 1 + _OVERHANG for side in corners) and 0 <= x <= 1 and 0 <= y <= 1
        if not (inside and width > 0 and height > 0):
            raise InputError(f"{where}: the box is out of range: it needs a size and must lie within 0 to 1")
        boxes.append(corners)
    return np.array(list(dict.fromkeys(boxes)), np.float32).reshape(-1, 4).clip(0, 1)
