"""One picture as a camera hands it over, before anything is known of where it was taken."""

import threading
from collections.abc import Callable

from sweep_core.records.base import random_id
from sweep_core.records.frame import Image


class Shot:
    """The pixels may be given as a function, so that a picture nobody looks at is never converted."""

    def __init__(self, image: Image | Callable[[], Image], arrived_s: float) -> None:
        self.id = random_id()
        self.number = 0
        """Counts the pictures of a live camera, from 1."""
        self.arrived_s = arrived_s
        """On the agent's clock. The exposure was earlier by the mount's `delay_s`."""
        self._image = image
        self._developing = threading.Lock()

    @property
    def image(self) -> Image:
        with self._developing:
            if callable(self._image):
                self._image = self._image()
            return self._image
