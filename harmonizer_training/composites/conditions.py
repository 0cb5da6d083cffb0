"""What lies between the ground and the stored picture: fog, camera shake and darkness."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from fog_pipeline.synthesis import add_noise, patchy_transmission, scatter
from harmonizer_training.composites.settings import ComposeSettings
from harmonizer_training.pictures.files import Pixels

Condition = Callable[[Pixels], Pixels]


def draw_conditions(
    settings: ComposeSettings, frame: Pixels, smallest_person_px: float, rng: np.random.Generator
) -> dict[str, Condition]:
    """In the order that light meets them. Each does exactly the same to a frame and to its plate."""
    conditions = {}
    # Fog and darkness together leave nothing to see, so they meet only if their shares add up to over 1.
    weather = rng.random()
    if weather < settings.fog_share:
        conditions["fog"] = _fog((frame.shape[0], frame.shape[1]), smallest_person_px, rng)
    if rng.random() < settings.motion_blur_share:
        conditions["motion_blur"] = _motion_blur(smallest_person_px, rng)
    if weather >= 1 - settings.low_light_share:
        conditions["low_light"] = _low_light(frame, rng)
    return conditions


def _fog(shape: tuple[int, int], person_px: float, rng: np.random.Generator) -> Condition:
    transmission = rng.uniform(np.interp(person_px, [10, 50], [0.6, 0.3]), 0.8)
    banks = patchy_transmission(shape, transmission, patchiness=rng.uniform(0, 0.35), seed=_seed(rng))
    blue, green, red = rng.uniform(170, 235) + rng.normal(0, 3, 3)
    return lambda image: scatter(image, banks, (blue, green, red))


def _motion_blur(person_px: float, rng: np.random.Generator) -> Condition:
    # A streak as long as the person would leave a label on nothing.
    reach_px = rng.uniform(1, min(max(0.1 * person_px, 1.2), 4))
    angle = rng.uniform(0, math.pi)
    offsets = np.outer(np.linspace(-reach_px, reach_px, 33), [math.sin(angle), math.cos(angle)])
    radius = math.ceil(reach_px)
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    np.add.at(kernel, tuple(np.rint(offsets + radius).astype(int).T), 1 / len(offsets))
    return lambda image: cv2.filter2D(image, -1, kernel)


def _low_light(frame: Pixels, rng: np.random.Generator) -> Condition:
    # Aims at a mean grey level, so that ground which is dark by day does not go black.
    exposure = min(rng.uniform(30, 60) / max(frame[::16, ::16].mean(), 1), 0.8)
    gamma, seed = rng.uniform(1.0, 1.2), _seed(rng)
    cast = 1 + rng.uniform(-0.08, 0.15) * np.array([1, 0, -1])  # from sodium lamps to dusk
    table = np.rint(255 * exposure * np.outer(np.linspace(0, 1, 256) ** gamma, cast)).astype(np.uint8)
    grain = add_noise(np.full_like(frame, 128), rng.uniform(1.5, 4), seed)
    return lambda image: cv2.addWeighted(cv2.LUT(image, table[None]), 1, grain, 1, -128)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
