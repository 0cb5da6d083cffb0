"""Generated pictures with the edges and contrasts of photographs, for exercising a network with no data."""

import cv2
import numpy as np
from numpy.typing import NDArray


def probe_picture(width: int, height: int, seed: int = 0) -> NDArray[np.uint8]:
    """A batch of one picture of fallen leaves, whose sizes follow the power law of natural scenes."""
    random = np.random.default_rng(seed)
    canvas = np.full((2 * height, 2 * width, 3), random.integers(0, 256, 3), np.uint8)
    count = int(random.choice([0.003, 0.015, 0.04]) * width * height)
    radii = np.sort(np.minimum(random.choice([3, 6, 10]) / np.sqrt(1 - random.random(count)), width))[::-1]
    saturation = random.uniform(0.1, 0.9)
    colours = 255 * ((1 - saturation) * random.random((count, 1)) + saturation * random.random((count, 3)))
    centres = random.integers(0, (2 * width, 2 * height), (count, 2))
    axes = np.c_[1.5 * radii, radii * random.uniform(0.1, 1, count)].astype(int)
    # Most things stand upright or lie level.
    angles = np.where(
        random.random(count) < 2 / 3, random.choice([0, 90], count), random.uniform(0, 180, count)
    )
    for centre, axis, angle, colour in zip(
        *(part.tolist() for part in (centres, axes, angles, colours)), strict=True
    ):
        cv2.ellipse(canvas, centre, axis, angle, 0, 360, colour, cv2.FILLED)
    sharp = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    exposed = (
        (sharp - 128) * random.uniform(0.4, 1.3) + random.uniform(80, 150) + random.normal(0, 3, sharp.shape)
    )
    picture: NDArray[np.uint8] = exposed.clip(0, 255).astype(np.uint8)[None]
    return picture
