"""Finds people in an image of any size, tile by tile."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby

import numpy as np
from numpy.typing import NDArray

from sweep_core.inference.backends import open_backend, open_fastest
from sweep_core.inference.backends.interface import Backend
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
        self.alerts: list[str] = []
        """Why a quicker backend is not in use."""
        if isinstance(backend, str):
            name = backend.lower()
            backend = (
                open_fastest(bundle, threads, self._alert)
                if name == "auto"
                else open_backend(name, bundle, threads)
            )
        self.backend = backend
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
        self.backend.close()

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
        searches = [self._lanes.submit(self._search, image, batch, floor) for batch in self._batches(tiles)]
        height, width = image.shape[:2]
        return lambda: join_tiles(
            tiles, list(chain(*(search.result() for search in searches))), width, height
        )

    def _batches(self, tiles: Sequence[Tile]) -> Iterator[list[Tile]]:
        for _, group in groupby(tiles, lambda tile: tile.scaled_size):
            alike = list(group)
            for first in range(0, len(alike), self.backend.batch):
                yield alike[first : first + self.backend.batch]

    def _search(self, image: Image, tiles: list[Tile], min_score: float) -> list[Detections]:
        started = time.perf_counter()
        answers = self.backend.run(self._tiler.cut(image, tiles))
        found = [
            _people(rows[rows[:, 4] >= min_score], tile) for rows, tile in zip(answers, tiles, strict=True)
        ]
        with self._tally:
            self.tile_seconds += time.perf_counter() - started
        return found

    def _alert(self, message: str) -> None:
        self.alerts.append(message)
        logging.getLogger(__name__).warning("%s", message)


def _people(candidates: NDArray[np.float32], tile: Tile) -> Detections:
    """One box for each person in a tile, in the frame's pixels."""
    size = np.array([tile.x1 - tile.x0, tile.y1 - tile.y0] * 2, np.float32)
    centres, halves = candidates[:, :2], candidates[:, 2:4] / 2
    shares = np.hstack([centres - halves, centres + halves]) / np.array(tile.scaled_size * 2, np.float32)
    found = Detections(shares.clip(0, 1) * size + np.array(tile[:2] * 2, np.float32), candidates[:, 4])
    # A box that lay wholly in the padding has no area left.
    return suppress(found[areas(found.xyxy) > 0], SAME_PERSON_IOU)
