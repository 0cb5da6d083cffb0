"""Between a keyframe and the ground."""

import numpy as np
from numpy.typing import ArrayLike

from gcs_server.storage.tables import Keyframe
from sweep_core.geo.frame_plane import FramePlane, corner_pixels
from sweep_core.geo.geodesy import Floats
from sweep_core.records.camera import Camera
from sweep_core.records.pose import Pose

MAX_SPAN_DEG = 0.02
"""Further than this from corner to corner, a frame shows the horizon and is no use as a map."""


def level_ground_corners(camera: Camera, pose: Pose) -> Floats:
    from sweep_core.geo.view import View

    return View(camera, pose).to_ground(corner_pixels(camera))[:, 1::-1]


def is_mappable(camera: Camera, corners: ArrayLike) -> bool:
    """Whether the frame's middle leads to the ground and back. An absurd lens would spoil tiles near it."""
    if not np.ptp(corners, axis=0).max() < MAX_SPAN_DEG:
        return False
    with np.errstate(all="ignore"):
        plane = FramePlane.through(camera, corners)
        if not np.isfinite(plane.metres_to_rays).all():
            return False
        lat, lon = plane.to_ground((camera.width / 2, camera.height / 2))
        return np.allclose(plane.to_image(np.array([lat]), np.array([lon])), 0.5, atol=0.1)


def plane_of(keyframe: Keyframe) -> FramePlane:
    return FramePlane.through(Camera.model_validate_json(keyframe.camera or ""), keyframe.corners or [])
