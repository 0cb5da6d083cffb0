"""Finds people in an image of any size, tile by tile."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sweep_core.inference.backends import Backend, open_backend
from sweep_core.inference.boxes import areas, suppress
from sweep_core.inference.bundle import Bundle
from sweep_core.inference.seams import SAME_PERSON_IOU, join_tiles
from sweep_core.inference.tiling import Region, Tile, Tiler
from sweep_core.records.detections import Detections
from sweep_core.records.frame import Image

# Tiles overlap by this many lengths of a person, so that one of them sees anybody of about that size whole.
OVERLAP_PERSONS = 1.5


class Detector:
    def __init__(self, bundle: Bundle, backend: str | Backend = "auto", threads: int | None = None) -> None:
        self.bundle = bundle
        self.backend = open_backend(backend, bundle, threads) if isinstance(backend, str) else backend
        self.tile_seconds = 0.0
        """Time spent on tiles so far, added up over the backend's lanes."""
        manifest = bundle.manifest
        self._tiler = Tiler(manifest.input, self.backend.tile_px, round(OVERLAP_PERSONS * manifest.person_px))
        self._lanes = ThreadPoolExecutor(self.backend.lanes, "detector")
        self._tally = threading.Lock()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._lanes.shutdown(cancel_futures=True)

    def detect(self, image: Image, scale: float = 1.0, min_score: float | None = None) -> Detections:
        """Searches the whole image, enlarged by `scale`. Boxes are in the image's own pixels, best first."""
        height, width = image.shape[:2]
        return self.submit(image, self.plan((0, 0, width, height), scale), min_score)()

    def plan(self, region: Region, scale: float = 1.0) -> list[Tile]:
        return self._tiler.plan(region, scale)

    def submit(
        self, image: Image, tiles: Sequence[Tile], min_score: float | None = None
    ) -> Callable[[], Detections]:
        """Starts on the tiles at once. Call the result to wait for their boxes."""
        floor = self.bundle.manifest.threshold if min_score is None else min_score
        searches = [self._lanes.submit(self._search_tile, image, tile, floor) for tile in tiles]
        height, width = image.shape[:2]
        return lambda: join_tiles(tiles, [search.result() for search in searches], width, height)

    def _search_tile(self, image: Image, tile: Tile, min_score: float) -> Detections:
        started = time.perf_counter()
        candidates = self.backend.run(self._tiler.cut(image, tile)[None])[0]
        candidates = candidates[candidates[:, 4] >= min_score]
        size = np.array([tile.x1 - tile.x0, tile.y1 - tile.y0] * 2, np.float32)
        centres, halves = candidates[:, :2], candidates[:, 2:4] / 2
        shares = np.hstack([centres - halves, centres + halves]) / np.array(tile.scaled_size * 2, np.float32)
        found = Detections(shares.clip(0, 1) * size + np.array(tile[:2] * 2, np.float32), candidates[:, 4])
        # A box that lay wholly in the padding has no area left.
        found = suppress(found[areas(found.xyxy) > 0], SAME_PERSON_IOU)
        with self._tally:
            self.tile_seconds += time.perf_counter() - started
        return found
