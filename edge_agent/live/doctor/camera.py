"""Whether the camera gives live pictures that fit its lens."""

import threading
import time
from pathlib import Path

from edge_agent.live.cameras.connect import camera_feed
from edge_agent.live.cameras.source import SourceKind
from edge_agent.live.config import CameraSettings
from edge_agent.live.doctor.verdict import Verdict, comes_true
from edge_agent.live.following import recorded_source, video_frames
from edge_agent.pipeline.picture_checks import is_blank, is_repeat
from sweep_core.errors import InputError
from sweep_core.records.frame import Image

WATCH_S = 1.5
_REMEDIES: dict[SourceKind, str] = {
    "usb": "plug it in, stop any running agent, and try usb:1; on Linux, join the group `video`",
    "csi": "seat the ribbon cable with the power off, and run `sudo systemctl restart nvargus-daemon`",
    "gstreamer": "try the pipeline alone: gst-launch-1.0 PIPELINE ! fakesink",
    "network": "check the address and password, and that the camera is on this network and sending",
    "path": "correct `source` under [camera]",
}


def check_camera(settings: CameraSettings, patience_s: float) -> tuple[Verdict, Image | None]:
    source = settings.parsed_source
    try:
        path = recorded_source(settings)
        found, image = _sample_file(path, settings) if path else _sample_live(settings, patience_s)
    except InputError as error:
        return Verdict("camera", "FAIL", str(error), _REMEDIES[source.kind]), None
    if image is not None and settings.has_lens:
        try:
            settings.camera_for(image.shape[1], image.shape[0])
        except InputError as error:
            remedy = "set `resolution` under [camera] to the shape that the lens was measured on"
            return Verdict("camera", "FAIL", str(error), remedy), image
    return Verdict("camera", "ok", found), image


def _sample_file(path: Path, settings: CameraSettings) -> tuple[str, Image | None]:
    if path.is_dir():
        return f"watching {path}", None
    image = next(video_frames(path, settings)).image
    return f"{path}, {image.shape[1]}x{image.shape[0]}", image


def _sample_live(settings: CameraSettings, patience_s: float) -> tuple[str, Image]:
    name = settings.parsed_source.name
    with camera_feed(settings, time.monotonic) as feed:
        if not comes_true(lambda: feed.received, patience_s):
            raise InputError(f"no picture from {name}: {feed.failure or 'it does not answer'}")
        shots = feed.newest(threading.Event())
        first, received = next(shots), feed.received
        time.sleep(WATCH_S)
        comes_true(lambda: feed.received > received, patience_s)
        last, frames = next(shots), feed.received - received
    if first is None or last is None:
        raise InputError(f"{name} sent one picture and then stalled")
    if is_blank(last.image):
        raise InputError(f"the picture from {name} is blank: is a cap on, or a video cable out?")
    if is_repeat(first.image, last.image):
        raise InputError(f"the picture from {name} is frozen")
    height, width = last.image.shape[:2]
    rate_hz = frames / max(last.arrived_s - first.arrived_s, WATCH_S)
    return f"{name}, {width}x{height} at {rate_hz:.0f} frames/s", last.image
