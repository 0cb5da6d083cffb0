"""Gathers what users should know of the frames, saying each thing once."""

from collections.abc import Iterable
from dataclasses import dataclass

MAX_NOTES = 200


@dataclass
class _Mentions:
    first_file: str
    last_file: str
    other_files: int = 0
    frames: int = 0

    def __str__(self) -> str:
        if self.other_files:
            return f"{self.first_file} and {self.other_files} more"
        return f"{self.first_file} ({self.frames} frames)" if self.frames > 1 else self.first_file


def gathered(files_and_notes: Iterable[tuple[str, str]]) -> list[str]:
    """Each file's frames come together."""
    notes: dict[str, _Mentions] = {}
    for file, note in files_and_notes:
        kept = note if note in notes or len(notes) < MAX_NOTES else "further notes"
        mentions = notes.setdefault(kept, _Mentions(file, file))
        mentions.other_files += file != mentions.last_file
        mentions.last_file, mentions.frames = file, mentions.frames + 1
    return [f"{mentions}: {note}" for note, mentions in notes.items()]
