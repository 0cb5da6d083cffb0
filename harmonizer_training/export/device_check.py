"""How fast each backend on this device runs a bundle, and whether it gives the original's answers."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sweep_core.errors import SkysweepError
from sweep_core.inference.backends import open_backend, ways_to_run
from sweep_core.inference.boxes import pairwise_iou
from sweep_core.inference.bundle import Bundle
from sweep_core.inference.detector import Detector
from sweep_core.records.detections import Detections
from sweep_core.records.frame import Image

# Boxes this near the threshold come and go with any rounding.
CLEAR_MARGIN = 0.1
SAME_BOX_IOU = 0.7


@dataclass(frozen=True)
class BackendCheck:
    backend: str
    network: str
    frames_per_s: float = 0
    matched: int = 0
    expected: int = 0
    """The boxes that the original network clearly finds on ONNX Runtime, of which `matched` were found."""
    failure: str | None = None


def check_backends(bundle: Bundle, images: Sequence[Image], seconds: float) -> Iterator[BackendCheck]:
    with Detector(bundle, "onnxruntime") as reference:
        expected = [
            reference.detect(image, min_score=bundle.manifest.threshold + CLEAR_MARGIN) for image in images
        ]
    for backend, network in ways_to_run(bundle):
        try:
            with Detector(bundle, open_backend(backend, bundle, network=network)) as detector:
                matched = sum(map(_matched, expected, map(detector.detect, images)))
                rate = _frames_per_s(detector, images, seconds)
            yield BackendCheck(backend, network.name, rate, matched, sum(map(len, expected)))
        except SkysweepError as error:
            yield BackendCheck(backend, network.name, failure=str(error))


def _matched(expected: Detections, found: Detections) -> int:
    return int(np.sum(pairwise_iou(expected.xyxy, found.xyxy).max(axis=1, initial=0) >= SAME_BOX_IOU))


def _frames_per_s(detector: Detector, images: Sequence[Image], seconds: float) -> float:
    """With a frame in hand for each lane, as in a scan."""
    started, under_way, frames = time.perf_counter(), [], 0
    while frames < detector.backend.lanes or time.perf_counter() - started < seconds:
        image = images[frames % len(images)]
        under_way.append(detector.submit(image, detector.plan((0, 0, image.shape[1], image.shape[0]))))
        frames += 1
        if len(under_way) > detector.backend.lanes:
            under_way.pop(0)()
    for wait in under_way:
        wait()
    return frames / (time.perf_counter() - started)
