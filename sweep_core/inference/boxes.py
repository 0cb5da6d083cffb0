"""Overlap between boxes, and removal of repeats."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sweep_core.records.detections import Detections

Boxes = NDArray[np.float32]
"""(..., 4): left, top, right, bottom."""


def areas(boxes: Boxes) -> NDArray[np.float32]:
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], np.float32(0))
    area: NDArray[np.float32] = sides[..., 0] * sides[..., 1]
    return area


def intersections(first: Boxes, second: Boxes) -> Boxes:
    """The shared part of each pair; inside out, with no area, where there is none."""
    return np.concatenate(
        [np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:], second[..., 2:])], axis=-1
    )


def iou(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    shared = areas(intersections(first, second))
    return np.asarray(shared / np.maximum(areas(first) + areas(second) - shared, 1e-6), np.float32)


def pairwise_iou(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    return iou(first[:, None], second[None])


def suppress(detections: Detections, max_iou: float) -> Detections:
    """Keeps the best of boxes that overlap, best first."""
    kept = cv2.dnn.NMSBoxes(detections.xywh.tolist(), detections.scores.tolist(), 0, max_iou)
    return detections[np.asarray(kept, np.intp)]
