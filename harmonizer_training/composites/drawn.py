"""A drawn parsing set and drawn ground, so that every stage can be tried with no data at all."""

import math
from pathlib import Path

import cv2
import numpy as np

from harmonizer_training.composites.classes import LIP_CLASSES
from harmonizer_training.pictures.files import Pixels, write_picture

_CLASS_NAMES = LIP_CLASSES.split()


def draw_inputs(folder: Path, people: int = 24, backgrounds: int = 8, seed: int = 0) -> tuple[Path, Path]:
    """Returns the parsing set and the folder of backgrounds."""
    rng = np.random.default_rng(seed)
    parsing_set, grounds = folder / "people", folder / "backgrounds"
    for path in (parsing_set / "images", parsing_set / "masks", grounds):
        path.mkdir(parents=True, exist_ok=True)
    (parsing_set / "classes.txt").write_text("\n".join(_CLASS_NAMES) + "\n", encoding="ascii")
    for index in range(people):
        photo, mask = draw_person(rng)
        write_picture(parsing_set / "images" / f"person_{index:03d}.jpg", photo)
        write_picture(parsing_set / "masks" / f"person_{index:03d}.png", mask)
    for index in range(backgrounds):
        write_picture(grounds / f"ground_{index:03d}.jpg", draw_ground(384, 384, rng))
    return parsing_set, grounds


def draw_person(rng: np.random.Generator) -> tuple[Pixels, Pixels]:
    photo = draw_ground(240, 160, rng)
    mask = np.zeros(photo.shape[:2], np.uint8)
    skin = np.array([120, 150, 205]) * rng.uniform(0.4, 1.15)
    shirt, trousers = rng.uniform(20, 250, 3), rng.uniform(10, 170, 3)

    def stroke(name: str, colour: Pixels, start: Pixels, length: float, angle: float, girth: int) -> Pixels:
        end: Pixels = start + length * np.array([math.sin(angle), math.cos(angle)])
        for canvas, value in ((photo, colour.tolist()), (mask, _CLASS_NAMES.index(name))):
            cv2.line(canvas, start.astype(int).tolist(), end.astype(int).tolist(), value, girth)
        return end

    neck = np.array([80.0, 48.0])
    for side, sign in (("left", 1), ("right", -1)):
        knee = stroke("pants", trousers, neck + np.array([9 * sign, 76]), 48, sign * rng.uniform(0, 0.3), 19)
        ankle = stroke("pants", trousers, knee, 46, rng.uniform(-0.2, 0.2), 15)
        stroke(f"{side}-shoe", trousers * 0.3, ankle, 9, sign * 1.2, 12)
        elbow = stroke(
            f"{side}-arm", skin, neck + np.array([20 * sign, 9]), 36, sign * rng.uniform(0.1, 0.6), 13
        )
        stroke(f"{side}-arm", skin, elbow, 34, sign * rng.uniform(-0.2, 0.6), 11)
    stroke("upper-clothes", shirt, neck + np.array([0, 16]), 48, 0, 38)
    stroke("hair", skin * 0.25, neck - np.array([0, 24]), 2, 0, 26)
    stroke("face", skin, neck - np.array([0, 18]), 6, 0, 22)
    return _mottle(photo, rng), mask


def draw_ground(height: int, width: int, rng: np.random.Generator) -> Pixels:
    soil = rng.uniform(70, 150) * np.array([rng.uniform(0.7, 1), rng.uniform(0.9, 1.05), 1])
    relief = cv2.resize(
        rng.uniform(0.6, 1.3, (5, 5, 1)) * soil, (width, height), interpolation=cv2.INTER_CUBIC
    )
    ground: Pixels = np.clip(relief, 0, 255).astype(np.uint8)
    for _ in range(height * width // 600):
        stone = (
            rng.uniform(0, (width, height)).tolist(),
            rng.uniform(3, 26, 2).tolist(),
            rng.uniform(0, 180),
        )
        colour = soil * rng.uniform(0.4, 1.6) + rng.normal(0, 8, 3)
        cv2.fillConvexPoly(ground, cv2.boxPoints(stone).astype(np.int32), colour.tolist(), cv2.LINE_AA)
    return _mottle(ground, rng)


def _mottle(picture: Pixels, rng: np.random.Generator) -> Pixels:
    grain = 1 + 0.05 * rng.standard_normal((*picture.shape[:2], 1), np.float32)
    return np.asarray(np.clip(picture * grain, 0, 255), np.uint8)
