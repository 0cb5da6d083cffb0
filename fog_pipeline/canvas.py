"""Holds the ground still under a moving camera.

Each frame is warped onto a canvas of its own size that is fixed to the ground. The models scroll by whole
pixels to keep it centred, and are warped only when the camera has turned or climbed too far for that.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sweep_core.geo.registration import Homography, map_points
from sweep_core.records.frame import Image

STILL_PX = 0.35
"""Less than this is the alignment's own error."""
MAX_OVERHANG_SHARE = 0.04


@dataclass(frozen=True)
class CanvasMove:
    """What the models must do to stay on the canvas."""

    right: int = 0
    down: int = 0
    warp: Homography | None = None


class GroundCanvas:
    def __init__(self, height: int, width: int) -> None:
        self._size = (width, height)
        self._corners = np.array([[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]], float)
        self._from_frame: Homography = np.eye(3)
        self.is_warped = False

    def follow(self, step: Homography) -> CanvasMove:
        """`step` takes the last frame's pixels to the new frame's."""
        from_frame = self._from_frame @ np.linalg.inv(step)
        right, down = (-round(shift) for shift in self._strays(from_frame).mean(axis=0))
        self._from_frame = np.array([[1, 0, right], [0, 1, down], [0, 0, 1]]) @ from_frame / from_frame[2, 2]
        stray_px = np.abs(self._strays(self._from_frame)).max()
        if stray_px > MAX_OVERHANG_SHARE * max(self._size):
            self._from_frame, self.is_warped = np.eye(3), False
            return CanvasMove(warp=np.asarray(np.linalg.inv(from_frame), np.float64))
        self.is_warped = bool(stray_px > STILL_PX)
        return CanvasMove(right, down)

    def place(self, image: Image) -> Image:
        if not self.is_warped:
            return image
        placed = cv2.warpPerspective(image, self._from_frame, self._size, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(placed, np.uint8)

    def covered(self) -> Image:
        """255 where the frame lies on the canvas."""
        if not self.is_warped:
            return np.full(self._size[::-1], 255, np.uint8)
        inset = self._corners + np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
        outline = np.round(map_points(self._from_frame, inset)).astype(np.int32)
        return np.asarray(cv2.fillConvexPoly(np.zeros(self._size[::-1], np.uint8), outline, (255,)), np.uint8)

    def to_frame(self) -> Homography:
        return np.asarray(np.linalg.inv(self._from_frame), np.float64) if self.is_warped else np.eye(3)

    def _strays(self, homography: Homography) -> Homography:
        return np.asarray(map_points(homography, self._corners) - self._corners, np.float64)
