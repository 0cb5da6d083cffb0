"""Runs a bundle over labelled images with the runtime that flies, and scores what it found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from numpy.typing import NDArray

from harmonizer_training.datasets.labelled import LabelledImage
from harmonizer_training.progress import Progress
from sweep_core.inference.boxes import pairwise_iou
from sweep_core.inference.detector import Detector
from sweep_core.inference.look_ahead import look_ahead
from sweep_core.inference.scales import scale_without_pose
from sweep_core.records.detections import Detections

MIN_SCORE = 0.01
# A box this close puts the person in front of a responder, though COCO's measures would call it a miss.
FOUND_IOU = 0.3
_IOUS = np.array([FOUND_IOU, *np.linspace(0.5, 0.95, 10)])


class Matches(NamedTuple):
    person_scores: NDArray[np.float32]
    """0 for a person whom no box found."""
    false: Detections


@dataclass(frozen=True)
class SearchedImage:
    truth: LabelledImage
    found: Detections
    """Best first."""

    @cached_property
    def matches(self) -> Matches:
        overlaps = pairwise_iou(self.found.xyxy, self.truth.xyxy)
        person_scores = np.zeros(len(self.truth.xyxy), np.float32)
        false = np.ones(len(self.found), bool)
        for box in np.flatnonzero((overlaps >= FOUND_IOU).any(axis=1)):
            free = overlaps[box] * (person_scores == 0)
            if free.max() >= FOUND_IOU:
                person_scores[free.argmax()], false[box] = self.found.scores[box], False
        return Matches(person_scores, self.found[false])

    @property
    def strays(self) -> Detections:
        """The boxes that touch nobody. Unlike loose and repeated boxes, they do not multiply in a crowd."""
        return self.found[~pairwise_iou(self.found.xyxy, self.truth.xyxy).any(axis=1)]


@dataclass(frozen=True)
class OperatingPoint:
    recall: float
    false_alarms_per_frame: float


@dataclass(frozen=True)
class Measurement:
    """Figures that need people are NaN where there are none."""

    images: Sequence[SearchedImage]

    @property
    def ap(self) -> float:
        return float(self._precisions[1:].mean())

    @property
    def ap50(self) -> float:
        return float(self._precisions[1])

    @property
    def ap30(self) -> float:
        """At FOUND_IOU, where it hardly matters how tightly the labels were drawn."""
        return float(self._precisions[0])

    @cached_property
    def person_scores(self) -> NDArray[np.float32]:
        return np.concatenate([image.matches.person_scores for image in self.images])

    @cached_property
    def person_lengths_px(self) -> NDArray[np.float32]:
        boxes = np.vstack([image.truth.xyxy for image in self.images])
        return np.asarray((boxes[:, 2:] - boxes[:, :2]).max(axis=1))

    @cached_property
    def false_scores(self) -> NDArray[np.float32]:
        return np.concatenate([image.matches.false.scores for image in self.images])

    @cached_property
    def _stray_scores(self) -> NDArray[np.float32]:
        return np.concatenate([image.strays.scores for image in self.images])

    def strays_per_megapixel(self, threshold: float) -> float:
        megapixels = sum(image.truth.megapixels for image in self.images)
        return int((self._stray_scores >= threshold).sum()) / megapixels

    def at(self, threshold: float, lengths_px: tuple[float, float] = (0, np.inf)) -> OperatingPoint:
        """Recall is that of the people from the first length up to the second."""
        scores = self.person_scores[self.sized(lengths_px)]
        recall = float((scores >= threshold).mean()) if len(scores) else np.nan
        return OperatingPoint(recall, int((self.false_scores >= threshold).sum()) / len(self.images))

    def sized(self, lengths_px: tuple[float, float]) -> NDArray[np.bool_]:
        return (self.person_lengths_px >= lengths_px[0]) & (self.person_lengths_px < lengths_px[1])

    @cached_property
    def _precisions(self) -> NDArray[np.float64]:
        """COCO's average precision at each of _IOUS."""
        if not len(self.person_scores):
            return np.full(len(_IOUS), np.nan)
        people, boxes = [], []
        for number, image in enumerate(self.images):
            common = {"image_id": number, "category_id": 1}
            for left, top, right, bottom in image.truth.xyxy.tolist():
                size = (right - left, bottom - top)
                people.append(common | {"bbox": [left, top, *size], "area": size[0] * size[1], "iscrowd": 0})
            for box, score in zip(image.found.xywh.tolist(), image.found.scores.tolist(), strict=True):
                boxes.append(common | {"bbox": box, "score": score})
        if not boxes:
            return np.zeros(len(_IOUS))
        truth = COCO(
            {
                "images": [{"id": number} for number in range(len(self.images))],
                "annotations": [person | {"id": number} for number, person in enumerate(people, 1)],
                "categories": [{"id": 1, "name": "person"}],
            }
        )
        scoring = COCOeval_faster(truth, truth.loadRes(boxes), "bbox")
        scoring.params.iouThrs = _IOUS
        scoring.evaluate()
        scoring.accumulate()
        # By overlap and recall, for the one class, all sizes, and a hundred boxes an image.
        return np.asarray(scoring.eval["precision"][:, :, 0, 0, -1].mean(axis=1))


def search(
    detector: Detector,
    images: Sequence[LabelledImage],
    min_score: float = MIN_SCORE,
    scale: float | None = None,
    progress: Progress | None = None,
) -> Measurement:
    """With no `scale`, each image gets that at which a scan would search it."""

    def searched(image: LabelledImage) -> SearchedImage:
        pixels = image.read()
        enlargement = scale or scale_without_pose(pixels, image.spectrum, detector.bundle.manifest.person_px)
        return SearchedImage(image, detector.detect(pixels, enlargement, min_score))

    results = []
    for result in look_ahead(searched, images, detector.backend.lanes):
        results.append(result)
        if progress:
            progress(len(results), len(images))
    return Measurement(results)


def search_parts(
    detector: Detector,
    parts: Mapping[str, Sequence[LabelledImage]],
    min_score: float = MIN_SCORE,
    scale: float | None = None,
    progress: Progress | None = None,
) -> dict[str, Measurement]:
    everything = [image for images in parts.values() for image in images]
    searched = iter(search(detector, everything, min_score, scale, progress).images)
    return {name: Measurement([next(searched) for _ in images]) for name, images in parts.items()}
