"""Contact sheets."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from harmonizer_training.pictures.files import Pixels, write_picture

_GAP_PX = 2


def write_sheet(path: Path, tiles: Sequence[Pixels], columns: int, tile_px: int) -> None:
    """BGR tiles in a grid, each scaled to fit its square."""
    pitch = tile_px + _GAP_PX
    rows = max(1, -(-len(tiles) // columns))
    sheet = np.full((rows * pitch, columns * pitch, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        scale = tile_px / max(tile.shape[:2])
        height, width = (max(1, round(side * scale)) for side in tile.shape[:2])
        top, left = index // columns * pitch, index % columns * pitch
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        sheet[top : top + height, left : left + width] = cv2.resize(
            tile, (width, height), interpolation=interpolation
        )
    write_picture(path, sheet)
