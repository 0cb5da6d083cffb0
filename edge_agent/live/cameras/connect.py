"""Opens the live camera that a config names."""

from functools import partial
from urllib.parse import urlsplit

from edge_agent.live.cameras.capture import capture_shots
from edge_agent.live.cameras.feed import CameraFeed
from edge_agent.live.cameras.gstreamer import csi_pipeline, gstreamer_shots
from edge_agent.live.cameras.network import network_shots
from edge_agent.live.clocks import Clock
from edge_agent.live.config import CameraSettings


def camera_feed(settings: CameraSettings, clock: Clock) -> CameraFeed:
    kind, target, _ = settings.parsed_source
    if kind == "usb":
        return CameraFeed(partial(capture_shots, target, settings.resolution, clock))
    if kind == "network":
        listen = urlsplit(target).hostname == "0.0.0.0" if settings.listen is None else settings.listen
        return CameraFeed(partial(network_shots, target, listen and target.startswith("rtmp:"), clock))
    pipeline = csi_pipeline(int(target), settings.resolution) if kind == "csi" else target
    return CameraFeed(partial(gstreamer_shots, pipeline, clock))
