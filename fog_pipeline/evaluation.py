"""Scores a detector on labelled sequences, and searches for settings by cross-validation (algorithm 1)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fog_pipeline.clips import numbered_pictures, read_named
from fog_pipeline.measures import Tally
from fog_pipeline.motion import Camera, MotionDetector
from fog_pipeline.settings import MotionSettings
from sweep_core.errors import InputError
from sweep_core.records.frame import Image

WARM_UP_FRAMES = 10
DEPTH_WEIGHTS = (0.0, 0.2, 0.4, 0.5, 0.6, 0.8, 1.0)

Labelled = Iterable[tuple[Image, Image | None]]
"""Frames in order, each with its truth where there is one. It is read once for each setting."""


@dataclass(frozen=True)
class LabelledFolder:
    """`frames/NAME.*` pairs with `truth/NAME.*`."""

    path: Path

    def __iter__(self) -> Iterator[tuple[Image, Image | None]]:
        truths = {path.stem: path for path in numbered_pictures(self.path / "truth")}
        for path in numbered_pictures(self.path / "frames"):
            frame, truth = read_named(path), None
            if path.stem in truths:
                truth = np.ascontiguousarray(read_named(truths[path.stem])[..., 0])
                if truth.shape != frame.shape[:2]:
                    raise InputError(f"{truths[path.stem]}: not the size of its frame")
                if truth.max() == 1:
                    truth *= 255
            yield frame, truth


def find_sequences(path: Path) -> list[LabelledFolder]:
    """The sequence at `path`, or those in its folders."""
    if not path.is_dir():
        raise InputError(f"{path}: no such folder")
    folders = [path, *sorted(path.iterdir())]
    found = [folder for folder in folders if (folder / "frames").is_dir() and (folder / "truth").is_dir()]
    if not found:
        raise InputError(f"{path}: no sequence, which is a folder holding frames/ and truth/")
    return [LabelledFolder(folder) for folder in found]


def score_masks(mask_of: Callable[[Image], Image], sequence: Labelled, skip: int = WARM_UP_FRAMES) -> Tally:
    tally = Tally()
    for index, (frame, truth) in enumerate(sequence):
        mask = mask_of(frame)
        if index >= skip and truth is not None:
            tally.add(mask, truth)
    return tally


def score(
    settings: MotionSettings, sequence: Labelled, camera: Camera = "auto", skip: int = WARM_UP_FRAMES
) -> Tally:
    detector = MotionDetector(settings, camera)
    return score_masks(lambda frame: detector.update(frame).mask, sequence, skip)


@dataclass(frozen=True)
class Search:
    candidates: Sequence[MotionSettings]
    f_scores: NDArray[np.float64]
    """(candidates, sequences). Each frame is judged before it is learnt, so none is scored on itself."""

    @property
    def best(self) -> MotionSettings:
        return self.candidates[int(self.f_scores.mean(axis=1).argmax())]

    def held_out(self) -> list[tuple[MotionSettings, float]]:
        """For each sequence, the candidate that the others choose and its F-score there."""
        others = self.f_scores.sum(axis=1, keepdims=True) - self.f_scores
        choices = enumerate(others.argmax(axis=0))
        return [(self.candidates[row], float(self.f_scores[row, column])) for column, row in choices]


def search(
    candidates: Sequence[MotionSettings],
    sequences: Sequence[Labelled],
    camera: Camera = "auto",
    skip: int = WARM_UP_FRAMES,
) -> Search:
    table = [
        [score(settings, sequence, camera, skip).f_score for sequence in sequences] for settings in candidates
    ]
    return Search(candidates, np.array(table))


def depth_weight_grid(settings: MotionSettings) -> list[MotionSettings]:
    return [replace(settings, depth_weight=weight) for weight in DEPTH_WEIGHTS]
