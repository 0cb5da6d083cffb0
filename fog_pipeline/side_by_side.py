"""A video of frame, depth and mask beside each other."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.stream import VideoStream

from fog_pipeline.motion import Motion
from sweep_core.records.frame import Image

PANEL_SIDE_PX = 640
_TICK = Fraction(1, 1000)
_RED = (60, 60, 255)


class SideBySide:
    """The file is made, and the panels take their size, at the first frame."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stream: VideoStream | None = None
        self._tick = -1

    def add(self, image: Image, motion: Motion, time_s: float) -> None:
        if self._stream is None:
            scale = min(1, PANEL_SIDE_PX / max(motion.size))
            width, height = (2 * max(8, round(side * scale / 2)) for side in motion.size)
            self._container = av.open(str(self._path.resolve()), "w", format="mp4")
            self._stream = self._container.add_stream("libx264", options={"preset": "ultrafast"})
            self._stream.width, self._stream.height = 3 * width, height
            self._stream.codec_context.time_base = _TICK
        size = (self._stream.width // 3, self._stream.height)
        frame, depth, mask = cv2.resize(image, size), motion.depth_at(size), cv2.resize(motion.mask, size)
        for box in motion.boxes * np.tile(np.divide(size, motion.size), 2):
            left, top, right, bottom = map(round, box)
            cv2.rectangle(frame, (left - 2, top - 2), (right + 1, bottom + 1), _RED)
        mask = cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR)
        if motion.problem:
            cv2.putText(mask, motion.problem, (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _RED)
        panels = np.hstack([frame, cv2.applyColorMap(depth, cv2.COLORMAP_INFERNO), mask], dtype=np.uint8)
        picture = av.VideoFrame.from_ndarray(panels, format="bgr24")
        self._tick = max(self._tick + 1, round(time_s / _TICK))
        picture.pts, picture.time_base = self._tick, _TICK
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        if self._stream is not None:
            self._container.mux(self._stream.encode(None))
            self._container.close()
