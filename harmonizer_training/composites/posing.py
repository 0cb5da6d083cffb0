"""Turns a cut-out into a person lying in a frame: resized, bent, turned, lit and dusty."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from harmonizer_training.composites.classes import Part
from harmonizer_training.composites.cutouts import GROUP_PARTS, Cutout
from harmonizer_training.composites.settings import Group
from harmonizer_training.pictures.files import Pixels

MARGIN_PX = 5
_MID_GREY = 125.0


@dataclass(frozen=True)
class Figure:
    colour: Pixels
    """BGR, uint8."""
    alpha: Pixels
    """0 to 1, float32."""
    stumps: Pixels
    """x, y of points where the pasted parts were cut from the rest of the body."""


def pose(
    cutout: Cutout,
    group: Group,
    length_px: float,
    rng: np.random.Generator,
    *,
    upright: bool,
    head: bool,
    softness_px: float,
) -> Figure:
    """`length_px` is that of the pasted parts along the body."""
    table = np.zeros(256, np.uint8)
    table[list(GROUP_PARTS[group])] = 255
    table[[Part.HEAD, Part.FACE]] = 255 * head
    shown = cv2.LUT(cutout.parts, table)
    if group != "full_body" and rng.random() < 0.2:
        _crop_one_end(shown, rng)
    x, y, width, height = cv2.boundingRect(shown)
    window = np.s_[y : y + height, x : x + width]
    # Colour is kept multiplied by alpha while it is resampled, so that no fringe bleeds in.
    figure = cv2.copyTo(cv2.cvtColor(cutout.pixels[window], cv2.COLOR_BGR2BGRA), shown[window])

    # Seen from above, a standing person is foreshortened.
    girth = rng.uniform(1.0, 1.6) if upright else rng.uniform(0.95, 1.3)
    scale = length_px / max(height, width * girth)
    size = max(2, round(width * girth * scale)), max(2, round(height * scale))
    # Halving is several times quicker than one area resize by an odd factor, and as free of aliasing.
    while figure.shape[0] > 3 * size[1] and figure.shape[1] > 2 * size[0]:
        figure = cv2.resize(figure, (figure.shape[1] // 2, figure.shape[0] // 2))
    shrinks_much = figure.shape[0] > 1.7 * size[1]
    figure = cv2.resize(figure, size, interpolation=cv2.INTER_AREA if shrinks_much else cv2.INTER_LINEAR)
    stumps = (_stumps(cutout.parts, shown) - (x, y)) * (size[0] / width, size[1] / height)
    if not upright:
        figure, stumps = _bend(figure, stumps, rng)

    angle = rng.normal(0, 0.15) if upright else rng.uniform(-math.pi, math.pi)
    return turned(figure, stumps, angle, softness_px, rng)


def turned(
    figure: Pixels, stumps: Pixels, angle: float, softness_px: float, rng: np.random.Generator
) -> Figure:
    """From BGRA with its colour multiplied by alpha. `angle` is in radians, and half are also flipped."""
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    turn *= [rng.choice([-1, 1]), 1]
    extent = np.array(figure.shape[1::-1])
    canvas = np.ceil(np.abs(turn) @ extent).astype(int) + 2 * MARGIN_PX
    shift = (canvas - 1) / 2 - turn @ (extent - 1) / 2
    figure = cv2.warpAffine(figure, np.column_stack([turn, shift]), canvas.tolist())
    if softness_px > 0.3:
        figure = cv2.GaussianBlur(figure, (0, 0), softness_px)
    alpha = cv2.extractChannel(figure, 3) * np.float32(1 / 255)
    colour = cv2.cvtColor(cv2.cvtColor(figure, cv2.COLOR_mRGBA2RGBA), cv2.COLOR_BGRA2BGR)
    return Figure(colour, alpha, stumps @ turn.T + shift)


def _crop_one_end(shown: Pixels, rng: np.random.Generator) -> None:
    _, top, _, height = cv2.boundingRect(shown)
    cut = int(height * rng.uniform(0.1, 0.3))
    start = top if rng.random() < 0.5 else top + height - cut
    shown[start : start + cut] = 0


def _stumps(parts: Pixels, shown: Pixels) -> Pixels:
    step = 3  # every third pixel is ample for placing a stone
    parts, shown = parts[::step, ::step], shown[::step, ::step]
    beside = cv2.dilate(shown, np.ones((5, 5), np.uint8))
    return np.argwhere((beside > shown) & (parts != Part.NONE))[:, ::-1] * step


def _bend(figure: Pixels, stumps: Pixels, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
    """Kinks the body at hip and knee: photographed people stand straight, and the fallen do not."""
    height, width = figure.shape[:2]
    joints = np.array([0, 0.42, 0.7, 1]) * height
    sway = np.concatenate([[0], np.cumsum(np.diff(joints) * rng.normal(0, [0.1, 0.25, 0.35]))])
    sway -= sway.min()
    rows = np.arange(height, dtype=np.float32)
    columns = np.arange(width + math.ceil(sway.max()), dtype=np.float32)
    map_x = columns - np.interp(rows, joints, sway).astype(np.float32)[:, None]
    map_y = np.repeat(rows[:, None], len(columns), axis=1)
    moved = stumps + np.outer(np.interp(stumps[:, 1], joints, sway), [1, 0])
    return cv2.remap(figure, map_x, map_y, cv2.INTER_LINEAR), moved


def light(figure: Figure, ground: Pixels, match: float, dusty: bool, rng: np.random.Generator) -> Pixels:
    """The figure's final colours, on ground whose mean colour is `ground`."""
    grey = ground.sum() / 3
    exposure = min(max(grey / _MID_GREY, 0.4), 1.2) ** match * rng.uniform(0.8, 1.2)
    gain = exposure * ((ground + 20) / (grey + 20)) ** (0.4 * match)
    contrast = rng.uniform(0.75, 1.2)
    colour = cv2.transform(figure.colour, _per_channel(gain * contrast, gain * 100 * (1 - contrast)))
    if not dusty:
        return colour
    dust = cv2.transform(colour, _per_channel(0, (ground + grey) / 2 * rng.uniform(1.0, 1.3)))
    patches = rng.uniform(0.5, 1.3, (4, 4)) * rng.uniform(0.15, 0.45)
    cover = cv2.resize(patches.astype(np.float32), figure.alpha.shape[::-1])
    return cv2.blendLinear(dust, colour, cover, 1 - cover)


def _per_channel(gain: Pixels | float, offset: Pixels) -> Pixels:
    matrix = np.eye(3, 4)
    matrix[:, :3] *= gain
    matrix[:, 3] = offset
    return matrix
