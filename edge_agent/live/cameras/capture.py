"""USB cameras and HDMI capture sticks."""

from collections.abc import Generator

import cv2
import numpy as np

from edge_agent.live.cameras.shot import Shot
from edge_agent.live.clocks import Clock
from sweep_core.errors import SkysweepError


def capture_shots(device: str, resolution: tuple[int, int], clock: Clock) -> Generator[Shot, None, None]:
    """`device` is the camera's number, or its path under /dev."""
    # OpenCV would print a warning for each attempt at a camera that is unplugged.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(int(device)) if device.isdecimal() else cv2.VideoCapture(device, cv2.CAP_V4L2)
    try:
        if not capture.isOpened():
            raise SkysweepError("it is unplugged, in use, or not open to this user")
        # Uncompressed, USB 2 carries only a few large frames a second. Drivers choose the nearest size.
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, resolution[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, resolution[1])
        capture.set(cv2.CAP_PROP_BUFFERSIZE, 2)
        while capture.grab():
            arrived_s = clock()
            decoded, image = capture.retrieve()
            if decoded:
                yield Shot(np.asarray(image, np.uint8), arrived_s)
    finally:
        capture.release()
