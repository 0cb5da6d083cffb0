"""What the haze gate looks at: brightness, contrast and colour in the blocks of a thumbnail.

Only the spread of each cue over the blocks is kept, so neither the frame's size nor which way is up counts.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from sweep_core.geo.registration import halved
from sweep_core.records.frame import Image

_BLOCK_PX = 8
_BLOCKS = (16, 12)
_RANKS = np.round(np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99]) * (_BLOCKS[0] * _BLOCKS[1] - 1)).astype(int)
_BLOCK = np.ones((_BLOCK_PX, _BLOCK_PX), np.uint8)


def thumbnail(image: Image) -> Image:
    """128 by 96 in colour, each pixel the mean of 16 samples, at one cost for a frame of any size."""
    across, down = _BLOCKS if image.shape[1] >= image.shape[0] else _BLOCKS[::-1]
    size = (4 * _BLOCK_PX * across, 4 * _BLOCK_PX * down)
    sampled = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_NEAREST), np.uint8)
    small = halved(halved(sampled))
    return small if small.ndim == 3 else np.asarray(cv2.cvtColor(small, cv2.COLOR_GRAY2BGR), np.uint8)


def haze_cues(image: Image) -> NDArray[np.float32]:
    """Seven quantiles of each cue, as one vector."""
    small = thumbnail(image)
    blue, green, red = (channel.astype(np.float32) for channel in cv2.split(small))
    least, most = np.minimum(np.minimum(blue, green), red), np.maximum(np.maximum(blue, green), red)
    grey = (blue + green + red) / 3
    mean, dark, bright = _means(grey), _minima(least), -_minima(-grey)
    span = bright - _minima(grey)
    grain = _means(np.abs(grey - cv2.blur(grey, (3, 3))))
    warmth, greenness = red - blue, green - grey
    tint = _means(warmth) / (mean + 20), _means(greenness) / (mean + 20)
    tint_detail = _means(np.add(*(np.abs(plane - cv2.blur(plane, (7, 7))) for plane in (warmth, greenness))))
    saturation = _means(most - least) / (mean + 20)
    veil = dark / (bright.max() + 10)
    cues = np.stack(
        [
            mean / 255,
            dark / 255,
            veil,
            # Fog is pale and smooth in the same place; snow, rubble and thermal frames are seldom both.
            veil * np.exp(-span / 12) * np.exp(-2 * saturation),
            np.log(span + 2),
            np.log((span + 2) / (mean + 20)),
            np.log(grain + 0.3),
            np.log((grain + 0.3) / (span + 3)),
            np.log(np.abs(mean - cv2.blur(mean, (3, 3))) + 1),
            np.sqrt(saturation + 0.01),
            np.log(tint_detail + 0.7),
            np.log(np.hypot(*(plane - plane.mean() for plane in tint)) + 0.02),
            np.tanh(2 * tint[0]),
            np.tanh(5 * tint[1]),
            _means((most >= 248).astype(np.float32)),
        ]
    )
    return np.asarray(np.sort(cues.reshape(len(cues), -1))[:, _RANKS].ravel(), np.float32)


def _means(plane: NDArray[np.floating]) -> NDArray[np.float32]:
    scale = 1 / _BLOCK_PX
    return np.asarray(cv2.resize(plane, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.float32)


def _minima(plane: NDArray[np.floating]) -> NDArray[np.float32]:
    return np.asarray(cv2.erode(plane, _BLOCK, anchor=(0, 0))[::_BLOCK_PX, ::_BLOCK_PX], np.float32)
