"""The frames of a folder or a video, in order."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from sweep_core.errors import InputError
from sweep_core.formats.pictures.photo_file import read_picture
from sweep_core.formats.pictures.suffixes import PHOTO_SUFFIXES
from sweep_core.inference.look_ahead import look_ahead
from sweep_core.records.frame import Image

FOLDER_FRAMES_PER_S = 10.0
DECODING_LANES = 2

Skip = Callable[[str], None]
"""Is told of each file or stretch of video that cannot be read."""


def numbered_pictures(folder: Path) -> list[Path]:
    """In the order in which a person counts: 2 comes before 10."""
    paths = [p for p in folder.iterdir() if p.suffix.lower() in PHOTO_SUFFIXES and not p.name.startswith(".")]
    if not paths:
        raise InputError(f"{folder}: holds no pictures")
    stem, count = Counter(path.stem for path in paths).most_common(1)[0]
    if count > 1:
        raise InputError(f"{folder}: {count} pictures are named {stem}, and each frame needs its own name")
    return sorted(
        paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(30), path.stem.lower())
    )


def read_named(path: Path) -> Image:
    try:
        return read_picture(path)[0]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def clip_frames(path: Path) -> Iterator[tuple[str, float, Image] | str]:
    """Each frame with its stem and its second; and for what cannot be read, a description.

    A video's stems are its frame numbers, from 0.
    """
    return look_ahead(_decoded, _undecoded(path), DECODING_LANES)


def _decoded(item: tuple[str, float, Callable[[], Image]] | str) -> tuple[str, float, Image] | str:
    try:
        return item if isinstance(item, str) else (item[0], item[1], item[2]())
    except InputError as error:
        return str(error)


def _undecoded(path: Path) -> Iterator[tuple[str, float, Callable[[], Image]] | str]:
    if path.is_dir():
        for index, picture in enumerate(numbered_pictures(path)):
            yield picture.stem, index / FOLDER_FRAMES_PER_S, partial(read_named, picture)
        return
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.suffix.lower() in PHOTO_SUFFIXES:
        raise InputError(f"{path}: one picture shows no movement; give its folder, or a video")
    from sweep_core.formats.pictures.video_file import VideoFile, upright  # Photos need no FFmpeg.

    try:
        for item in VideoFile(path).frames():
            if isinstance(item, str):
                yield f"{path}: {item}"
            else:
                index, time_s, frame = item
                yield f"{index:06}", time_s, partial(upright, frame)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
