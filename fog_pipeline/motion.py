"""Finds what moves in a video, from a still camera or a moving one."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from fog_pipeline.background import Background, Evidence
from fog_pipeline.canvas import GroundCanvas
from fog_pipeline.depth import correlation
from fog_pipeline.settings import DEFAULT, MotionSettings
from sweep_core.geo.registration import (
    FrameAligner,
    Homography,
    Registration,
    enlargement,
    halved,
    map_points,
    rescaled,
)
from sweep_core.records.frame import Image

Camera = Literal["auto", "still", "moving"]
"""`still` never aligns. `moving` trusts only an alignment. `auto` lets a camera that was still stay so."""

MAX_MOVING_SHARE = 0.4
MAX_EXPOSURE_JUMP = 1.15
_STILL_AFTER_FRAMES = 10
_STARTS_MOVING_PX = 0.6
_QUARTERS = np.array([[1, 1], [3, 1], [1, 3], [3, 3]]) / 4


@dataclass(frozen=True)
class Motion:
    """What one frame showed, in its own pixels."""

    size: tuple[int, int]
    """Width and height."""
    evidence: Evidence
    canvas_to_frame: Homography
    step: Homography | None = None
    """From the previous frame to this one; None where the models started again."""
    problem: str | None = None
    """Why nothing is proposed."""
    boxes: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 4), np.float32))
    """Left, top, right and bottom of each moving region."""

    @cached_property
    def mask(self) -> Image:
        """255 where something moves, and 0 elsewhere."""
        if not self.evidence.mask.any():
            return np.zeros(self.size[::-1], np.uint8)
        placed = self._in_frame(self.evidence.mask, self.size)
        return np.asarray(cv2.threshold(placed, 127, 255, cv2.THRESH_BINARY)[1], np.uint8)

    @cached_property
    def depth(self) -> Image:
        """Transmission: bright is near."""
        return self.depth_at(self.size)

    def depth_at(self, size: tuple[int, int]) -> Image:
        return self._in_frame(self.evidence.depth, size)

    def _in_frame(self, plane: Image, size: tuple[int, int]) -> Image:
        to_size = np.diag([*np.divide(size, self.size), 1]) @ self.canvas_to_frame
        return np.asarray(
            cv2.warpPerspective(plane, to_size, size, borderMode=cv2.BORDER_REPLICATE), np.uint8
        )


class MotionDetector:
    """Takes colour or grey frames in order. It needs to have seen a place three times before it judges it."""

    def __init__(self, settings: MotionSettings = DEFAULT, camera: Camera = "auto") -> None:
        self._settings, self._camera = settings, camera
        self._aligner = FrameAligner()
        self._previous: Image | None = None
        self._size = (0, 0)
        self._still_frames = _STILL_AFTER_FRAMES
        self._held_back: Homography = np.eye(3)
        self._models: tuple[GroundCanvas, Background] | None = None

    def update(self, image: Image) -> Motion:
        size = (image.shape[1], image.shape[0])
        small, reduction = _reduced(image, self._settings.working_side_px)
        registration = self._align(small, size)
        step, problem = registration.homography, registration.failure
        if step is not None and self._models is not None:
            canvas, background = self._models
            background.move(canvas.follow(step))
            camera_moves = self._still_frames < _STILL_AFTER_FRAMES
            evidence = background.observe(canvas.place(small), canvas.covered(), camera_moves)
            if cv2.countNonZero(evidence.mask) <= MAX_MOVING_SHARE * evidence.mask.size:
                to_frame = enlargement(reduction) @ canvas.to_frame()
                boxes = _boxes(evidence, to_frame, size)
                return Motion(size, evidence, to_frame, rescaled(step, reduction), boxes=boxes)
            problem = "too much of the picture changed at once"
        self._held_back = np.eye(3)
        canvas, background = self._models = (
            GroundCanvas(*small.shape[:2]),
            Background(small.shape, self._settings),
        )
        evidence = background.observe(small, canvas.covered(), camera_moves=False)
        return Motion(size, evidence, enlargement(reduction), problem=problem)

    def _align(self, small: Image, size: tuple[int, int]) -> Registration:
        grey = np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8)
        previous, self._previous = self._previous, grey
        resized, self._size = size != self._size, size
        aligned = (
            Registration(None, "the scene changed") if self._camera == "still" else self._aligner.align(grey)
        )
        if previous is None or resized:
            return Registration(None, None if previous is None else "the frame size changed")
        darker, brighter = sorted(cv2.mean(picture)[0] for picture in (previous, grey))
        if aligned.homography is not None and brighter > MAX_EXPOSURE_JUMP * darker + 2:
            return Registration(None, "the exposure jumped")
        was_still = self._camera != "moving" and self._still_frames >= _STILL_AFTER_FRAMES
        if aligned.homography is None and was_still and _is_same_view(previous, grey):
            return Registration(np.eye(3))
        if aligned.homography is None:
            return aligned
        return Registration(self._steadied(aligned.homography, grey.shape))

    def _steadied(self, step: Homography, shape: tuple[int, ...]) -> Homography:
        """Holds back a still camera's steps until they add up to more than a large mover could feign."""
        step = step @ self._held_back
        points = _QUARTERS * shape[::-1]
        travel_px = np.hypot(*(map_points(step, points) - points).T).mean()
        if self._still_frames >= _STILL_AFTER_FRAMES and travel_px < _STARTS_MOVING_PX:
            self._held_back = step
            return np.eye(3)
        self._held_back, self._still_frames = np.eye(3), 0 if travel_px > 1e-6 else self._still_frames + 1
        return step


def _reduced(image: Image, side_px: int) -> tuple[Image, float]:
    """In colour and no longer than `side_px`, and how many times smaller that is."""
    reduction = 1.0
    while max(image.shape[:2]) >= 2 * side_px and min(image.shape[:2]) > 1:
        image, reduction = halved(image), 2 * reduction
    if (scale := side_px / max(image.shape[:2])) < 1 and min(image.shape[:2]) > 1:
        image, reduction = (
            np.asarray(cv2.resize(image, None, fx=scale, fy=scale), np.uint8),
            reduction / scale,
        )
    if image.ndim == 2:
        image = np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), np.uint8)
    return image, reduction


def _is_same_view(earlier: Image, later: Image) -> bool:
    """Whether the two look alike from afar, or hardly differ at all."""
    size = (max(1, earlier.shape[1] // 8), max(1, earlier.shape[0] // 8))
    coarse = (
        cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.float32) for grey in (earlier, later)
    )
    before, after = (plane - cv2.blur(plane, (7, 7)) for plane in coarse)
    return bool(correlation(before, after) > 0.6 or np.percentile(np.abs(after - before), 85) < 2)


def _boxes(evidence: Evidence, to_frame: Homography, size: tuple[int, int]) -> NDArray[np.float32]:
    corners = np.array([region.box for region in evidence.regions], np.float64).reshape(-1, 2)
    # Boxes count from the picture's corner, and homographies from the centre of its first pixel.
    placed = (map_points(to_frame, corners - 0.5) + 0.5).clip(0, size).reshape(-1, 4).astype(np.float32)
    return np.asarray(placed[(placed[:, 2:] > placed[:, :2]).all(axis=1)], np.float32)
