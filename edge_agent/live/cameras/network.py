"""RTSP, RTMP and the other network streams that FFmpeg reads."""

import threading
from collections import deque
from collections.abc import Generator
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import av
import numpy as np
from av.container import InputContainer

from edge_agent.live.cameras.shot import Shot
from edge_agent.live.clocks import Clock
from edge_agent.recent_minimum import RecentMinimum
from sweep_core.errors import SkysweepError
from sweep_core.records.frame import Image

OPEN_TIMEOUT_S = 10
READ_TIMEOUT_S = 3
LISTEN_TIMEOUT_S = 2
MAX_WAITING_PACKETS = 300
JITTER_WINDOW_S = 3


def network_shots(url: str, listen: bool, clock: Clock) -> Generator[Shot, None, None]:
    # FFmpeg would otherwise study several seconds of the stream before it hands over the first frame.
    options = {"analyzeduration": "200000", "fpsprobesize": "0"}
    if url.startswith("rtsp"):
        # Over UDP a lost packet smears the picture until the next key frame.
        options["rtsp_flags"] = "prefer_tcp"
    if listen:
        options |= {"listen": "1", "timeout": str(LISTEN_TIMEOUT_S)}
    try:
        container = av.open(
            url, options=options, timeout=(OPEN_TIMEOUT_S, READ_TIMEOUT_S), metadata_errors="replace"
        )
    except (av.error.TimeoutError, av.error.ExitError):
        port = urlsplit(url).port or 1935
        raise SkysweepError(
            f"nothing is sending to port {port}" if listen else "it does not answer"
        ) from None
    with container:
        yield from decoded_shots(container, clock, stamped=True)


def decoded_shots(container: InputContainer, clock: Clock, stamped: bool) -> Generator[Shot, None, None]:
    """`stamped` says that the sender's timestamps follow the exposures, and so can take out jitter."""
    if not container.streams.video:
        raise SkysweepError("the stream has no video")
    offset = RecentMinimum(JITTER_WINDOW_S)
    with _Packets(container, clock) as packets:
        for packet, arrived_s in packets:
            try:
                frames = packet.decode()
            except av.error.InvalidDataError:
                continue
            for frame in frames:
                # Smeared or grey after lost data: it must not pass for a look at the ground.
                if frame.is_corrupt:
                    continue
                steady_s = arrived_s
                if stamped and frame.pts is not None:
                    steady_s = frame.time + offset.add(arrived_s - frame.time, arrived_s)
                # No delay is so long: the sender's clock restarted.
                if arrived_s - steady_s > READ_TIMEOUT_S:
                    offset, steady_s = RecentMinimum(JITTER_WINDOW_S), arrived_s
                yield Shot(partial(_pixels, frame), steady_s)


def _pixels(frame: av.VideoFrame) -> Image:
    return np.ascontiguousarray(frame.to_ndarray(format="bgr24"), np.uint8)


class _Packets:
    """Drains the network on a thread of its own, so that delay cannot pile up behind a slow decoder."""

    def __init__(self, container: InputContainer, clock: Clock) -> None:
        self._container = container
        self._clock = clock
        self._waiting: deque[tuple[Any, float]] = deque(maxlen=MAX_WAITING_PACKETS)
        self._changed = threading.Condition()
        self._ended = False
        self._failure: Exception | None = None
        self._reader = threading.Thread(target=self._read, name="camera packets", daemon=True)

    def __enter__(self) -> "_Packets":
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended = True
        self._reader.join()

    def __iter__(self) -> "_Packets":
        return self

    def __next__(self) -> tuple[Any, float]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended)
            if self._waiting:
                return self._waiting.popleft()
        if isinstance(self._failure, av.error.ExitError | TimeoutError):
            raise SkysweepError("the stream stalled")
        if self._failure:
            raise self._failure
        raise StopIteration

    def _read(self) -> None:
        try:
            for packet in self._container.demux(video=0):
                if self._ended:
                    break
                with self._changed:
                    # Decoding can start afresh at a key frame, so whatever still waits is out of date.
                    if packet.is_keyframe:
                        self._waiting.clear()
                    self._waiting.append((packet, self._clock()))
                    self._changed.notify()
        except Exception as failure:
            self._failure = failure
        with self._changed:
            self._ended = True
            self._changed.notify()
