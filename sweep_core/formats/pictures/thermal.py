"""Brings a thermal picture to white-hot grey, whatever palette it was saved in."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sweep_core.errors import InputError
from sweep_core.records.frame import Image

SENSOR_SIZES = ((640, 512), (1280, 1024), (336, 256), (320, 256))
MAX_GREY_CHROMA = 3
# Along an iron or lava palette, brightness alone gives the colour, to within JPEG's noise.
MAX_PALETTE_SCATTER = 30
MIN_AGREEMENT = 0.3
UNKNOWN_PALETTE = "a thermal palette whose colours do not say which is warmer: record in white-hot"


def looks_thermal(image: Image) -> bool:
    """For pictures with no tags: grey, and the size of a thermal sensor."""
    return (image.shape[1], image.shape[0]) in SENSOR_SIZES and _is_grey(image)


def white_hot(image: NDArray[Any], counts: bytes = b"", black_hot: bool = False) -> Image:
    """`counts` are the sensor's own 16-bit values for the same view, where the file has them."""
    if image.ndim == 2:
        return _three_channels(_stretched(image))
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    heat = _from_counts(counts, grey)
    if _is_grey(image):
        # The maker's own contrast is what detectors are trained on, so it is kept where it can be.
        if heat is not None and abs(agreement := _correlation(heat, grey)) > MIN_AGREEMENT:
            black_hot = agreement < 0
        return _three_channels(255 - grey if black_hot else grey)
    if heat is not None:
        return _three_channels(heat)
    if not _brightens_with_heat(image):
        raise InputError(UNKNOWN_PALETTE)
    return _three_channels(grey)


def _from_counts(counts: bytes, like: NDArray[Any]) -> NDArray[Any] | None:
    for width, height in SENSOR_SIZES:
        if len(counts) == 2 * width * height and like.shape[1] > like.shape[0]:
            heat = _stretched(np.frombuffer(counts, "<u2").reshape(height, width))
            return cv2.resize(heat, like.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return None


def _stretched(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Half linear and half equalised, so that neither a fire nor the sky flattens the ground's contrast."""
    sample = values[np.isfinite(values)][:: max(values.size // 100_000, 1)]
    if not sample.size:
        raise InputError("the thermal image holds no values")
    # The top level is the warmest value of all: a person may be fewer pixels than any percentile.
    levels = np.unique(
        [*np.percentile(sample, np.linspace(0.1, 99.9, 64)), values[np.isfinite(values)].max()]
    )
    if len(levels) < 2:
        return np.full(values.shape, 128, np.uint8)
    linear = (levels - levels[0]) / (levels[-1] - levels[0])
    shades = 255 * (0.6 * linear + 0.4 * np.linspace(0, 1, len(levels)))
    stretched: NDArray[np.uint8] = np.interp(np.nan_to_num(values), levels, shades).round().astype(np.uint8)
    return stretched


def _is_grey(image: Image) -> bool:
    return bool(np.percentile(np.ptp(image[::4, ::4], axis=2), 99.9) <= MAX_GREY_CHROMA)


def _brightens_with_heat(image: Image) -> bool:
    """True where each brightness has one colour, and the brighter colours are the warmer ones."""
    luma, red, blue = (
        cv2.cvtColor(np.ascontiguousarray(image[::2, ::2]), cv2.COLOR_BGR2YCrCb).reshape(-1, 3).T
    )
    band = luma.astype(np.intp) // 8
    share = np.maximum(np.bincount(band), 1)
    mean_red, mean_blue = (np.bincount(band, chroma) / share for chroma in (red, blue))
    scatter = np.sqrt(np.mean(np.hypot(red - mean_red[band], blue - mean_blue[band]) ** 2))
    green = (red < 110) & (blue < 120)  # Only rainbows pass through green, and their red is darker than it.
    warmth = _correlation(luma, red.astype(np.float32) - blue)
    return bool(scatter < MAX_PALETTE_SCATTER and green.mean() < 0.005 and warmth > -MIN_AGREEMENT)


def _correlation(a: NDArray[Any], b: NDArray[Any]) -> float:
    first, second = a.ravel() - a.mean(), b.ravel() - b.mean()
    return float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-9))


def _three_channels(grey: NDArray[Any]) -> Image:
    return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.uint8)
