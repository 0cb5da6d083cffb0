"""A camera's `source`, as users write it."""

import re
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

SourceKind = Literal["usb", "csi", "gstreamer", "network", "path"]

_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "udp", "tcp", "http", "https")
_FORMS = "usb:0, csi:0, rtsp://..., rtmp://..., gstreamer:PIPELINE, a folder or a video file"


class Source(NamedTuple):
    kind: SourceKind
    target: str
    name: str
    """Safe to show and to send: an address or a pipeline may hold a password or a stream key."""


def parse_source(text: str) -> Source:
    text = text.strip()
    scheme, _, rest = text.partition(":")
    scheme = scheme.lower()
    if usb := re.fullmatch(r"(?i:usb:)?([0-9]{1,3}|/dev/(?:video|v4l/).+)", text):
        return Source("usb", usb[1], f"usb:{usb[1]}")
    if scheme == "csi" and re.fullmatch(r"[0-9]{1,2}", rest):
        return Source("csi", rest, f"csi:{rest}")
    if scheme == "gstreamer" and rest.strip():
        return Source("gstreamer", rest, "gstreamer")
    if scheme in _SCHEMES and rest.startswith("//"):
        parts = urlsplit(text)
        if not parts.hostname:
            raise ValueError("the source's address names no host")
        try:
            port = f":{parts.port}" if parts.port else ""
        except ValueError:
            raise ValueError("the source's port is not a number; in a password, write / as %2F") from None
        return Source("network", f"{scheme}:{rest}", f"{scheme}://{parts.hostname}{port}")
    if scheme in ("usb", "csi", "gstreamer") or rest.startswith("//"):
        raise ValueError(f"the source is none of {_FORMS}")
    return Source("path", text, text)
