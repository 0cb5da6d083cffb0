"""Tells a mover from a tree, roof or bright stone that only seems to change as the camera passes."""

import cv2
import numpy as np

from fog_pipeline.masks import Region
from sweep_core.records.frame import Image

MAX_UNEXPLAINED_SHARE = 0.68
MAX_HARM_TO_SURROUNDINGS = 1.6
_REACH_PX = 3
_MARGIN_PX = 2


def is_parallax(region: Region, luma: Image, background: Image) -> bool:
    """Whether the region is its own background again, a little shifted, sharpened or brightened.

    A walker is also much the same thing shifted, but the ground around a walker objects to the shift.
    """
    left, top, width, height = cv2.boundingRect(region.mask)
    rows = slice(max(top - _MARGIN_PX, 0), min(top + height + _MARGIN_PX, luma.shape[0]))
    columns = slice(max(left - _MARGIN_PX, 0), min(left + width + _MARGIN_PX, luma.shape[1]))
    padded = np.pad(background, _REACH_PX + 1, mode="edge")
    searched = padded[
        rows.start + 1 : rows.stop + 2 * _REACH_PX + 1, columns.start + 1 : columns.stop + 2 * _REACH_PX + 1
    ]
    right, down = cv2.minMaxLoc(cv2.matchTemplate(searched, luma[rows, columns], cv2.TM_CCOEFF_NORMED))[3]

    # A 3x3 filter, fitted by least squares, takes up the rest of the shift and any blur or gain.
    shifted = padded[down : down + luma.shape[0] + 2, right : right + luma.shape[1] + 2].astype(np.float64)
    taps = np.lib.stride_tricks.sliding_window_view(shifted, (3, 3)).reshape(*luma.shape, 9)
    inside = np.zeros(luma.shape, bool)
    inside[rows, columns] = True
    known = taps[inside] - taps[inside].mean(axis=0)
    weights = np.linalg.solve(known.T @ known + np.eye(9), known.T @ luma[inside])
    left_over, change = luma - taps @ weights, luma.astype(np.float64) - background
    free = max(1 - 10 / len(known), 0.1)
    if left_over[inside].var() / free > MAX_UNEXPLAINED_SHARE**2 * change[inside].var():
        return False
    return bool(inside.all() or left_over[~inside].std() <= MAX_HARM_TO_SURROUNDINGS * change[~inside].std())
