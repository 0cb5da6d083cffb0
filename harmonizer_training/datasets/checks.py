"""Finds what would spoil a training run or its figures, before any time goes into it."""

import itertools
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

import numpy as np

from harmonizer_training.datasets.labelled import LabelledImage, inspect_split
from harmonizer_training.datasets.layout import SPLITS, has_split, split_folder
from harmonizer_training.faults import refuse

# In grey levels. A copy that was resized or saved again stays under this; frames of one flight do not.
_COPY_DIFFERENCE = 3
_BLANK_DEVIATION = 2


def checked_sets(
    roots: Sequence[Path], required: str | None = None, thermal: Container[Path] = ()
) -> list[dict[str, list[LabelledImage]]]:
    """The images of each set, by split. Every split is read, and one error names the faults of all.

    `thermal` holds those of the roots whose images are thermal, whatever the files say.
    """
    faults: list[str] = []
    sets: list[dict[str, list[LabelledImage]]] = []
    for root in roots:
        sets.append({})
        for split in SPLITS:
            if split == required or has_split(root, split):
                sets[-1][split], split_faults = inspect_split(root, split, root in thermal)
                faults += [*split_faults, *_missing_masks(root, split, sets[-1][split])]
    pooled: dict[str, list[LabelledImage]] = {
        split: [image for splits in sets for image in splits.get(split, ())] for split in SPLITS
    }
    for first, second in itertools.combinations(SPLITS, 2):
        faults += [
            f"{one.path} ({first}) and {other.path} ({second}) are the same image, shared between splits"
            for one, other in _copies(pooled[first], pooled[second])
        ]
    if required and not faults and not any(len(image.xyxy) for image in pooled[required]):
        faults.append(f"there is no person in any {required} split")
    refuse(faults)
    return sets


def _missing_masks(root: Path, split: str, images: Sequence[LabelledImage]) -> Iterator[str]:
    """A set of composites has a mask for each image; one that lacks some was cut short or tampered with."""
    folder, masks = (split_folder(root, kind, split) for kind in ("images", "masks"))
    if folder and masks:
        for image in images:
            mask = (masks / image.path.relative_to(folder)).with_suffix(".png")
            if not mask.is_file():
                yield f"the mask {mask} is missing"


def _copies(
    first: Sequence[LabelledImage], second: Sequence[LabelledImage]
) -> Iterator[tuple[LabelledImage, LabelledImage]]:
    if not first or not second:
        return
    thumbnails = np.array([image.thumbnail.ravel() for image in first], np.int16)
    # Comparing only with images of nearly the same brightness keeps this quick on large sets.
    order = np.argsort(thumbnails.mean(axis=1))
    brightness = thumbnails.mean(axis=1)[order]
    for image in second:
        thumbnail = image.thumbnail.ravel()
        if thumbnail.std() < _BLANK_DEVIATION:
            continue
        low, high = np.searchsorted(brightness, thumbnail.mean() + np.array([-1, 1]))
        near = order[low:high]
        for index in near[np.abs(thumbnails[near] - thumbnail).max(axis=1) <= _COPY_DIFFERENCE]:
            yield first[index], image
