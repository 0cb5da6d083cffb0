"""Takes out the broad changes of brightness that drifting fog, cloud and auto-exposure bring."""

import cv2
import numpy as np

from fog_pipeline.depth import Plane
from sweep_core.records.frame import Image

_WINDOW_CELLS = 9
_STEPS_PER_LEVEL = 2


def relit(plane: Image, change: Plane) -> Image:
    """`change` is the frame less its background on a coarse grid, and NaN where that is unknown.

    A median ignores anything that fills less than half of its window, so people stay.
    """
    known = ~np.isnan(change)
    if not known.any():
        return plane
    overall = float(np.median(change[known]))
    local = np.clip(np.where(known, change - overall, 0) * _STEPS_PER_LEVEL + 128.5, 0, 255).astype(np.uint8)
    smooth = cv2.blur(cv2.medianBlur(local, _WINDOW_CELLS), (3, 3))
    field = cv2.resize(smooth, plane.shape[::-1])
    step = 1 / _STEPS_PER_LEVEL
    return np.asarray(cv2.addWeighted(plane, 1, field, -step, 128 * step - overall), np.uint8)
