"""Hot spots and patches of a clothing colour: weaker than the detector, but they need only a sleeve."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sweep_core.errors import InputError
from sweep_core.geo.terrain import Terrain
from sweep_core.geo.view import View
from sweep_core.records.detections import Detections
from sweep_core.records.frame import Frame, Image

HUES_DEG = {"red": 355, "orange": 22, "yellow": 55, "green": 130, "blue": 218, "purple": 280, "pink": 325}
HUE_TOLERANCE_DEG = {"blue": 28, "green": 35, "purple": 22}
USUAL_HUE_TOLERANCE_DEG = 16
MIN_SATURATION, MIN_BRIGHTNESS = 110, 60
MIN_HEAT_CONTRAST = 30
HEAT_SIGMAS = 6
WORKING_METRES_PER_PIXEL = 0.06
# Where the height is unknown, the frame is taken to be this wide on the ground.
USUAL_VIEW_M = 80.0
MIN_AREA_M2, MIN_AREA_PX = 0.03, 4
MAX_LENGTH_M = 2.5
SCORES = (0.05, 0.3)
MAX_PER_FRAME = 10

Strength = NDArray[np.uint8]
"""0 where a pixel is no clue, and up to 255 for the best."""


@dataclass(frozen=True)
class Clues:
    """What to look for. The default is nothing, and costs nothing."""

    hot_spots: bool = False
    colours: Sequence[str] = ()
    """Names, or `#rrggbb`."""

    def __post_init__(self) -> None:
        for colour in self.colours:
            _hue_deg(colour)

    def find(
        self, frame: Frame, terrain: Terrain | None, people: Detections
    ) -> Iterator[tuple[str, Detections]]:
        """Each kind of clue by name, with its best boxes that are not inside a person already found."""
        measures: dict[str, Callable[[Image, float], Strength]] = {}
        if frame.spectrum == "thermal" and self.hot_spots:
            measures["hot spot"] = _heat
        elif frame.spectrum == "colour":
            measures = {f"colour {name.lower()}": partial(_likeness, name) for name in self.colours}
        if not measures:
            return
        near_m, far_m = _metres_per_pixel(frame, terrain)
        step = max(int(WORKING_METRES_PER_PIXEL / far_m), 1)
        height, width = (max(side // step, 1) for side in frame.image.shape[:2])
        whole = frame.image[: height * step, : width * step]
        small = np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
        for name, measure in measures.items():
            found = _blobs(measure(small, near_m * step), near_m * step, far_m * step)
            found = Detections(found.xyxy * np.float32(step), found.scores)
            centres = found.centres[:, None]
            within = (centres >= people.xyxy[:, :2]) & (centres <= people.xyxy[:, 2:])
            yield name, found[np.flatnonzero(~(within[..., 0] & within[..., 1]).any(axis=1))][:MAX_PER_FRAME]


def _metres_per_pixel(frame: Frame, terrain: Terrain | None) -> tuple[float, float]:
    """At the nearest and the farthest ground, or generous bounds where that is unknown."""
    if frame.camera and frame.pose:
        view = View(frame.camera, frame.pose, terrain)
        if len(outline := view.outline()):
            scales = view.metres_per_pixel(np.vstack([outline, outline.mean(axis=0)]))
            return float(np.nanmin(scales)), float(np.nanmax(scales))
    usual = USUAL_VIEW_M / frame.image.shape[1]
    return usual / 2, usual * 1.5


def _heat(image: Image, metres_per_pixel: float) -> Strength:
    """How much warmer a thing of a person's size is than all that surrounds it."""
    grey = cv2.GaussianBlur(image[..., 0], (3, 3), 0)
    side = int(np.clip(MAX_LENGTH_M / 2 / metres_per_pixel, 5, 101)) | 1
    contrast = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((side, side), np.uint8))
    usual, high = np.percentile(contrast[::3, ::3], (50, 84))
    floor = max(usual + HEAT_SIGMAS * (high - usual), MIN_HEAT_CONTRAST)
    return np.where(contrast >= floor, contrast, 0).astype(np.uint8)


def _likeness(colour: str, image: Image, _: float) -> Strength:
    """The saturation of the pixels that have this hue."""
    hue, saturation, brightness = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL))
    apart_deg = np.abs((np.arange(256) * 360 / 256 - _hue_deg(colour) + 180) % 360 - 180)
    tolerance_deg = HUE_TOLERANCE_DEG.get(colour.lower(), USUAL_HUE_TOLERANCE_DEG)
    alike = cv2.LUT(hue, (apart_deg <= tolerance_deg).astype(np.uint8)) > 0
    strength: NDArray[Any] = saturation * (
        alike & (saturation >= MIN_SATURATION) & (brightness >= MIN_BRIGHTNESS)
    )
    return strength


def _blobs(strength: Strength, near_m: float, far_m: float) -> Detections:
    """Those that could be part of a person at some distance in the frame, strongest first."""
    joined = cv2.morphologyEx((strength > 0).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    x, y, width, height, area = stats.T
    fits = (area >= max(MIN_AREA_M2 / far_m**2, MIN_AREA_PX)) & (
        np.maximum(width, height) <= MAX_LENGTH_M / near_m
    )
    fits[0] = False
    lit = strength > 0
    mean = np.bincount(np.asarray(labels, np.intp)[lit], strength[lit], count) / np.maximum(area, 1) / 255
    # A speck counts for less than a jacket.
    merit = mean * np.minimum(np.sqrt(area * near_m * far_m / 0.25), 1)
    rows = np.flatnonzero(fits)[np.argsort(-merit[fits], kind="stable")]
    boxes = np.column_stack([x, y, x + width, y + height])[rows]
    return Detections(boxes.astype(np.float32), np.interp(merit[rows], (0, 1), SCORES).astype(np.float32))


def _hue_deg(colour: str) -> float:
    if colour.lower() in HUES_DEG:
        return HUES_DEG[colour.lower()]
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", colour):
        raise InputError(f"{colour!r} is not a colour to search for: give {', '.join(HUES_DEG)} or #rrggbb")
    hue, saturation, _ = cv2.cvtColor(
        np.frombuffer(bytes.fromhex(colour[1:]), np.uint8)[None, None], cv2.COLOR_RGB2HSV_FULL
    )[0, 0]
    if saturation < MIN_SATURATION:
        raise InputError(f"{colour} is too near white, grey or black to stand out from the ground")
    return float(hue) * 360 / 256
