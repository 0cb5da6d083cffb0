"""Deals source photos out to the splits, so that no person or place is in two of them."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import cv2
import numpy as np

from harmonizer_training.datasets.layout import Split
from harmonizer_training.pictures.files import Pixels
from sweep_core.errors import InputError

Source = TypeVar("Source")
SAME_PICTURE_BITS = 6


def fingerprint(picture: Pixels) -> int:
    """A 64-bit perceptual hash, which survives resizing and recompression."""
    grey = cv2.resize(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), (32, 32), interpolation=cv2.INTER_AREA)
    coarse = cv2.dct(grey.astype(np.float32))[:8, :8]
    return int.from_bytes(np.packbits(coarse > np.median(coarse)).tobytes(), "big")


def kinship(fingerprints: Sequence[int], sites: Sequence[Sequence[int]] = ()) -> Pixels:
    """A label per picture, shared by copies of one picture and by the members of a site."""
    bits = np.unpackbits(np.array(fingerprints, np.uint64).view(np.uint8)).reshape(-1, 64)
    signs = bits.astype(np.float32) * 2 - 1
    labels = np.arange(len(signs))
    copies = (np.flatnonzero(signs @ one >= 64 - 2 * SAME_PICTURE_BITS).tolist() for one in signs)
    for together in (*copies, *sites):
        if len(together) > 1:
            labels[np.isin(labels, labels[together])] = labels[together[0]]
    return labels


def deal(
    what: str, sources: Sequence[Source], labels: Pixels, images: Mapping[Split, int], seed: int
) -> dict[Split, list[Source]]:
    """Shares the sources out in proportion to each split's images, keeping those with one label together."""
    families = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
    if len(families) < len(images):
        raise InputError(
            f"{len(images)} splits need {len(images)} different {what}, but there are {len(families)}"
        )
    np.random.default_rng(seed).shuffle(families)
    dealt: dict[Split, list[Source]] = {split: [] for split in sorted(images, key=lambda s: (-images[s], s))}
    # Largest first, so that a big site goes to the split with the most room.
    for family in sorted(families, key=len, reverse=True):
        neediest = min(dealt, key=lambda split: len(dealt[split]) / images[split])
        dealt[neediest] += [sources[index] for index in family]
    return dealt
