"""Depth from the dark channel: skylight, ambient light, transmission, and cleaning of bad maps.

Equation numbers are those of "Domain Adaptation and Adaptive Information Fusion for Object Detection on
Foggy Days".
"""

from functools import reduce

import cv2
import numpy as np
from numpy.typing import NDArray

from sweep_core.records.frame import Image

Plane = NDArray[np.float32]
Mask = NDArray[np.bool_]

_SKY_SIDE_PX = 80
_SKY_WINDOW_PX = 15


def dark_channel(image: Image, window_px: int = 3) -> Image:
    """The least value of any channel in each pixel's window (equation 6)."""
    least = reduce(cv2.min, cv2.split(image))
    return np.asarray(cv2.erode(least, np.ones((window_px, window_px), np.uint8)), np.uint8)


def channel_variation(image: Image) -> Plane:
    """How far each pixel is from grey (equation 2)."""
    channels = [channel.astype(np.float32) for channel in cv2.split(image)]
    grey = np.mean(channels, axis=0)
    return np.asarray(np.sqrt(sum((channel - grey) ** 2 for channel in channels)), np.float32)


def distance_from_brightest(image: Image) -> Plane:
    """Equation 3, with the distance in diagonals: in pixels its exponential overflows."""
    brightness = cv2.blur(np.atleast_3d(image).sum(axis=2, dtype=np.float32), (3, 3))
    column, row = cv2.minMaxLoc(brightness)[3]
    rows, columns = np.ogrid[: image.shape[0], : image.shape[1]]
    return np.asarray(np.exp(np.hypot(rows - row, columns - column) / np.hypot(*image.shape[:2])), np.float32)


def local_correlation(first: Plane, second: Plane, window_px: int) -> Plane:
    """Equation 4 over a window about each pixel; 0 where either plane is flat."""

    def mean(plane: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.asarray(cv2.blur(plane, (window_px, window_px)), np.float64)

    a, b = first.astype(np.float64), second.astype(np.float64)
    mean_a, mean_b = mean(a), mean(b)
    spread = np.maximum(mean(a * a) - mean_a**2, 0) * np.maximum(mean(b * b) - mean_b**2, 0)
    return np.asarray((mean(a * b) - mean_a * mean_b) / np.sqrt(spread + 1e-12), np.float32)


def skylight(image: Image, threshold: float = 0.8) -> Mask:
    """Where colour grows with the distance from the brightest point, as around the sun (equation 5)."""
    height, width = image.shape[:2]
    scale = min(1, _SKY_SIDE_PX / max(height, width))
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    small = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
    likeness = local_correlation(distance_from_brightest(small), channel_variation(small), _SKY_WINDOW_PX)
    return np.asarray(cv2.resize(likeness, (width, height)) > threshold)


def ambient_light(
    image: Image, sky: Mask | None = None, window_px: int = 3, brightest_share: float = 0
) -> NDArray[np.float32]:
    """Each channel's value where the dark channel is greatest, outside the sky (equation 8).

    With `brightest_share` it is the mean over that share of the pixels, which one glint cannot move.
    """
    dark = dark_channel(image, window_px)
    if sky is not None and not sky.all():
        dark[sky] = 0
    ranks = dark.ravel().astype(np.int16)  # NumPy partitions bytes slowly.
    count = max(1, round(brightest_share * ranks.size))
    brightest = np.argpartition(ranks, -count)[-count:]
    return np.asarray(np.maximum(image.reshape(ranks.size, -1)[brightest].mean(axis=0), 1), np.float32)


def transmission(
    image: Image, ambient: NDArray[np.float32], window_px: int = 3, haze_removed: float = 0.95
) -> Image:
    """The share of light that crosses the fog, from 0 to 255, which stands in for depth (equation 7)."""
    channels = zip(cv2.split(image), ambient, strict=True)
    relative = reduce(
        cv2.min, (cv2.convertScaleAbs(plane, alpha=255 / float(light)) for plane, light in channels)
    )
    dark = dark_channel(np.asarray(relative, np.uint8), window_px)
    return np.asarray(cv2.convertScaleAbs(dark, alpha=-haze_removed, beta=255), np.uint8)


def correlation(first: NDArray[np.number], second: NDArray[np.number]) -> float:
    """`corr2` of equations 9 and 10; 1 for two flat pictures, 0 for one."""
    a, b = (side.ravel().astype(np.float32) for side in (first, second))
    a -= a.mean()
    b -= b.mean()
    energies = float(a @ a), float(b @ b)
    if min(energies) < 1e-3:
        return float(max(energies) < 1e-3)
    return float(a @ b / (energies[0] * energies[1]) ** 0.5)


class DepthCleaner:
    """Refuses a depth map that changed much more than its frame did (equation 11)."""

    MAX_REFUSED_IN_A_ROW = 3

    def __init__(self, moderation: float = 0.9) -> None:
        self._moderation = moderation
        self._trusted: tuple[Image, Image] | None = None
        self._refused = 0

    def accepts(self, image: Image, depth: Image) -> bool:
        # Burrs are brief. After a longer run it is the trusted map that is wrong or out of date.
        if self._trusted is not None and self._refused < self.MAX_REFUSED_IN_A_ROW:
            frames, depths = correlation(image, self._trusted[0]), correlation(depth, self._trusted[1])
            if frames > 0 and depths < self._moderation * frames:
                self._refused += 1
                return False
        self._trusted, self._refused = (image.copy(), depth.copy()), 0
        return True
