"""Sightings placed in metres around one point."""

from datetime import datetime, timezone

import cv2
import numpy as np

from sweep_core.geo.geodesy import from_local
from sweep_core.geo.view import footprint
from sweep_core.records.base import derived_id, random_id
from sweep_core.records.camera import Camera
from sweep_core.records.delivery import Keyframe
from sweep_core.records.frame import Frame
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Look, Picture, Position, Sighting
from sweep_core.search.appearance import describe

ORIGIN = (46.5, 8.0)
RED, BLUE, GREY = (30, 30, 200), (190, 80, 20), (150, 150, 150)
FIGURE_BOX = (36, 28, 24, 40)


def figure_image(colour, seed=0):
    image = np.random.default_rng(seed).normal((70, 120, 100), 8, (96, 96, 3)).astype(np.uint8)
    image[30:66, 41:55] = colour
    return image


def sighting(east_m=0.0, north_m=0.0, *, frame=None, colour=None, radius_m=5, origin=ORIGIN, **fields):
    """With `east_m=None` it is unlocated. Its box is its own unless `box` is given."""
    position = None
    if east_m is not None:
        lat, lon = from_local(east_m, north_m, *origin)
        position = Position(lat=float(lat), lon=float(lon), radius_m=radius_m)
    fields = {"id": random_id(), "score": 0.6, "model": "test", "time": datetime.now(timezone.utc), **fields}
    box = fields.pop("box", (int(fields["id"][-6:], 16) * 50, 0, 24, 40))
    frame = frame or random_id()
    return Sighting(
        position=position,
        looks=[Look(frame_id=derived_id(frame), frame_name=str(frame), box=box, score=fields["score"])],
        appearance=describe(figure_image(colour), FIGURE_BOX) if colour else b"",
        **fields,
    )


def jpeg(image):
    return cv2.imencode(".jpg", image)[1].tobytes()


def pictures(sighting, colour=RED, revision=1):
    data = jpeg(figure_image(colour))
    return [
        Picture(sighting_id=sighting.id, kind=kind, revision=revision, jpeg=data, box=FIGURE_BOX)
        for kind in ("thumbnail", "crop", "context")
    ]


def revised(earlier, *place, **fields):
    return sighting(*place, id=earlier.id, revision=earlier.revision + 1, **fields)


def keyframe(east_m=0.0, north_m=0.0, *, yaw_deg=0, figure_m=(5, 8), **fields):
    """A nadir frame from 50 m, at 0.1 m a pixel, of green ground with a red square at `figure_m`."""
    lat, lon = from_local(east_m, north_m, *ORIGIN)
    pose = Pose(lat=float(lat), lon=float(lon), height_above_takeoff_m=50, yaw_deg=yaw_deg, pitch_deg=-90)
    turn = np.radians(yaw_deg)
    east, north = figure_m[0] - east_m, figure_m[1] - north_m
    right, up = east * np.cos(turn) - north * np.sin(turn), east * np.sin(turn) + north * np.cos(turn)
    x, y = round(320 + 10 * right), round(240 - 10 * up)
    image = cv2.rectangle(
        np.full((480, 640, 3), (70, 120, 100), np.uint8), (x - 8, y - 8), (x + 7, y + 7), RED, -1
    )
    camera = Camera(width=640, height=480, fx=500, fy=500, cx=319.5, cy=239.5)
    fields = {
        "frame_id": random_id(),
        "time": datetime.now(timezone.utc),
        "camera": camera,
        "pose": pose,
        **fields,
    }
    return Keyframe(jpeg=jpeg(image), **fields)


def footprint_of(keyframe, **fields):
    frame = Frame(keyframe.frame_id, None, "", time=keyframe.time, camera=keyframe.camera, pose=keyframe.pose)
    return footprint(frame, **fields)


def square(half_side_m, east_m=0.0):
    """Its corners, longitude first."""
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * half_side_m
    lat, lon = from_local(corners[:, 0] + east_m, corners[:, 1], *ORIGIN)
    return list(zip(lon.tolist(), lat.tolist(), strict=True))
