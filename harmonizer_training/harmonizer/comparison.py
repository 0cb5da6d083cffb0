"""Before-and-after sheets."""

from collections.abc import Iterable
from pathlib import Path

from harmonizer_training.composites.folder import person_boxes
from harmonizer_training.pictures.files import Pixels
from harmonizer_training.pictures.sheets import write_sheet

SHEET_PEOPLE = 20


def write_comparison(path: Path, frames: Iterable[tuple[Pixels, Pixels, Pixels]]) -> None:
    """From (before, after, mask): the first person of each frame, enlarged, as pairs side by side."""
    tiles = []
    for before, after, mask in frames:
        x, y, width, height = next(iter(person_boxes(mask).values()))
        reach = round(0.8 * max(width, height))
        column, row = x + width // 2, y + height // 2
        window = slice(max(row - reach, 0), row + reach), slice(max(column - reach, 0), column + reach)
        tiles += [before[window], after[window]]
    write_sheet(path, tiles, columns=8, tile_px=160)
