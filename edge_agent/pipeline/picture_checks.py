"""Cheap checks on whether a frame of a stream is worth the detector's time."""

from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from fog_pipeline.haze_cues import thumbnail
from sweep_core.records.frame import Image

BLANK_RANGE = 6
CUT_LEVELS = 8
RECENT_FRAMES = 20
_LINES = 24
_COARSE_PX = 12


def is_blank(image: Image) -> bool:
    """Whether it is one flat colour, as a capture stick sends when its cable is out."""
    # Nearly every frame is settled by a few rows, but one small warm person must be enough.
    for part in (_rows(image), image):
        if max(np.ptp(channel) for channel in cv2.split(part)) > BLANK_RANGE:
            return False
    return True


def is_repeat(image: Image, previous: Image) -> bool:
    """No sensor gives the same pixels twice."""
    return np.array_equal(_rows(image), _rows(previous)) and np.array_equal(image, previous)


def is_cut(image: Image, previous: Image) -> bool:
    """Whether they differ even in blocks so large that waves, noise and a frame's movement average out."""
    now, before = (
        cv2.resize(thumbnail(each), (8, 8), interpolation=cv2.INTER_AREA) for each in (image, previous)
    )
    return bool(cv2.absdiff(now, before).mean() > CUT_LEVELS)


class Sharpness:
    """Fine detail depends on the ground, so a frame is judged against those just before it."""

    def __init__(self) -> None:
        self._recent: deque[NDArray[np.float64]] = deque(maxlen=RECENT_FRAMES)

    def of(self, image: Image) -> float:
        """1 for as sharp as the better recent frames, in whichever direction it is most smeared."""
        detail = np.array([_detail(_rows(image)), _detail(_rows(image.swapaxes(0, 1)))])
        self._recent.append(detail)
        usual = np.sort(self._recent, axis=0)[len(self._recent) * 3 // 4]
        return float(min(1, (detail / usual).min()))


def _rows(image: Image) -> Image:
    return image[:: max(1, len(image) // _LINES)]


def _detail(lines: Image) -> float:
    """Fine contrast over coarse, so that smooth ground, fog and dim light do not pass for blur."""
    green = lines[..., 1].astype(np.int16)
    fine, coarse = np.diff(green, 2), green[:, _COARSE_PX:] - green[:, :-_COARSE_PX]
    return (int(np.abs(fine).sum()) + green.size) / (int(np.abs(coarse).sum()) + green.size)
