"""Finds the photos and videos under the paths that a user gave."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sweep_core.errors import InputError
from sweep_core.formats.pictures.photo_file import peek
from sweep_core.formats.pictures.suffixes import PHOTO_SUFFIXES, UNREADABLE_SUFFIXES, VIDEO_SUFFIXES

# A card's own thumbnails and a system's litter, which would be searched as small, unplaced photos.
IGNORED_FOLDERS = {"thm", "thumbnails", "__macosx", "$recycle.bin", "system volume information"}


@dataclass(frozen=True)
class Entry:
    path: Path
    name: str
    """Relative to the path given, with forward slashes."""
    kind: Literal["photo", "video", "skipped"]
    reason: str = ""


def list_entries(paths: Sequence[Path]) -> list[Entry]:
    """In order of name, and each file once."""
    entries: dict[Path, Entry] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if path.is_dir():
            found = list(_in_folder(path.resolve()))
        else:
            entry = _entry(path.resolve(), path.name, set())
            found = [entry or Entry(path, path.name, "skipped", "not a photo or a video")]
        entries.update((entry.path, entry) for entry in found if entry.path not in entries)
    if not any(entry.kind != "skipped" for entry in entries.values()):
        why = next((f" ({entry.name}: {entry.reason})" for entry in entries.values()), "")
        raise InputError(f"{', '.join(map(str, paths))}: no photos or videos to search{why}")
    return list(entries.values())


def _in_folder(root: Path) -> Iterator[Entry]:
    errors: list[OSError] = []
    walked: set[str] = set()
    for folder, subfolders, files in os.walk(root, onerror=errors.append, followlinks=True):
        if (real := os.path.realpath(folder)) in walked:
            subfolders.clear()
            continue
        walked.add(real)
        subfolders[:] = sorted(
            s for s in subfolders if not s.startswith(".") and s.lower() not in IGNORED_FOLDERS
        )
        paths = [Path(folder, file) for file in sorted(files) if not file.startswith(".")]
        photo_stems = {path.stem for path in paths if path.suffix.lower() in PHOTO_SUFFIXES}
        for path in paths:
            if entry := _entry(path, path.relative_to(root).as_posix(), photo_stems):
                yield entry
    for error in errors:
        path = Path(error.filename)
        yield Entry(path, path.relative_to(root).as_posix(), "skipped", f"cannot be read: {error.strerror}")


def _entry(path: Path, name: str, photo_stems: set[str]) -> Entry | None:
    suffix = path.suffix.lower()
    name = os.fsencode(name).decode(
        errors="replace"
    )  # A name in no encoding could not be written to a report.
    if suffix in PHOTO_SUFFIXES:
        return None if suffix.startswith(".tif") and _is_elevation(path) else Entry(path, name, "photo")
    if suffix in VIDEO_SUFFIXES:
        return Entry(path, name, "video")
    if suffix in UNREADABLE_SUFFIXES and path.stem not in photo_stems:
        return Entry(path, name, "skipped", f"{suffix} files cannot be read: save it as JPEG, TIFF or MP4")
    return None


def _is_elevation(path: Path) -> bool:
    try:
        return peek(path).is_elevation
    except InputError:
        return False
