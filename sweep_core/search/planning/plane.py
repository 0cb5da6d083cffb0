"""Planning is done in metres east and north, on the plane that touches the Earth at the search."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely.geometry.base import BaseGeometry

from sweep_core.geo.geodesy import Floats, distance_m, from_local, to_local
from sweep_core.records.area import Shape


@dataclass(frozen=True)
class Plane:
    lat: float
    lon: float

    def points(self, lon_lat: ArrayLike) -> Floats:
        lon, lat = np.asarray(lon_lat, float).T
        return np.column_stack(to_local(lat, lon, self.lat, self.lon))

    def lat_lon(self, points: Floats) -> tuple[Floats, Floats]:
        return from_local(points[..., 0], points[..., 1], self.lat, self.lon)

    def distances_m(self, lon_lat: ArrayLike) -> Floats:
        """From the origin and over the Earth's curve, so right for places too far off for the plane."""
        lon, lat = np.asarray(lon_lat, float).T
        return distance_m(self.lat, self.lon, lat, lon)

    def area(self, rings: Iterable[ArrayLike]) -> BaseGeometry:
        """All that the rings enclose. One that crosses itself encloses each of its loops."""
        outlines = [shapely.Polygon(self.points(ring)) for ring in rings]
        return shapely.union_all(polygons_of(shapely.make_valid(np.array(outlines, object))))

    def surface(self, shape: Shape) -> BaseGeometry:
        return self.area([shape.vertices]).difference(self.area(shape.holes))


def polygons_of(geometry: BaseGeometry | np.ndarray) -> list[shapely.Polygon]:
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return [part for part in parts if isinstance(part, shapely.Polygon) and not part.is_empty]


def lines_of(geometry: BaseGeometry) -> list[Floats]:
    parts = shapely.get_parts(geometry)
    return [
        shapely.get_coordinates(part)
        for part in parts
        if isinstance(part, shapely.LineString) and part.length
    ]
