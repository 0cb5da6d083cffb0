"""One picture from any source."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from sweep_core.records.camera import Camera, Spectrum
from sweep_core.records.pose import Pose

Image = NDArray[np.uint8]
"""Upright, (height, width, 3), in OpenCV's blue-green-red order. Thermal is white-hot grey."""


@dataclass(frozen=True)
class Frame:
    id: str
    """Random for a live frame; derived from the file's contents and `index` for a recorded one."""
    image: Image
    name: str
    """The file, relative to the path that was given, or the live camera."""
    index: int = 0
    """The frame's number in its video or stream."""
    stream_time_s: float | None = None
    """Seconds on the steady clock of a video or stream; None for a photo."""
    time: datetime | None = None
    """UTC capture time."""
    time_trusted: bool = True
    """False where the clock was unsynchronised or its zone unknown."""
    spectrum: Spectrum = "colour"
    camera: Camera | None = None
    pose: Pose | None = None
    unlocated_reason: str | None = None
    """Why the camera or the pose is missing."""
    notes: tuple[str, ...] = ()
    """What was doubted or corrected in this frame's metadata, for the user to read."""
    is_last: bool = False
    """Its video ends here, or breaks off."""
