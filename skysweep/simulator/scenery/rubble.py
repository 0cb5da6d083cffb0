"""Heaps of broken building."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from skysweep.simulator.scenery import noise
from skysweep.simulator.scenery.canvas import PIXELS_PER_M, Canvas, Colour, Cover, Point, moved, palette, pick

CONCRETE = palette("b5b1a8 a39f97 c4c0b6 8f8b84 b0a796")
BRICK = palette("a8684b 9a5c44 b57d5c 8c5a48")
TIMBER = palette("8a6b47 6e553b a5875e 5a4634")
_BELONGINGS = palette("3f68a0 a83c36 dedbd3 2d2d30 4d8069 c9ab4a d0d4d8 7c4a6b")
DUST = palette("aaa294")[0]
_PIECES_PX = 1000
_PIECE_COUNT = 26_000


class Rubble:
    """One large bed of pieces, from which each heap takes a part and colours it afresh."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        centres = rng.uniform(0, _PIECES_PX, (_PIECE_COUNT, 2))
        sizes_px = np.minimum(2.15 / rng.random(_PIECE_COUNT) ** 0.42, 21)
        # Larger pieces mostly lie on top.
        sizes_px = sizes_px[np.argsort(sizes_px * rng.uniform(0.4, 1.6, _PIECE_COUNT))]
        corner_rad = np.arange(5) * 2 * math.pi / 5 + rng.uniform(-0.55, 0.55, (_PIECE_COUNT, 5))
        stretch = rng.uniform(0.75, 1.35, (_PIECE_COUNT, 1))
        corners = np.cos(corner_rad) * stretch + 1j * np.sin(corner_rad) / stretch
        corners *= (sizes_px * np.exp(2j * math.pi * rng.random(_PIECE_COUNT)))[:, None]
        outlines = np.round(np.stack([corners.real, corners.imag], -1) + centres[:, None]).astype(np.int32)
        self._pieces = np.zeros((_PIECES_PX, _PIECES_PX), np.int32)
        for index, outline in enumerate(outlines):
            cv2.fillConvexPoly(self._pieces, outline, index)
        offsets_px = np.indices(self._pieces.shape)[::-1].transpose(1, 2, 0) - centres[self._pieces]
        tilts = rng.normal(0, 0.22, (_PIECE_COUNT, 2))
        tilts[0] = 0
        thickness_px = sizes_px * rng.uniform(0.15, 0.5, _PIECE_COUNT)
        height_px = thickness_px[self._pieces] + (offsets_px * tilts[self._pieces]).sum(-1)
        self._height_m = np.maximum(height_px / PIXELS_PER_M, 0.02).astype(np.float32)
        # A piece shows where the heap is denser than its number, so edges thin out piece by piece.
        thresholds = rng.random(_PIECE_COUNT, np.float32) ** 0.6
        thresholds[0] = 0.95
        self._thresholds = thresholds[self._pieces]

    def paint_heap(self, canvas: Canvas, centre: Point, radius_m: float, peak_m: float, roof: Colour) -> None:
        rng = self._rng
        patch = canvas.patch(centre, min(radius_m * 1.6, _PIECES_PX / PIXELS_PER_M / 2), rng.uniform(0, 3))
        rows, columns = shape = patch.height_m.shape
        if min(shape) < 8:
            return
        lumps = cv2.resize(noise.fractal(rng, (rows // 4, columns // 4), 22), (columns, rows))
        distance = np.sqrt((patch.ahead * 0.95) ** 2 + (patch.aside * 1.12) ** 2) / radius_m
        distance *= 1 + 0.1 * lumps
        dust = np.clip((1.45 - distance) * 1.3, 0, 0.85) * (patch.height_m < 1)
        patch.colour[:] = cv2.blendLinear(patch.colour, np.full_like(patch.colour, DUST), 1 - dust, dust)

        top, left = (rng.integers(_PIECES_PX - side + 1) for side in shape)
        part = np.s_[top : top + rows, left : left + columns]
        density = np.clip((1.42 - distance) / 0.62, 0, 1) ** 1.5
        mound_m = peak_m * np.maximum(1 - distance**2, 0) ** 2 * (1 + 0.12 * lumps)
        colours = self._piece_colours(roof).take(self._pieces[part], axis=0)
        patch.paint(
            density > self._thresholds[part], colours, mound_m + self._height_m[part], 1 + 0.04 * lumps
        )
        for _ in range(round(radius_m**2 * 0.4)):
            place = moved(centre, rng.uniform(0, 2 * math.pi), radius_m * 0.95 * math.sqrt(rng.random()))
            self._paint_wreckage(canvas, place, roof)
        canvas.claim(centre, radius_m, Cover.RUBBLE)

    def _piece_colours(self, roof: Colour) -> np.ndarray:
        rng = self._rng
        materials = (CONCRETE, BRICK, TIMBER, (roof,), _BELONGINGS)
        shares = (1, rng.uniform(0, 0.7) ** 2 * 2, 0.06, 0.12, 0.025)
        weights = np.concatenate([[s / len(m)] * len(m) for m, s in zip(materials, shares, strict=True)])
        colours = rng.choice(np.concatenate(materials), _PIECE_COUNT, p=weights / weights.sum())
        colours = (0.75 * colours + 0.25 * np.array(DUST)) * rng.uniform(0.8, 1.1, (_PIECE_COUNT, 1))
        colours[0] = np.array(DUST) * 0.62
        return np.asarray(np.minimum(colours, 255), np.uint8)

    def _paint_wreckage(self, canvas: Canvas, centre: Point, roof: Colour) -> None:
        """A beam, a slab or a piece of roof, resting on what is there."""
        rng = self._rng
        kind = rng.choice(["beam", "slab", "roof"], p=[0.62, 0.25, 0.13])
        length_m = rng.uniform(1.4, 4.2)
        width_m = rng.uniform(0.1, 0.26) if kind == "beam" else length_m * rng.uniform(0.35, 0.75)
        patch = canvas.patch(centre, length_m * 0.65, rng.uniform(0, 2 * math.pi))
        break_rad = rng.uniform(0, 2 * math.pi)
        ragged = 0.06 * np.sin(patch.aside * 9) + 0.05 * np.sin(patch.ahead * 13)
        across_break = patch.ahead * math.cos(break_rad) + patch.aside * math.sin(break_rad) + ragged
        mask = patch.box(length_m, width_m) & (across_break < length_m * 0.33)
        if not mask.any() or np.ptp(under_m := patch.height_m[mask]) > 2:
            return
        height_m = float(under_m.mean() + under_m.std()) + 0.12 + patch.ahead * rng.normal(0, 0.12)
        height_m += patch.aside * rng.normal(0, 0.15)
        colour = pick(rng, {"beam": TIMBER + CONCRETE[:2], "slab": CONCRETE, "roof": (roof,)}[kind])
        patch.paint(mask, colour, height_m, 1 + 0.1 * np.sin(patch.ahead * 24) if kind == "roof" else 1.0)
