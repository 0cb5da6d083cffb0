"""Seeded noise fields."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Field = NDArray[np.floating]
"""A map of one quantity. Large ones are float32, for speed."""


def fractal(rng: Generator, shape: tuple[int, ...], largest_px: float, roughness: float = 0.55) -> Field:
    """Blotches from `largest_px` down to a few pixels, with mean 0 and deviation 1."""
    rows, columns = shape[:2]
    field = np.zeros((rows, columns), np.float32)
    size_px, weight = max(largest_px, 2.0), 1.0
    while size_px >= 2:
        coarse = rng.standard_normal((int(rows / size_px) + 2, int(columns / size_px) + 2), np.float32)
        field += weight * cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_CUBIC)
        size_px, weight = size_px / 2, weight * roughness
    return _standardised(field)


def seamless(rng: Generator, size_px: int, smoothness: float) -> Field:
    """A square that repeats without seams. A smoothness of 0 is white noise, and 1 looks like soil."""
    frequency = np.hypot(np.fft.fftfreq(size_px)[:, None], np.fft.rfftfreq(size_px)).astype(np.float32)
    spectrum = np.fft.rfft2(rng.standard_normal((size_px, size_px), np.float32))
    return _standardised(np.fft.irfft2(spectrum / (frequency + 6 / size_px) ** smoothness))


def _standardised(field: NDArray[np.floating]) -> Field:
    return np.asarray((field - field.mean()) / field.std(), np.float32)
