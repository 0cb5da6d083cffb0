"""Web Mercator tiles, numbered from the north-west as web maps do."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sweep_core.geo.geodesy import Floats
from sweep_core.records.frame import Image

TILE_PX = 256
MAX_ZOOM = 24


class Tile(NamedTuple):
    zoom: int
    x: int
    y: int

    def place(self, across: ArrayLike, down: ArrayLike) -> tuple[Floats, Floats]:
        """Latitude and longitude of points given as shares of the tile."""
        tiles = 2.0**self.zoom
        lat = np.degrees(
            np.arctan(np.sinh(np.pi * (1 - 2 * np.clip((self.y + np.asarray(down)) / tiles, -1, 2))))
        )
        return lat, (self.x + np.asarray(across)) / tiles * 360 - 180

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        (north, south), (west, east) = (values.tolist() for values in self.place([0, 1], [0, 1]))
        return west, south, east, north


def encode(bgra: Image) -> bytes:
    """JPEG where the tile is full, being ten times smaller and quicker."""
    if bgra[..., 3].all():
        return cv2.imencode(".jpg", bgra[..., :3], [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
    return cv2.imencode(".png", bgra)[1].tobytes()


def media_type(picture: bytes) -> str:
    return {b"\x89P": "image/png", b"RI": "image/webp"}.get(picture[:2], "image/jpeg")
