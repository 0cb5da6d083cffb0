"""Restores the contrast that fog took, by running the scattering model backwards."""

import cv2
import numpy as np

from fog_pipeline import depth
from fog_pipeline.haze_cues import thumbnail
from fog_pipeline.synthesis import scatter
from sweep_core.records.frame import Image

_WINDOW_PX = 11


def restore_contrast(image: Image, haze_removed: float = 0.9, least_transmission: float = 0.15) -> Image:
    """The transmission is taken on a thumbnail and kept smooth, so that it draws no halo round a person."""
    small = thumbnail(image)
    ambient = depth.ambient_light(small, depth.skylight(small), brightest_share=0.01)
    coarse = depth.transmission(small, ambient, _WINDOW_PX, haze_removed).astype(np.float32) / 255
    gain = 1 / np.maximum(cv2.GaussianBlur(coarse, (0, 0), _WINDOW_PX / 2), least_transmission)
    blue, green, red = map(float, ambient)
    return scatter(image, np.asarray(cv2.resize(gain, image.shape[1::-1]), np.float32), (blue, green, red))
