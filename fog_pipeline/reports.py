"""What `fog haze` and `fog motion` do with files."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import cv2

from fog_pipeline.clips import clip_frames
from fog_pipeline.haze import CLEAR, Haze, HazeGate, measure_haze
from sweep_core.errors import InputError
from sweep_core.formats.pictures.listing import Entry, list_entries
from sweep_core.formats.pictures.photo_file import read_picture

if TYPE_CHECKING:
    from fog_pipeline.motion import MotionDetector

VIDEO_NAME = "side_by_side.mp4"

Skip = Callable[[str], None]
"""Is told of each file or stretch of video that cannot be read."""


def judge_files(paths: Sequence[Path], every_frame: bool, skip: Skip) -> Iterator[tuple[str, Haze]]:
    """One folder's files are named from it, and with several paths each name starts with its own."""
    given = {path.resolve(): path for path in paths}
    for entry in list_entries(paths):
        if entry.path in given:
            name = str(given[entry.path])
        else:
            folders = [given[parent] for parent in entry.path.parents if parent in given]
            name = (folders[-1] / entry.name).as_posix() if len(paths) > 1 and folders else entry.name
        try:
            if entry.kind == "video":
                yield from _judge_video(entry, name, every_frame, skip)
            elif entry.kind == "photo":
                image, spectrum = read_picture(entry.path)
                yield name, CLEAR if spectrum == "thermal" else measure_haze(image)
            else:
                skip(f"{name}: {entry.reason}")
        except InputError as error:
            skip(str(error) if entry.kind == "video" else f"{name}: {error}")


def _judge_video(entry: Entry, name: str, every_frame: bool, skip: Skip) -> Iterator[tuple[str, Haze]]:
    gate, judged = HazeGate(), []
    for item in clip_frames(entry.path):
        if isinstance(item, str):
            skip(item)
            continue
        stem, time_s, image = item
        judged.append(gate.update(image, time_s))
        if every_frame:
            yield f"{name}#{int(stem)}", judged[-1]
    if judged and not every_frame:
        mostly_hazy = fmean(haze.hazy for haze in judged) >= 0.5
        yield name, Haze(fmean(h.score for h in judged), mostly_hazy, fmean(h.contrast_left for h in judged))


@dataclass
class MaskCounts:
    frames: int = 0
    with_movement: int = 0
    problems: Counter[str] = field(default_factory=Counter)


def write_masks(source: Path, out: Path, detector: "MotionDetector", video: bool, skip: Skip) -> MaskCounts:
    from fog_pipeline.side_by_side import SideBySide

    if out.exists() and (not out.is_dir() or (source.exists() and out.samefile(source))):
        raise InputError(f"{out}: --out must be a folder, and not the one that holds the frames")
    counts, film = MaskCounts(), None
    with ExitStack() as stack:
        for item in clip_frames(source):
            if isinstance(item, str):
                skip(item)
                continue
            if not counts.frames:
                out.mkdir(parents=True, exist_ok=True)
                film = stack.enter_context(closing(SideBySide(out / VIDEO_NAME))) if video else None
            stem, time_s, image = item
            motion = detector.update(image)
            (out / f"{stem}.png").write_bytes(cv2.imencode(".png", motion.mask)[1].tobytes())
            if film:
                film.add(image, motion, time_s)
            counts.frames += 1
            counts.with_movement += len(motion.boxes) > 0
            counts.problems.update([motion.problem] if motion.problem else [])
    if not counts.frames:
        raise InputError(f"{source}: no frame can be read")
    return counts
