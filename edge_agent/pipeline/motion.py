"""How the ground moved through the picture from one frame to the next."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_agent.pipeline.picture_checks import is_cut
from sweep_core.geo.registration import FrameAligner, Homography, map_points
from sweep_core.geo.terrain import Terrain
from sweep_core.geo.view import View
from sweep_core.records.frame import Frame

Points = NDArray[np.float64]
"""(N, 2) pixels."""

# A pose this vague, as from a gimbal that does not report, says less than the pictures do.
MAX_YAW_SIGMA_DEG = 30
MAX_TILT_SIGMA_DEG = 10
MIN_GROUND_POINTS = 8

_SHARES = np.linspace(0.1, 0.9, 5)
_GRID = np.stack(np.meshgrid(_SHARES, _SHARES), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class Step:
    homography: Homography | None
    """From the previous frame's pixels to this one's, by way of the ground; None where unknown."""
    skipped_ground: bool = False
    """The poses say that the two frames have no ground in common."""
    is_cut: bool = False
    """With no poses, the pictures neither match nor look alike from afar, as in a time-lapse."""


def size_of(frame: Frame) -> NDArray[np.float64]:
    return np.array(frame.image.shape[1::-1], np.float64)


def stream_time_s(frame: Frame) -> float:
    if frame.stream_time_s is None:
        raise ValueError(f"{frame.name} is not a frame of a stream")
    return frame.stream_time_s


class GroundMotion:
    """Goes by the poses where they are good, and by the pictures otherwise."""

    def __init__(self, terrain: Terrain | None) -> None:
        self._terrain = terrain
        self._aligner = FrameAligner()
        self._aligned: Frame | None = None
        self._previous: Frame | None = None
        self._previous_ground: NDArray[np.float64] | None = None

    def follow(self, frame: Frame) -> Step:
        previous, self._previous = self._previous, frame
        ground, self._previous_ground = self._previous_ground, None
        view = self._view(frame)
        if view is not None:
            here = view.to_ground(_GRID * size_of(frame))
            if np.isfinite(here[:, 0]).sum() >= MIN_GROUND_POINTS:
                self._previous_ground = here
        if previous is None or previous.image.shape != frame.image.shape:
            return Step(None)
        if view is not None and ground is not None and self._previous_ground is not None:
            return _by_pose(ground, view, size_of(frame))
        if self._aligned is not previous:
            self._aligner.align(previous.image)
        self._aligned = frame
        homography = self._aligner.align(frame.image).homography
        return Step(homography, is_cut=homography is None and is_cut(frame.image, previous.image))

    def _view(self, frame: Frame) -> View | None:
        pose = frame.pose
        if frame.camera is None or pose is None:
            return None
        if pose.yaw_sigma_deg > MAX_YAW_SIGMA_DEG or pose.tilt_sigma_deg > MAX_TILT_SIGMA_DEG:
            return None
        return View(frame.camera, pose, self._terrain)


def _by_pose(earlier_ground: NDArray[np.float64], view: View, size: NDArray[np.float64]) -> Step:
    on_ground = np.isfinite(earlier_ground[:, 0])
    before = (_GRID * size)[on_ground]
    after = view.to_pixels(earlier_ground[on_ground, 0], earlier_ground[on_ground, 1])
    # The grid stops a tenth short of the frame's edge, so the frames overlap until it is that far outside.
    skipped_ground = not inside(after, size, margin_px=-0.1 * size).any()
    known = np.isfinite(after[:, 0])
    if skipped_ground or known.sum() < MIN_GROUND_POINTS:
        return Step(None, skipped_ground=skipped_ground)
    homography, _ = cv2.findHomography(before[known], after[known])
    return Step(None if homography is None else np.asarray(homography, np.float64))


def inside(points: Points, size: NDArray[np.float64], margin_px: float | Points = 0) -> NDArray[np.bool_]:
    return np.asarray(((points >= margin_px) & (points <= size - margin_px)).all(axis=-1))


class Travel:
    """How far the picture has moved on since a chosen frame."""

    def __init__(self) -> None:
        self.marked_s = -np.inf
        self.unknown = True
        """Some of the movement since the mark could not be measured."""
        self._to_marked: Homography = np.eye(3)

    def mark(self, time_s: float) -> None:
        self.marked_s, self.unknown, self._to_marked = time_s, False, np.eye(3)

    def advance(self, step: Step) -> None:
        if step.homography is None:
            self.unknown = True
        else:
            self._to_marked = self._to_marked @ np.linalg.inv(step.homography)

    def frames(self, size: NDArray[np.float64]) -> float:
        """In frame widths or heights, for the picture's faster part: in an oblique one, the near ground."""
        moved = np.abs(map_points(self._to_marked, _GRID * size) / size - _GRID).max(axis=1)
        return float(np.sort(moved)[len(moved) * 3 // 4])
