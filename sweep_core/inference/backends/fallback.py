"""Keeps the detector working when a GPU cannot be used, from the start or in mid-flight."""

import threading
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from sweep_core.errors import SkysweepError
from sweep_core.inference.backends.interface import Backend


class FallingBack:
    """The first of several backends that works. Each later one must take the tiles of those before it."""

    def __init__(self, openers: Mapping[str, Callable[[], Backend]], alert: Callable[[str], None]) -> None:
        self._untried, self._alert = dict(openers), alert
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
                        self._give_up(error)
                        self._open_next()

    def close(self) -> None:
        # Not before: another lane may still be inside a backend that has failed.
        for backend in self._opened:
            backend.close()

    def _open_next(self) -> Backend:
        while True:
            self._trying = next(iter(self._untried))
            try:
                self._opened.append(backend := self._untried.pop(self._trying)())
            except SkysweepError as error:
                self._give_up(error)
            else:
                self.name = backend.name
                return backend

    def _give_up(self, error: SkysweepError) -> None:
        if not self._untried:
            raise error
        self._alert(f"{self._trying} cannot be used, so {next(iter(self._untried))} takes over: {error}")
