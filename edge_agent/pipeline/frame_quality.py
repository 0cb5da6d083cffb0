"""Whether a frame had the sharpness, the light or the warmth to show a person."""

import cv2
import numpy as np

from sweep_core.records.camera import Spectrum
from sweep_core.records.frame import Image

_SAMPLES_ACROSS = 96
_DARK_LEVELS = (8, 32)
_GLARE_LEVEL = 253
_HOT_LEVELS = (200, 245)
_LINES = 48
_DETAIL_RATIOS = (0.2, 0.45)
"""Sharp aerial frames are near 0.6, those smeared by half a person near 0.35, and those out of focus 0.23."""


def blur_quality(image: Image, person_px: float) -> float:
    """From contrast across a sixth of a person against that across half of one, in the worse direction.

    Ground with no detail at all, such as snow, shows only noise, and passes.
    """
    fine_px = max(round(person_px / 6), 2)
    coarse_px = 3 * fine_px
    if min(image.shape[:2]) < 4 * coarse_px:
        return 1.0
    ratios = []
    for turned in (image, image.swapaxes(0, 1)):
        lines = turned[:: max(len(turned) // _LINES, 1), :, 1].astype(np.float32, order="C")
        smooth = np.asarray(cv2.blur(lines, (fine_px, 1)))
        fine, coarse = (
            # A second difference, so that a gradient of light is no contrast.
            np.std(smooth[:, 2 * step :] - 2 * smooth[:, step:-step] + smooth[:, : -2 * step]) + 0.01
            for step in (fine_px, coarse_px)
        )
        ratios.append(fine / coarse)
    return float(np.interp(min(ratios), _DETAIL_RATIOS, (0, 1)))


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
