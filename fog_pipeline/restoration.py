"""Restores the contrast that fog took, by running the scattering model backwards."""

from collections.abc import Sequence

import cv2
import numpy as np

from fog_pipeline import depth
from fog_pipeline.haze_cues import thumbnail
from fog_pipeline.synthesis import scatter
from sweep_core.records.frame import Image

HAZE_REMOVED = 0.9
LEAST_TRANSMISSION = 0.15
_WINDOW_PX = 11


def restore_contrast(image: Image, regions: Sequence[tuple[int, int, int, int]] | None = None) -> Image:
    """The transmission is taken on a thumbnail and kept smooth, so that it draws no halo round a person.

    Given `regions`, each as left, top, right and bottom, it may leave the rest of the picture black.
    """
    small = thumbnail(image)
    ambient = depth.ambient_light(small, depth.skylight(small), brightest_share=0.01)
    coarse = depth.transmission(small, ambient, _WINDOW_PX, HAZE_REMOVED).astype(np.float32) / 255
    smooth = np.maximum(cv2.GaussianBlur(coarse, (0, 0), _WINDOW_PX / 2), LEAST_TRANSMISSION)
    gain = np.asarray(cv2.resize(1 / smooth, image.shape[1::-1]), np.float32)
    blue, green, red = map(float, ambient)
    if regions is None or sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in regions) >= gain.size:
        return scatter(image, gain, (blue, green, red))
    restored = np.zeros(image.shape, np.uint8)
    for x0, y0, x1, y1 in regions:
        restored[y0:y1, x0:x1] = scatter(image[y0:y1, x0:x1], gain[y0:y1, x0:x1], (blue, green, red))
    return restored
