"""The boxes and scores of one frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep_core.records.base import Box


@dataclass(frozen=True)
class Detections:
    """Parallel arrays: `xyxy` is (N, 4) in pixels, with 0,0 at the image's corner; `scores` is (N,)."""

    xyxy: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 4), np.float32))
    scores: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))

    def __post_init__(self) -> None:
        if self.scores.ndim != 1 or self.xyxy.shape != (len(self.scores), 4):
            raise ValueError(f"boxes {self.xyxy.shape} do not match scores {self.scores.shape}")

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: NDArray[Any] | np.bool_ | slice) -> "Detections":
        return Detections(self.xyxy[rows], self.scores[rows])

    @property
    def xywh(self) -> NDArray[np.float32]:
        return np.hstack([self.xyxy[:, :2], self.xyxy[:, 2:] - self.xyxy[:, :2]])

    @property
    def centres(self) -> NDArray[np.float32]:
        return (self.xyxy[:, :2] + self.xyxy[:, 2:]) / np.float32(2)

    def as_lists(self) -> tuple[list[Box], list[float]]:
        """Boxes as x, y, width and height, and scores, without the digits that are only noise."""
        boxes = [(x, y, w, h) for x, y, w, h in self.xywh.astype(float).round(2).tolist()]
        return boxes, self.scores.astype(float).round(6).tolist()

    @staticmethod
    def joined(parts: Sequence["Detections"]) -> "Detections":
        if not parts:
            return Detections()
        return Detections(np.vstack([p.xyxy for p in parts]), np.concatenate([p.scores for p in parts]))
