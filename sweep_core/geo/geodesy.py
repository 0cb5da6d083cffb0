"""Latitude and longitude on WGS 84, and metres on the plane that touches it. All arguments broadcast."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

EQUATOR_RADIUS_M = 6378137.0
MEAN_RADIUS_M = 6371008.8
ECCENTRICITY_SQUARED = 0.00669437999014


def to_local(
    lat: ArrayLike, lon: ArrayLike, origin_lat: ArrayLike, origin_lon: ArrayLike
) -> tuple[Floats, Floats]:
    """Metres east and north of the origin."""
    out, east, up = _from_origin(lat, lon, origin_lat, origin_lon)
    origin = np.radians(origin_lat)
    return east, np.cos(origin) * up - np.sin(origin) * out


def from_local(
    east_m: ArrayLike, north_m: ArrayLike, origin_lat: ArrayLike, origin_lon: ArrayLike
) -> tuple[Floats, Floats]:
    """Latitude and longitude: the inverse of `to_local`."""
    east, north = np.asarray(east_m, np.float64), np.asarray(north_m, np.float64)
    sin, cos = np.sin(np.radians(origin_lat)), np.cos(np.radians(origin_lat))
    drop = (east**2 + north**2) / (2 * MEAN_RADIUS_M)
    out, up = _meridian_plane(origin_lat)
    out, up = out - sin * north - cos * drop, up + cos * north - sin * drop
    lat = np.degrees(np.arctan2(up, np.hypot(out, east) * (1 - ECCENTRICITY_SQUARED)))
    return lat, wrap_deg(np.add(origin_lon, np.degrees(np.arctan2(east, out))))


def distance_m(lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike) -> Floats:
    out, east, up = _from_origin(lat2, lon2, lat1, lon1)
    half_chord = np.sqrt(out**2 + east**2 + up**2) / (2 * MEAN_RADIUS_M)
    distance: Floats = 2 * MEAN_RADIUS_M * np.arcsin(np.minimum(half_chord, 1))
    return distance


def bearing_deg(lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike) -> Floats:
    """From the first point to the second, clockwise from true north, 0 to 360."""
    bearing: Floats = np.degrees(np.arctan2(*to_local(lat2, lon2, lat1, lon1))) % 360
    return bearing


def metres_per_degree(lat: ArrayLike) -> tuple[Floats, Floats]:
    """Along a parallel and along a meridian."""
    out, _ = _meridian_plane(lat)
    flattening = 1 - ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2
    return np.radians(out), np.radians(EQUATOR_RADIUS_M * (1 - ECCENTRICITY_SQUARED) / flattening**1.5)


def wrap_deg(angle_deg: ArrayLike) -> Floats:
    """The same angle, from -180 to 180."""
    wrapped: Floats = np.add(angle_deg, 180.0) % 360 - 180
    return wrapped


def is_fix(lat: float, lon: float) -> bool:
    """False for NaN, for unscaled integers, and for the 0,0 that receivers report before they lock."""
    return abs(lat) <= 90 and abs(lon) <= 180 and (abs(lat) > 1e-5 or abs(lon) > 1e-5)


def _meridian_plane(lat: ArrayLike) -> tuple[Floats, Floats]:
    """A surface point's distance from the Earth's axis and from the equator's plane."""
    angle = np.radians(np.asarray(lat, np.float64))
    sin = np.sin(angle)
    normal_m = EQUATOR_RADIUS_M / np.sqrt(1 - ECCENTRICITY_SQUARED * sin**2)
    return normal_m * np.cos(angle), normal_m * (1 - ECCENTRICITY_SQUARED) * sin


def _from_origin(
    lat: ArrayLike, lon: ArrayLike, origin_lat: ArrayLike, origin_lon: ArrayLike
) -> tuple[Floats, Floats, Floats]:
    """The straight line from the origin: away from the axis, eastwards, and along the axis."""
    out, up = _meridian_plane(lat)
    origin_out, origin_up = _meridian_plane(origin_lat)
    turn = np.radians(np.subtract(lon, origin_lon))
    return out * np.cos(turn) - origin_out, out * np.sin(turn), up - origin_up
