"""The pictures by which a responder judges a sighting."""

from collections.abc import Iterable
from datetime import datetime, timezone
from typing import NamedTuple

import cv2
import numpy as np

from sweep_core.geo.frame_plane import corner_pixels
from sweep_core.geo.lens import resized
from sweep_core.geo.terrain import Terrain
from sweep_core.geo.view import View
from sweep_core.records.base import Box
from sweep_core.records.delivery import Keyframe
from sweep_core.records.frame import Frame, Image
from sweep_core.records.sighting import Picture, PictureKind, Sighting


class _Framing(NamedTuple):
    lengths: float
    """The window's side, in lengths of the box."""
    least_window_px: int
    largest_px: int
    quality: int


_FRAMINGS: dict[PictureKind, _Framing] = {
    "thumbnail": _Framing(1.5, 64, 96, 80),
    "crop": _Framing(3, 128, 384, 90),
    "context": _Framing(12, 768, 1024, 80),
}
ALL_KINDS = tuple(_FRAMINGS)
KEYFRAME_QUALITY = 85


def pictures_of(
    image: Image, sighting: Sighting, box: Box, kinds: Iterable[PictureKind] = ALL_KINDS
) -> list[Picture]:
    return [_picture(image, sighting, box, kind) for kind in kinds]


def encode_jpeg(image: Image, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def shrunk(image: Image, longest_px: int) -> Image:
    """The image itself where it is small enough."""
    height, width = image.shape[:2]
    factor = longest_px / max(height, width)
    if factor >= 1:
        return image
    size = max(1, round(width * factor)), max(1, round(height * factor))
    # Averaging is several times quicker by exact halves, and the small step that is left needs none.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    return np.asarray(cv2.resize(image, size), np.uint8)


def keyframe_of(frame: Frame, longest_px: int | None = None, terrain: Terrain | None = None) -> Keyframe:
    """The whole frame with its pose, for the station's map."""
    image = shrunk(frame.image, longest_px) if longest_px else frame.image
    return Keyframe(
        frame_id=frame.id,
        frame_name=frame.name[-500:],
        time=frame.time or datetime.now(timezone.utc),
        time_trusted=frame.time is not None and frame.time_trusted,
        spectrum=frame.spectrum,
        camera=frame.camera and resized(frame.camera, image.shape[1], image.shape[0]),
        pose=frame.pose,
        corners=_ground_corners(frame, terrain),
        jpeg=encode_jpeg(image, KEYFRAME_QUALITY),
    )


def _ground_corners(frame: Frame, terrain: Terrain | None) -> tuple[tuple[float, float], ...] | None:
    if frame.camera is None or frame.pose is None:
        return None
    ground = View(frame.camera, frame.pose, terrain).to_ground(corner_pixels(frame.camera))[:, :2]
    return tuple((lon, lat) for lat, lon in ground.tolist()) if np.isfinite(ground).all() else None


def _picture(image: Image, sighting: Sighting, box: Box, kind: PictureKind) -> Picture:
    framing = _FRAMINGS[kind]
    x, y, width, height = box
    side = max(round(framing.lengths * max(width, height)), framing.least_window_px)
    left, top = _start(x + width / 2, side, image.shape[1]), _start(y + height / 2, side, image.shape[0])
    window = image[top : top + side, left : left + side]
    shown = shrunk(window, framing.largest_px)
    factor = shown.shape[1] / window.shape[1]
    return Picture(
        sighting_id=sighting.id,
        kind=kind,
        revision=sighting.revision,
        jpeg=encode_jpeg(shown, framing.quality),
        box=((x - left) * factor, (y - top) * factor, width * factor, height * factor),
    )


def _start(centre: float, side: int, limit: int) -> int:
    """At the frame's edge the window slides inward, and stays full."""
    return max(0, min(round(centre - side / 2), limit - side))
