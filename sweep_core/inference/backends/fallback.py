"""Keeps the detector working when a GPU cannot be used, from the start or in mid-flight."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from sweep_core.errors import SkysweepError
from sweep_core.inference.backends.interface import Backend


class FallingBack:
    """The first of several backends that works. Each later one must take the tiles of those before it."""

    def __init__(
        self, names: Sequence[str], open_one: Callable[[str], Backend], alert: Callable[[str], None]
    ) -> None:
        self._untried, self._open, self._alert = list(names), open_one, alert
        self._switching = threading.Lock()
        self._opened: list[Backend] = []
        first = self._open_next()
        self.lanes, self.batch, self.tile_px = first.lanes, first.batch, first.tile_px

    def run(self, tiles: NDArray[np.uint8]) -> NDArray[np.float32]:
        while True:
            backend = self._opened[-1]
            try:
                return backend.run(tiles)
            except SkysweepError as error:
                with self._switching:
                    if backend is self._opened[-1]:
                        self._give_up(backend.name, error)
                        self._open_next()

    def close(self) -> None:
        # Not before: another lane may still be inside a backend that has failed.
        for backend in self._opened:
            backend.close()

    def _open_next(self) -> Backend:
        while True:
            name = self._untried.pop(0)
            try:
                self._opened.append(self._open(name))
            except SkysweepError as error:
                self._give_up(name, error)
            else:
                self.name = name
                return self._opened[-1]

    def _give_up(self, name: str, error: SkysweepError) -> None:
        if not self._untried:
            raise error
        self._alert(f"{name} cannot be used, so the slower {self._untried[0]} takes over: {error}")
