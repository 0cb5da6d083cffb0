"""Time per 720p frame of the whole fog stage, beside OpenCV's KNN on the same frames."""

import time

import cv2
import numpy as np
from support.outside_data import DATA

from benchmarks.fog_scenes import flight, shows
from edge_agent.pipeline.fog_stage import FogStage
from fog_pipeline.haze import measure_haze
from sweep_core.records.frame import Frame

FRAMES = 60
WARM_UP = 20


def timed(work, inputs):
    """The mean milliseconds after the warm-up, so that rare costly frames count, and the results."""
    results = [work(item) for item in inputs[:WARM_UP]]
    started = time.perf_counter()
    results += [work(item) for item in inputs[WARM_UP:]]
    return 1000 * (time.perf_counter() - started) / (len(inputs) - WARM_UP), results


def compare(camera, images, places):
    # At four frames a second the stage skips nothing, not even the gate.
    frames = [Frame("0" * 16, image, "flight", index, index / 4) for index, image in enumerate(images)]
    for threads in (1, 2):
        cv2.setNumThreads(threads)
        stage_ms, findings = timed(FogStage().observe, frames)
        knn_ms, _ = timed(cv2.createBackgroundSubtractorKNN().apply, images)
        held = [shows(found.movements.xyxy, place) for found, place in zip(findings, places, strict=True)]
        print(
            f"{camera} camera, {threads} threads: stage {stage_ms:.1f} ms, KNN {knn_ms:.1f} ms, "
            f"ratio {knn_ms / stage_ms:.2f}; the 16 px mover is reported in {sum(map(np.any, held))} of "
            f"{FRAMES} frames, with {sum((~boxes).sum() for boxes in held)} false boxes"
        )


def main():
    ground = cv2.imread(str(DATA / "flight/brighton/DJI_0020.JPG"))
    # KNN is several times quicker on a still picture, so that is the harder comparison.
    for camera, path in (("moving", {}), ("still", {"speed_px": 0, "turn_deg": 0})):
        images, places = zip(*flight(ground, FRAMES, **path), strict=True)
        compare(camera, images, places)
    cv2.setNumThreads(1)
    for size in ((1280, 720), (3840, 2160)):
        frames = [cv2.resize(image, size) for image in images[:5]] * 12
        print(f"gate at {size[0]}x{size[1]}: {timed(measure_haze, frames)[0]:.2f} ms")


if __name__ == "__main__":
    main()
