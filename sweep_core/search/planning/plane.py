"""Planning is done in metres east and north, on the plane that touches the Earth at the search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely.geometry.base import BaseGeometry

from sweep_core.errors import InputError
from sweep_core.geo.geodesy import Floats, distance_m, from_local, to_local
from sweep_core.records.area import Shape

MAX_REACH_M = 50_000
_NEAR_SIDE_M = 5_000_000


@dataclass(frozen=True)
class Plane:
    lat: float
    lon: float

    @staticmethod
    def at(shapes: Sequence[Shape]) -> "Plane":
        lon, lat = shapes[0].vertices[0]
        plane = Plane(lat, lon)
        reach_m = max(plane.distances_m(shape.vertices).max() for shape in shapes)
        if reach_m > MAX_REACH_M:
            raise InputError(
                f"the search is {reach_m / 1000:.0f} km across; the most is {MAX_REACH_M // 1000} km"
            )
        return plane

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

    def surfaces(self, shapes: Iterable[Shape]) -> BaseGeometry:
        """Less their holes, and less any on the far side of the Earth, which the plane folds onto this."""
        near = [
            shape
            for shape in shapes
            if shape.is_area and self.distances_m(shape.vertices).min() < _NEAR_SIDE_M
        ]
        return shapely.union_all(
            [self.area([shape.vertices]).difference(self.area(shape.holes)) for shape in near]
        )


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
