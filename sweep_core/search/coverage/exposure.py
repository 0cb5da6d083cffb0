"""Whether a frame had the light, or the warmth, to show a person."""

import cv2
import numpy as np

from sweep_core.records.camera import Spectrum
from sweep_core.records.frame import Image

_SAMPLES_ACROSS = 96
_DARK_LEVELS = (8, 32)
_GLARE_LEVEL = 253
_HOT_LEVELS = (200, 245)


def exposure_quality(image: Image, spectrum: Spectrum) -> float:
    """The share of the picture against which a person could stand out.

    In colour that leaves out what is nearly black or burnt to white. In white-hot thermal it leaves out
    ground so hot that nothing can be brighter; cold, dark ground is the best there is.
    """
    step = max(image.shape[1] // _SAMPLES_ACROSS, 1)
    blue, green, red = cv2.split(np.ascontiguousarray(image[::step, ::step]))
    brightest = np.maximum(np.maximum(blue, green), red)
    if spectrum == "thermal":
        return float(np.interp(brightest, _HOT_LEVELS, (1, 0)).mean())
    burnt = np.minimum(np.minimum(blue, green), red) >= _GLARE_LEVEL
    return float((np.interp(brightest, _DARK_LEVELS, (0, 1)) * ~burnt).mean())
