"""Drawn ground, and short flights over it."""

from functools import cache

import cv2
import numpy as np


@cache
def ground(seed=0, shape=(700, 1500)):
    """Fields, shadows and stones, with the dark and the colour of a clear day."""
    rng = np.random.default_rng(seed)
    image = cv2.resize(rng.integers((20, 50, 30), (70, 150, 140), (9, 17, 3)).astype(np.uint8), shape[::-1])
    for _ in range(shape[0] * shape[1] // 500):
        x, y, radius = int(rng.integers(shape[1])), int(rng.integers(shape[0])), int(rng.integers(2, 9))
        colour = rng.uniform(10, 190) * rng.uniform((0.5, 0.9, 0.7), (0.9, 1.1, 1.2))
        cv2.circle(image, (x, y), radius, colour.tolist(), cv2.FILLED)
    return cv2.GaussianBlur(image, (0, 0), 0.8)
