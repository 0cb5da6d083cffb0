"""Writes the masks of a clip to a folder."""

from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import cv2

from fog_pipeline.clips import Skip, clip_frames
from fog_pipeline.motion import Motion, MotionDetector
from fog_pipeline.side_by_side import SideBySide
from sweep_core.errors import InputError
from sweep_core.records.frame import Image

VIDEO_NAME = "side_by_side.mp4"


@dataclass
class MaskCounts:
    frames: int = 0
    with_movement: int = 0
    problems: Counter[str] = field(default_factory=Counter)


def write_masks(source: Path, out: Path, detector: MotionDetector, video: bool, skip: Skip) -> MaskCounts:
    """One frame is written while the next is compared."""
    if out.exists() and (not out.is_dir() or (source.exists() and out.samefile(source))):
        raise InputError(f"{out}: --out must be a folder, and not the one that holds the frames")
    counts, film = MaskCounts(), SideBySide(out / VIDEO_NAME)
    writing: Future[None] | None = None

    def write(stem: str, time_s: float, image: Image, motion: Motion) -> None:
        out.mkdir(parents=True, exist_ok=True)
        (out / f"{stem}.png").write_bytes(cv2.imencode(".png", motion.mask)[1].tobytes())
        if video:
            film.add(image, motion, time_s)

    with closing(film), ThreadPoolExecutor(1) as writer:
        for item in clip_frames(source):
            if isinstance(item, str):
                skip(item)
                continue
            motion = detector.update(item[2])
            if writing:
                writing.result()
            writing = writer.submit(write, *item, motion)
            counts.frames += 1
            counts.with_movement += len(motion.boxes) > 0
            counts.problems.update([motion.problem] if motion.problem else [])
        if writing is None:
            raise InputError(f"{source}: no frame can be read")
        writing.result()
    return counts
