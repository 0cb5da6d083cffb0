"""Photos of empty ground, and random views of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import cv2
import numpy as np

from harmonizer_training.pictures.files import Pixels, find_pictures, read_image, shrink_to
from sweep_core.errors import InputError

MIN_SIDE_PX = 64
MAX_SIDE_PX = 2048


@dataclass(frozen=True)
class Background:
    name: str
    path: Path

    def matches(self, pattern: str) -> bool:
        """By the file's name, or by the end of its path, as in `site_a/*`."""
        return fnmatch(self.path.name.lower(), pattern.lower()) or (
            "/" in pattern and fnmatch(f"/{self.name}".lower(), f"*/{pattern}".lower())
        )


def list_backgrounds(folders: Sequence[Path], exclude: Sequence[str] = ()) -> list[Background]:
    found = []
    for folder in folders:
        paths = find_pictures(folder)
        if not paths:
            raise InputError(f"{folder} holds no pictures")
        found += [Background(path.relative_to(folder.parent).as_posix(), path) for path in paths]
    check_patterns(found, exclude)
    return [one for one in found if not any(map(one.matches, exclude))]


def check_patterns(backgrounds: Sequence[Background], patterns: Sequence[str]) -> None:
    """A mistyped pattern would let test ground into training unnoticed."""
    for pattern in patterns:
        if not any(one.matches(pattern) for one in backgrounds):
            raise InputError(f"the pattern '{pattern}' matches no background")


def load_ground(background: Background) -> Pixels:
    """With the sky cut off."""
    photo = read_image(background.path)
    if min(photo.shape[:2]) < MIN_SIDE_PX:
        raise InputError(f"{background.path} is too small for a background: under {MIN_SIDE_PX} px")
    photo = shrink_to(photo, MAX_SIDE_PX / max(photo.shape))
    return photo[round(_sky_share(photo) * len(photo)) :]


def _sky_share(photo: Pixels) -> float:
    """The share of rows, from the top and at most half, in which a person could be pasted on the sky."""
    small = cv2.resize(photo, (64, 64), interpolation=cv2.INTER_AREA)
    blue, _, red = cv2.split(small.astype(np.int16))
    roughness = cv2.morphologyEx(small[..., 0], cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    sky = (roughness < 14) & (blue > 140) & (blue > red - 8)
    open_to_the_top = np.logical_and.accumulate(sky[1:32], axis=0)
    return float((open_to_the_top.mean(axis=1) > 0.1).sum() / 64)


class Ground:
    def __init__(self, background: Background, size_px: int) -> None:
        self.photo, self._size_px = load_ground(background), size_px
        # A small photo is mirrored at its edges rather than enlarged until it is mush. Mirroring it once is
        # much quicker than leaving that to each warp.
        self._margin_px = margin = min(*self.photo.shape[:2], size_px) // 2
        self._mirrored = cv2.copyMakeBorder(self.photo, margin, margin, margin, margin, cv2.BORDER_REFLECT)

    def random_view(self, aerial: bool, rng: np.random.Generator) -> tuple[Pixels, float]:
        """Flipped, turned, resized, cropped and changed in contrast; and how much it was enlarged."""
        side, extent = self._size_px, np.array(self.photo.shape[1::-1])
        zoom = max(side / extent.min() * (0.7 if aerial else 1.0), 0.6) * rng.uniform(1, 1.5)
        angle = rng.uniform(-math.pi, math.pi) if aerial else rng.uniform(-0.15, 0.15)
        cos, sin = math.cos(angle) / zoom, math.sin(angle) / zoom
        turn = np.array([[cos, -sin], [sin, cos]]) * [rng.choice([-1, 1]), 1]
        slack = np.maximum(extent - side / zoom, 0) / 2
        centre = self._margin_px + extent / 2 + rng.uniform(-slack, slack)
        to_photo = np.column_stack([turn, centre - turn @ [side / 2, side / 2]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        view = cv2.warpAffine(
            self._mirrored, to_photo, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT
        )
        contrast, gain = rng.uniform(0.8, 1.2), rng.uniform(0.8, 1.35)
        return cv2.addWeighted(view, contrast * gain, view, 0, 100 * (1 - contrast) * gain, view), zoom
