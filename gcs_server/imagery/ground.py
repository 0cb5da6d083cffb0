"""Map tiles drawn from the flight's own keyframes."""

import threading

import cv2
import numpy as np
from numpy.typing import NDArray

from gcs_server.imagery.keyframes import Keyframes
from gcs_server.imagery.projection import plane_of
from gcs_server.imagery.tiles import TILE_PX, Tile, encode
from gcs_server.recent import Recent
from gcs_server.storage.tables import Keyframe
from sweep_core.geo.geodesy import Floats
from sweep_core.records.frame import Image

GRID = 18
"""Frames are projected exactly at this many points a side, and by interpolation between them."""
BLEND = 0.04
"""In frame widths."""
MAX_CANDIDATES = 400
LONGEST_SIDE_PX = 2048
DECODED_BYTES = 384 * 2**20
DRAWN_BYTES = 32 * 2**20
_STEP_PX = TILE_PX // (GRID - 2)


class GroundTiles:
    """Each spot is taken from the frame that had it nearest its centre, with narrow blends between."""

    def __init__(self, keyframes: Keyframes) -> None:
        self._keyframes = keyframes
        # A map asks for many tiles at once. One at a time, they share decoded frames and leave a core free.
        self._drawing = threading.Lock()
        self._decoded: Recent[tuple[str, int], Image] = Recent(DECODED_BYTES, lambda image: image.nbytes)
        self._drawn: Recent[tuple[Tile, tuple[str, ...]], bytes] = Recent(DRAWN_BYTES, len)

    def forget(self) -> None:
        with self._drawing:
            self._decoded.clear()
            self._drawn.clear()

    def tile(self, incident_id: str, tile: Tile) -> bytes | None:
        frames = self._keyframes.covering(incident_id, *tile.bounds)
        if not frames:
            return None
        frames = frames[:: -(-len(frames) // MAX_CANDIDATES)]
        key = tile, tuple(frame.frame_id for frame in frames)
        with self._drawing:
            return self._drawn.keep(key, self._drawn.get(key) or encode(self._draw(tile, frames)))

    def _draw(self, tile: Tile, frames: list[Keyframe]) -> Image:
        steps = (np.arange(GRID) - 0.5) / (GRID - 2)
        lat, lon = tile.place(*(axis.ravel() for axis in np.meshgrid(steps, steps)))
        places = np.array([plane_of(frame).to_image(lat, lon) for frame in frames])
        places = np.nan_to_num(places, nan=-9).reshape(-1, GRID, GRID, 2)
        off_centre = np.abs(places - 0.5).max(axis=3) + 0.2 * np.hypot(*np.moveaxis(places - 0.5, 3, 0))

        total = np.zeros((TILE_PX, TILE_PX, 3), np.float32)
        weights = np.zeros((TILE_PX, TILE_PX, 1), np.float32)
        drawn = np.unique(off_centre.argmin(axis=0)[off_centre.min(axis=0) < 2])
        shares = np.clip(1 - (off_centre[drawn] - off_centre.min(axis=0)) / BLEND, 0, 1)
        for index, share in zip(drawn, shares, strict=True):
            if (image := self._image(frames[index], places[index])) is None:
                continue
            window = _window(share)
            height, width = image.shape[:2]
            pixels = _enlarged(places[index] * (width, height) - 0.5)[window]
            inside = cv2.inRange(pixels, np.array([-0.5, -0.5]), np.array([width - 0.5, height - 0.5]))
            weight = ((_enlarged(share)[window] + 1e-4) * inside)[..., None]
            total[window] += weight * cv2.remap(
                image, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
            weights[window] += weight
        return np.dstack([total / np.maximum(weights, 1e-9) + 0.5, (weights > 0) * 255]).astype(np.uint8)

    def _image(self, frame: Keyframe, places: Floats) -> Image | None:
        """At about the size at which the tile shows it."""
        moved = np.diff(places, axis=1) * (frame.width, frame.height)
        frame_px_a_tile_px = float(np.median(np.hypot(moved[..., 0], moved[..., 1]))) / _STEP_PX
        longest = max(frame.width, frame.height)
        wanted = max(1.0, frame_px_a_tile_px, longest / LONGEST_SIDE_PX)
        key = frame.frame_id, min(256, 2 ** int(np.log2(wanted)))
        image = self._decoded[key] if key in self._decoded else self._keyframes.image(*key)
        return None if image is None else self._decoded.keep(key, image)


def _window(share: Floats) -> tuple[slice, ...]:
    """The part of the tile in which a frame has any share."""
    return tuple(
        slice(max(0, (int(cells.min()) - 2) * _STEP_PX), (int(cells.max()) + 1) * _STEP_PX)
        for cells in np.nonzero(share)
    )


def _enlarged(grid: Floats) -> NDArray[np.float32]:
    """The grid reaches half a step beyond the tile, so that every pixel lies between two of its points."""
    size = GRID * _STEP_PX
    whole = cv2.resize(grid.astype(np.float32), (size, size), interpolation=cv2.INTER_LINEAR)
    return np.asarray(whole[_STEP_PX:-_STEP_PX, _STEP_PX:-_STEP_PX], np.float32)
