"""Judges the haze of photos and videos on disk."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from fog_pipeline.clips import DECODING_LANES, Skip, clip_frames
from fog_pipeline.haze import CLEAR, Haze, HazeGate, measure_haze
from sweep_core.errors import InputError
from sweep_core.formats.pictures.listing import Entry, list_entries
from sweep_core.formats.pictures.photo_file import read_picture
from sweep_core.inference.look_ahead import look_ahead


def judge_files(paths: Sequence[Path], every_frame: bool, skip: Skip) -> Iterator[tuple[str, Haze]]:
    """One folder's files are named from it, and with several paths each name starts with its own."""
    given, entries = {path.resolve(): path for path in paths}, list_entries(paths)
    for entry, judged in zip(entries, look_ahead(_judge_photo, entries, DECODING_LANES), strict=True):
        if entry.path in given:
            name = str(given[entry.path])
        else:
            folders = [given[parent] for parent in entry.path.parents if parent in given]
            name = (folders[-1] / entry.name).as_posix() if len(paths) > 1 and folders else entry.name
        if isinstance(judged, Haze):
            yield name, judged
        elif entry.kind != "video":
            skip(f"{name}: {judged}")
        else:
            try:
                yield from _judge_video(entry, name, every_frame, skip)
            except InputError as error:
                skip(str(error))


def _judge_photo(entry: Entry) -> Haze | str:
    """Or says why not."""
    if entry.kind != "photo":
        return entry.reason
    try:
        image, spectrum = read_picture(entry.path)
    except InputError as error:
        return str(error)
    return CLEAR if spectrum == "thermal" else measure_haze(image)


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
