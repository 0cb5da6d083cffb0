"""Keeps a live camera connected, and holds only its newest picture."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

from edge_agent.live.cameras.shot import Shot

RETRY_S = 1.0
SILENT_S = 2.0
_STOP_POLL_S = 0.2


class CameraFeed:
    def __init__(self, connect: Callable[[], Generator[Shot, None, None]]) -> None:
        self.failure: str | None = None
        """Why the last connection failed, until a picture comes."""
        self.received = 0
        self._connect = connect
        self._received_s = time.monotonic()
        self._newest: Shot | None = None
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="camera", daemon=True)

    def __enter__(self) -> "CameraFeed":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    @property
    def problem(self) -> str | None:
        silent_s = time.monotonic() - self._received_s
        if silent_s < SILENT_S:
            return None
        return f"no picture for {silent_s:.0f} s" + (f": {self.failure}" if self.failure else "")

    def newest(self, stop: threading.Event) -> Iterator[Shot | None]:
        """Each time, the newest picture that this caller has not had, or None after a short wait for one.

        Any number of threads may call it.
        """
        taken = None
        while not stop.is_set():
            with self._changed:
                if self._newest is taken:
                    self._changed.wait(_STOP_POLL_S)
                shot = self._newest
            yield None if shot is taken else shot
            taken = shot

    def _follow(self) -> None:
        while not self._closing.is_set():
            started_s = time.monotonic()
            try:
                self._receive()
                self.failure = "the stream ended"
            except Exception as error:
                # FFmpeg's full message repeats the address, which may hold a password.
                self.failure = getattr(error, "strerror", None) or str(error)
            self._closing.wait(started_s + RETRY_S - time.monotonic())

    def _receive(self) -> None:
        with closing(self._connect()) as shots:
            for shot in shots:
                shot.number = self.received + 1
                with self._changed:
                    self._newest, self.failure = shot, None
                    self.received, self._received_s = shot.number, time.monotonic()
                    self._changed.notify_all()
                if self._closing.is_set():
                    return
