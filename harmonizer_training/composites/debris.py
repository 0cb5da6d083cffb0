"""Slabs, stones and beams, cut from photos of the ground."""

import cmath
import math

import cv2
import numpy as np

from harmonizer_training.composites.layers import Layer
from harmonizer_training.pictures.files import Pixels

_SUBPIXEL_BITS = 3


def random_piece(texture: Pixels, centre: Pixels, size_px: float, rng: np.random.Generator) -> Layer:
    # Corners are complex numbers, and chance is drawn at once: a frame has dozens of pieces.
    kind, bearing, slimness, *chances = rng.random(19).tolist()
    if kind < 0.25:
        corner = complex(0.8 + 0.7 * chances[0], 0.1 + 0.1 * slimness)
        corners = [corner, -corner.conjugate(), -corner, corner.conjugate()]
    else:
        count = 4 + int(5 * kind)
        corners = [
            cmath.rect(0.35 + 0.35 * chances[index], (index + 0.8 * chances[-1 - index]) * math.tau / count)
            for index in range(count)
        ]
        corners = [complex(corner.real, corner.imag * (0.6 + 0.4 * slimness)) for corner in corners]
    outline = np.array(corners) * cmath.rect(size_px, math.tau * bearing) + complex(*centre)
    return cut_piece(texture, outline.view(np.float64).reshape(-1, 2), rng)


def cut_piece(texture: Pixels, outline: Pixels, rng: np.random.Generator) -> Layer:
    """A polygon, in frame pixels, filled from a random place in the texture."""
    margin_px = 3  # room for the shadow's soft edge
    left, top, width, height = cv2.boundingRect(outline.astype(np.float32))
    left, top, width, height = (
        left - margin_px,
        top - margin_px,
        width + 2 * margin_px,
        height + 2 * margin_px,
    )
    alpha = np.zeros((height, width), np.uint8)
    points = ((outline - (left, top)) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(alpha, [points], 255, cv2.LINE_AA, _SUBPIXEL_BITS)
    down, across, gain = rng.random(3).tolist()
    y, x = int(down * max(texture.shape[0] - height, 0)), int(across * max(texture.shape[1] - width, 0))
    # Enlarged, so that a piece shows one material rather than a whole heap.
    colour = cv2.resize(texture[y : y + height // 2, x : x + width // 2], (width, height))
    return Layer(cv2.convertScaleAbs(colour, alpha=0.9 + 0.35 * gain), alpha * np.float32(1 / 255), left, top)
