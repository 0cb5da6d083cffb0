"""Finds the same ground in two pictures, however they are turned, without trusting their metadata."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sweep_core.geo.geodesy import Floats
from sweep_core.geo.lens import undistort
from sweep_core.records.camera import Camera

WORKING_SIDE_PX = 640
FEATURES = 1200
MAX_DISTANCE_RATIO = 0.85
MIN_TIES = 16
TIE_TOLERANCE_PX = 4.0
MIN_SPREAD_PX = 8.0
# Pictures that differ by less are copies of one another, or a hover, and say nothing about a pose.
MIN_MOVEMENT_PX = 1.5


@dataclass(frozen=True)
class Features:
    directions: Floats
    descriptors: NDArray[Any]
    pixel: float
    """The size of a working pixel, at unit distance."""


@dataclass(frozen=True)
class Ties:
    """The same ground points as undistorted (right, down) directions from two cameras."""

    first: Floats
    second: Floats


def features_of(image: NDArray[Any], camera: Camera) -> Features | None:
    """`image` may be a reduced copy of the camera's."""
    height, width = image.shape[:2]
    scale = min(WORKING_SIDE_PX / max(width, height), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    if min(size) < 64 or image.dtype != np.uint8:
        return None
    finder = cv2.ORB.create(FEATURES, scaleFactor=1.25, nlevels=3, edgeThreshold=19)
    points, descriptors = finder.detectAndCompute(_evened(image, size), None)
    if len(points) < MIN_TIES:
        return None
    enlargement = np.divide((camera.width, camera.height), size)
    pixels = (np.array([point.pt for point in points]) + 0.5) * enlargement - 0.5
    return Features(undistort(camera, pixels), descriptors, float(enlargement[0]) / camera.fx)


def ties_between(first: Features | None, second: Features | None) -> Ties | None:
    if first is None or second is None:
        return None
    nearest = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(first.descriptors, second.descriptors, k=2)
    distinct = {a.trainIdx: a.queryIdx for a, b in nearest if a.distance < MAX_DISTANCE_RATIO * b.distance}
    if len(distinct) < MIN_TIES:
        return None
    here, there = first.directions[list(distinct.values())], second.directions[list(distinct)]
    homography, fits = cv2.findHomography(
        here / first.pixel, there / first.pixel, cv2.USAC_DEFAULT, TIE_TOLERANCE_PX, maxIters=3000
    )
    if homography is None or fits.sum() < MIN_TIES:
        return None
    here, there = here[fits.ravel() == 1], there[fits.ravel() == 1]
    # Ties that huddle together are one repeated object or a caption, not the ground.
    spread = min(np.linalg.eigvalsh(np.cov(side.T))[0] for side in (here, there))
    moved = np.median(np.hypot(*(here - there).T))
    if spread < (MIN_SPREAD_PX * first.pixel) ** 2 or moved < MIN_MOVEMENT_PX * first.pixel:
        return None
    return Ties(here, there)


def _evened(image: NDArray[Any], size: tuple[int, int]) -> NDArray[np.uint8]:
    """Small, grey and of even contrast: else foliage, which never matches, takes every feature."""
    # Sampling to twice the size and then averaging reads a small part of a large image.
    twice = cv2.resize(image, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR)
    grey = cv2.cvtColor(twice, cv2.COLOR_BGR2GRAY) if twice.ndim == 3 else twice
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = small - cv2.blur(small, (21, 21))
    evened = np.clip(128 + 35 * detail / (cv2.blur(np.abs(detail), (31, 31)) + 1.5), 0, 255)
    return np.asarray(cv2.GaussianBlur(evened.astype(np.uint8), (3, 3), 0.8), np.uint8)
