"""Gathers what users should know of the frames, saying each thing once."""

from collections import Counter

from sweep_core.inference.bundle import Bundle
from sweep_core.records.frame import Frame

MAX_NOTES = 200


class FrameNotes:
    def __init__(self) -> None:
        self._first_file: dict[str, str] = {}
        self._frames: Counter[str] = Counter()

    def add(self, frame: Frame, bundle: Bundle) -> None:
        notes = list(frame.notes)
        if frame.unlocated_reason:
            notes.append(f"unlocated: {frame.unlocated_reason}")
        if frame.spectrum not in bundle.manifest.spectra:
            notes.append(f"{bundle.label} was not trained on {frame.spectrum} pictures and may miss people")
        for note in notes:
            kept = note if note in self._frames or len(self._frames) < MAX_NOTES else "further notes"
            self._first_file.setdefault(kept, frame.name)
            self._frames[kept] += 1

    def lines(self) -> list[str]:
        return [
            f"{self._first_file[note]}{f' ({frames} frames in all)' if frames > 1 else ''}: {note}"
            for note, frames in self._frames.items()
        ]
