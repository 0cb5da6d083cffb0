"""Small frames from straight above level ground, with red discs for people, for the red-blob detector."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cache

import cv2
import numpy as np

from sweep_core.geo.geodesy import from_local, to_local
from sweep_core.geo.lens import camera_from_fov
from sweep_core.records.base import derived_id
from sweep_core.records.frame import Frame
from sweep_core.records.pose import Pose

ORIGIN = (46.5, 7.5)
START = datetime(2026, 5, 1, tzinfo=timezone.utc)
WIDTH, HEIGHT = 640, 480
HEIGHT_M = 32
PX_PER_M = 10
FOV_DEG = 90
PERSON_PX = 17


@dataclass
class Person:
    east_m: float
    north_m: float
    red: int = 255
    """The red-blob detector scores this times 0.9 / 255, and sees nothing under 100."""


@cache
def _ground():
    noise = np.random.default_rng(0).random((1024, 1024), np.float32)
    texture = cv2.GaussianBlur(noise, (0, 0), 1) + 6 * cv2.GaussianBlur(noise, (0, 0), 8)
    return cv2.cvtColor(cv2.normalize(texture, None, 20, 235, cv2.NORM_MINMAX, cv2.CV_8U), cv2.COLOR_GRAY2BGR)


def picture(east_m, north_m, people=(), yaw_deg=0, grain=0):
    """`grain` alters one pixel, as a sensor's noise would."""
    sin, cos = math.sin(math.radians(yaw_deg)), math.cos(math.radians(yaw_deg))
    turn = np.array([[cos, sin], [-sin, cos]])
    shift = np.array([WIDTH - 1, HEIGHT - 1]) / 2 - turn @ (east_m * PX_PER_M, -north_m * PX_PER_M)
    tiles_px = 1024 * np.floor(np.array([east_m, -north_m]) * PX_PER_M / 1024)  # Wrapping from afar is slow.
    image = cv2.warpAffine(
        _ground(), np.c_[turn, shift + turn @ tiles_px], (WIDTH, HEIGHT), borderMode=cv2.BORDER_WRAP
    )
    for person in people:
        x, y = turn @ (person.east_m * PX_PER_M, -person.north_m * PX_PER_M) + shift
        cv2.circle(image, (round(x), round(y)), PERSON_PX // 2, (0, 0, person.red), cv2.FILLED)
    image[0, 0] = grain % 256
    return image


def pose(east_m, north_m, yaw_deg=0):
    lat, lon = map(float, from_local(east_m, north_m, *ORIGIN))
    return Pose(lat=lat, lon=lon, height_above_takeoff_m=HEIGHT_M, yaw_deg=yaw_deg, pitch_deg=-90)


def frame(index, east_m, north_m, people=(), yaw_deg=0, rate_hz=30, with_pose=True):
    return Frame(
        id=derived_id("flyover", index),
        image=picture(east_m, north_m, people, yaw_deg, index),
        name="flyover",
        index=index,
        stream_time_s=index / rate_hz,
        time=START + timedelta(seconds=index / rate_hz),
        camera=camera_from_fov(WIDTH, HEIGHT, FOV_DEG) if with_pose else None,
        pose=pose(east_m, north_m, yaw_deg) if with_pose else None,
    )


def error_m(position, person):
    east_m, north_m = to_local(position.lat, position.lon, *ORIGIN)
    return math.hypot(east_m - person.east_m, north_m - person.north_m)
