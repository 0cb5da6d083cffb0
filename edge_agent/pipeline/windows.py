"""Small looks at single places, between the searches of whole frames, within a budget."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep_core.inference.detector import Detector
from sweep_core.inference.seams import EDGE_PX
from sweep_core.inference.tiling import Tile
from sweep_core.records.detections import Detections

WINDOW_PERSONS = 3.3
LEAST_WINDOW_PX = 128
# In searches of a whole frame. At 30 frames a second, the income is 3% of searching every frame.
INCOME_PER_S = 1.0
SAVINGS = 1.5
LEAST_INCOME_WINDOWS_PER_S = 8


class Place(NamedTuple):
    centre: NDArray[np.float64]
    length_px: float
    closer: float = 1.0
    """By how much to enlarge it, beyond the scale of the frame's own tiles."""


class Windows:
    def __init__(self, detector: Detector) -> None:
        self._manifest = manifest = detector.bundle.manifest
        side_px = max(LEAST_WINDOW_PX, WINDOW_PERSONS * manifest.person_px)
        stride = manifest.input.stride
        self._side_px = min(manifest.input.fixed_size or [math.ceil(side_px / stride) * stride])
        self._whole_frame: Sequence[Tile] = ()
        self._credit = math.inf
        self._paid_s = -math.inf

    def follow(self, whole_frame: Sequence[Tile]) -> None:
        """Windows take their scale from the tiles of the last whole search."""
        self._whole_frame = whole_frame

    @property
    def person_px(self) -> float:
        """The length in the frame of a person on its furthest ground."""
        return self._manifest.person_px / max(tile.scale for tile in self._whole_frame)

    def choose(
        self, places: Iterable[Place], size: NDArray[np.float64], time_s: float, hazy: bool
    ) -> list[Tile]:
        """Windows for as many as can be afforded of these places, which are in order of need."""
        whole_cost = sum(self._cost(*tile.scaled_size) for tile in self._whole_frame)
        cost = self._cost(self._side_px, self._side_px)
        income = max(INCOME_PER_S * whole_cost, LEAST_INCOME_WINDOWS_PER_S * cost)
        self._credit = min(SAVINGS * income, self._credit + income * max(0, time_s - self._paid_s))
        self._paid_s = time_s
        charge = cost * (2 if hazy else 1)  # In haze each is searched as it is, and restored.
        tiles: list[Tile] = []
        for place in places:
            # More than this in one frame would hold up a slow detector longer than a whole search does.
            if self._credit < charge or len(tiles) * cost >= whole_cost:
                break
            if not covered(tiles, place.centre[None], np.array([place.length_px]), size)[0]:
                tiles.append(self._around(place, size))
                self._credit -= charge
        return tiles

    def _cost(self, width: int, height: int) -> int:
        return math.prod(self._manifest.input.fixed_size or (width, height))

    def _around(self, place: Place, size: NDArray[np.float64]) -> Tile:
        centre, length_px, closer = place
        x, y = centre
        here = [
            tile.scale for tile in self._whole_frame if tile.x0 <= x <= tile.x1 and tile.y0 <= y <= tile.y1
        ]
        scale = min(closer * max(here, default=1.0), self._side_px / max(2 * length_px, 1))
        sides = np.minimum(int(self._side_px / scale), size)
        corner = np.clip(centre - sides / 2, 0, size - sides).round()
        x0, y0, x1, y1 = map(int, (*corner, *(corner + sides)))
        return Tile(x0, y0, x1, y1, scale)


def covered(
    tiles: Sequence[Tile],
    centres: NDArray[np.floating],
    margins_px: NDArray[np.floating],
    size: NDArray[np.float64],
) -> NDArray[np.bool_]:
    """Whether some tile holds each centre with its margin round it, or as much as the frame has."""
    margins = margins_px.reshape(len(centres), -1)
    needed = np.hstack([np.maximum(centres - margins, 0), np.minimum(centres + margins, size)])
    bounds = np.array([tile[:4] for tile in tiles]).reshape(-1, 4)
    held = (needed[:, None, :2] >= bounds[:, :2]) & (needed[:, None, 2:] <= bounds[:, 2:])
    return np.asarray(np.any(np.all(held, axis=2), axis=1))


def whole_boxes(found: Detections, tiles: Sequence[Tile], size: NDArray[np.float64]) -> Detections:
    """Leaves out the neighbours that a window's edge cut through, which would pass for new people."""
    if not len(found):
        return found
    return found[covered(tiles, found.centres, found.xywh[:, 2:] / 2 + EDGE_PX, size)]
