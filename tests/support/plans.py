"""Areas in metres, and a mission's ground track judged without the planner's own geometry."""

from itertools import pairwise

import numpy as np
import pyproj
import shapely

from sweep_core.geo.lens import camera_from_fov
from sweep_core.records.area import Shape
from sweep_core.records.mission import Command
from sweep_core.search.planning.request import SearchRequest

CAMERA = camera_from_fov(1920, 1080, 70)


class Map:
    def __init__(self, lat=46.5, lon=8.0):
        self.lat, self.lon = lat, lon
        self._projection = pyproj.Proj(proj="aeqd", lat_0=lat, lon_0=lon, ellps="WGS84")

    def lon_lat(self, points):
        return tuple(zip(*self._projection(*np.array(points, float).T.tolist(), inverse=True), strict=True))

    def lat_lon(self, east_m, north_m):
        return self.lon_lat([(east_m, north_m)])[0][::-1]

    def shape(self, geometry, **fields):
        if geometry.geom_type == "Polygon":
            holes = [self.lon_lat(ring.coords) for ring in geometry.interiors]
            return Shape(
                kind="polygon", vertices=self.lon_lat(geometry.exterior.coords), holes=holes, **fields
            )
        kind = "point" if geometry.geom_type == "Point" else "line"
        return Shape(kind=kind, vertices=self.lon_lat(geometry.coords), **fields)

    def request(self, *geometries, no_fly=(), **fields):
        return SearchRequest(
            shapes=[self.shape(geometry) for geometry in geometries],
            no_fly=[self.shape(zone) for zone in no_fly],
            **{"camera": CAMERA, "person_px": 48, "obstacle_height_m": 20} | fields,
        )

    def track(self, items):
        """Rows of east, north and altitude."""
        return np.array([(*self._projection(i.lon, i.lat), i.alt_m) for i in items if i.has_position])

    def seen(self, sorties, height_m):
        """The ground in the pictures, between the camera's start and stop."""
        across_m, along_m = height_m * CAMERA.width / CAMERA.fx, height_m * CAMERA.height / CAMERA.fy
        views = []
        for sortie in sorties:
            items = sortie.mission.items
            start, stop = (n for n, item in enumerate(items) if item.command == Command.TRIGGER_BY_DISTANCE)
            points = self.track(items[start - 1 : stop])[:, :2]
            for first, second in pairwise(points):
                if length_m := np.hypot(*(second - first)):
                    more = (second - first) / length_m * along_m / 2
                    views.append(
                        shapely.LineString([first - more, second + more]).buffer(
                            across_m / 2, cap_style="flat"
                        )
                    )
        return shapely.union_all(views)


def blob(rng, centre, radius_m, corners):
    """A concave polygon that never crosses itself."""
    angles = (np.arange(corners) + rng.uniform(0.1, 0.9, corners)) * 2 * np.pi / corners
    radii = radius_m * rng.uniform(0.3, 1, corners)
    return shapely.Polygon(centre + np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None])


def area_with_holes(rng, radius_m, holes):
    area = outline = blob(rng, np.zeros(2), radius_m, rng.integers(5, 25))
    for _ in range(10 * holes):
        hole = blob(
            rng, rng.uniform(-0.6, 0.6, 2) * radius_m, rng.uniform(0.05, 0.35) * radius_m, rng.integers(4, 10)
        )
        if len(area.interiors) < holes and area.contains_properly(hole):
            area = area.difference(hole)
    return area, outline.difference(area)
