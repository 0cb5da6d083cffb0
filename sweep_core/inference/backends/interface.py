"""What a library must offer to run a bundle's network."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Backend(Protocol):
    name: str
    lanes: int
    """How many calls to `run` are worth having under way at once."""
    batch: int
    """The most tiles, all of one size, that are worth giving to one call."""
    tile_px: int
    """The longest side of the tiles that it runs best."""

    def run(self, tiles: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The network's `boxes` for its `images`. Safe to call from several threads."""
        ...

    def close(self) -> None:
        """Frees what the garbage collector would not."""
        return
