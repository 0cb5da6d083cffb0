"""Things of a person's size that stand out as much as a pasted person does, and are nobody.

Without them whatever stands out in a composite is a person, and a detector learns just that.
"""

import math

import cv2
import numpy as np

from harmonizer_training.composites.posing import Figure, turned
from harmonizer_training.pictures.files import Pixels

_LEAST_PX = 3


def random_decoy(texture: Pixels, length_px: float, softness_px: float, rng: np.random.Generator) -> Figure:
    """A bar, block or blob: painted in bands, or cut from `texture`, a photo that shows nobody."""
    painted = rng.random() < 0.5
    slimness = rng.uniform(0.08, 0.6) if painted else rng.uniform(0.3, 0.9)
    size = max(round(length_px * slimness), _LEAST_PX), max(round(length_px), _LEAST_PX)
    colour = _painted(size, rng) if painted else _photographed(texture, size, rng)
    shape = cv2.copyTo(cv2.cvtColor(colour, cv2.COLOR_BGR2BGRA), _outline(size, rng))
    # Posts and bins stand upright, as people do.
    angle_rad = rng.normal(0, 0.1) if rng.random() < 0.3 else rng.uniform(-math.pi, math.pi)
    return turned(shape, np.empty((0, 2)), angle_rad, softness_px, rng)


def _painted(size: tuple[int, int], rng: np.random.Generator) -> Pixels:
    greys = rng.choice([25, 60, 200, 240], (2, 1))
    paints = np.where(rng.random((2, 1)) < 0.6, greys, rng.uniform(20, 235, (2, 3)))
    bands = paints[np.arange(rng.choice([1, 1, 3, 4, 6])) % 2]
    paint = cv2.resize(bands[:, None].astype(np.float32), size, interpolation=cv2.INTER_NEAREST)
    shading = cv2.resize(rng.normal(1, 0.12, (5, 3)).astype(np.float32), size)
    return np.asarray(cv2.convertScaleAbs(paint * shading[..., None]), np.uint8)


def _photographed(texture: Pixels, size: tuple[int, int], rng: np.random.Generator) -> Pixels:
    """The busiest of a few places, which is likeliest to show a thing rather than bare ground."""
    room = np.array(texture.shape[1::-1])
    width, height = np.minimum(np.multiply(size, rng.uniform(1, 2)).astype(int), room).tolist()
    corners = rng.integers(room - (width, height) + 1, size=(4, 2)).tolist()
    places = (texture[top : top + height, left : left + width] for left, top in corners)
    return cv2.resize(max(places, key=lambda place: cv2.meanStdDev(place)[1].sum()), size)


def _outline(size: tuple[int, int], rng: np.random.Generator) -> Pixels:
    """From an ellipse to a box, and from smooth to ragged."""
    bearings = np.linspace(0, math.tau, 16, endpoint=False)
    ring = np.column_stack([np.cos(bearings), np.sin(bearings)])
    ring = np.sign(ring) * np.abs(ring) ** rng.uniform(0.1, 1)
    ring *= 1 - rng.random((len(ring), 1)) * rng.choice([0, 0.5])
    outline = np.zeros(size[::-1], np.uint8)
    return cv2.fillPoly(outline, [np.rint((ring + 1) * np.subtract(size, 1) / 2).astype(np.int32)], 255)
