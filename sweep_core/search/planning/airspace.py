"""Keeping out of no-fly zones."""

import heapq
import math

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from sweep_core.errors import SkysweepError
from sweep_core.geo.geodesy import Floats
from sweep_core.search.planning.patterns import parts_in_order
from sweep_core.search.planning.plane import lines_of, polygons_of

CLEARANCE_M = 6.0
"""Kept between every leg and a zone, for GPS error and cut corners."""

_SMOOTHING_M = 1.0
_GRAZE_M = 0.02
_FIRST_DETOUR_M = 20.0
_UNTESTED = -1

_Indices = NDArray[np.intp]
_Mask = NDArray[np.bool_]


class Airspace:
    """Where an aircraft can get to from `home`. With no home, that is anywhere not enclosed by zones."""

    def __init__(self, zones: BaseGeometry, home: Floats | None = None) -> None:
        grown = zones.buffer(CLEARANCE_M + _SMOOTHING_M, join_style="mitre", mitre_limit=1.2)
        self.keep_out: BaseGeometry = shapely.union_all(
            polygons_of(shapely.make_valid(grown.simplify(_SMOOTHING_M)))
        )
        if not self.keep_out.is_empty:
            world = shapely.box(-1e7, -1e7, 1e7, 1e7)
            inside = shapely.Point((9e6, 0) if home is None else home)
            pockets = [
                part for part in polygons_of(world.difference(self.keep_out)) if not part.intersects(inside)
            ]
            self.keep_out = shapely.union_all([self.keep_out, *pockets])
        # Routes run along the edge of `keep_out`, so they are tested against something a little smaller.
        self._solid = self.keep_out.buffer(-_GRAZE_M, join_style="mitre")
        shapely.prepare(self._solid)
        self._corners = _convex_corners(self.keep_out)
        self._sight: dict[int, NDArray[np.int8]] = {}

    def allows(self, point: Floats) -> bool:
        return not self._solid.intersects(shapely.Point(point))

    def cut(self, legs: list[Floats]) -> list[Floats]:
        """The parts of the legs that may be flown, in order."""
        parts = []
        for leg in legs:
            line = shapely.LineString(leg)
            parts += (
                parts_in_order(leg, line.difference(self.keep_out)) if self._solid.intersects(line) else [leg]
            )
        return parts

    def edges_near(self, ground: BaseGeometry, reach_m: float) -> list[Floats]:
        """The stretches of the zones' edges from which some of this ground is within reach."""
        if self.keep_out.is_empty or ground.is_empty:
            return []
        near = self.keep_out.boundary.intersection(ground.buffer(reach_m, quad_segs=2))
        return lines_of(shapely.line_merge(shapely.MultiLineString(lines_of(near))))

    def route(self, start: Floats, end: Floats) -> Floats:
        """The shortest way, with both ends: A* over the corners of the zones."""
        if not self._solid.intersects(shapely.LineString([start, end])):
            return np.array([start, end])
        # A way of some length can touch only the corners inside an ellipse, so a thin one is tried first.
        via_m = np.hypot(*(self._corners - start).T) + np.hypot(*(self._corners - end).T)
        detour_m = _FIRST_DETOUR_M
        while True:
            longest_m = math.dist(start, end) + detour_m
            near = np.flatnonzero(via_m <= longest_m)
            is_last_try = len(near) == len(via_m)
            way = self._shortest(start, end, near, math.inf if is_last_try else longest_m)
            if way is not None:
                return np.vstack([start, self._corners[list(way)], end])
            if is_last_try:
                raise SkysweepError("no way round the no-fly zones was found")
            detour_m *= 3

    def _shortest(
        self, start: Floats, end: Floats, near: _Indices, longest_m: float
    ) -> tuple[int, ...] | None:
        to_end_m = np.hypot(*(self._corners[near] - end).T)
        best_m = np.full(len(near), np.inf)
        queue: list[tuple[float, float, int, tuple[int, ...]]] = []

        def extend(point: Floats, flown_m: float, way: tuple[int, ...]) -> None:
            reached_m = flown_m + np.hypot(*(self._corners[near] - point).T)
            better = np.flatnonzero((reached_m < best_m) & (reached_m + to_end_m <= longest_m))
            in_sight = (
                self._from_corner(way[-1], near[better]) if way else self._in_sight(point, near[better])
            )
            for row in better[in_sight].tolist():
                best_m[row] = reached_m[row]
                heapq.heappush(queue, (best_m[row] + to_end_m[row], best_m[row], row, (*way, near[row])))

        sees_end = self._in_sight(end, near)
        extend(start, 0, ())
        while queue:
            _, flown_m, row, way = heapq.heappop(queue)
            if sees_end[row]:
                return way
            if flown_m <= best_m[row]:
                extend(self._corners[way[-1]], flown_m, way)
        return None

    def _from_corner(self, corner: int, others: _Indices) -> _Mask:
        """As `_in_sight`, remembered: the ways out and home pass the same corners again and again."""
        if corner not in self._sight:
            self._sight[corner] = np.full(len(self._corners), _UNTESTED, np.int8)
        known = self._sight[corner]
        if (untested := others[known[others] == _UNTESTED]).size:
            known[untested] = self._in_sight(self._corners[corner], untested)
        return known[others].astype(np.bool_)

    def _in_sight(self, point: Floats, corners: _Indices) -> _Mask:
        sight_lines = shapely.linestrings(
            np.stack(np.broadcast_arrays(point, self._corners[corners]), axis=1)
        )
        return np.asarray(~shapely.intersects(self._solid, sight_lines))


def _convex_corners(zones: BaseGeometry) -> Floats:
    """A shortest way bends only at corners that stick out."""
    corners = [np.empty((0, 2))]
    for polygon in polygons_of(zones):
        oriented = shapely.geometry.polygon.orient(polygon)
        for ring in (oriented.exterior, *oriented.interiors):
            points = shapely.get_coordinates(ring)
            sides = np.diff(points @ (1, 1j))
            corners.append(points[:-1][(sides * np.roll(sides, 1).conj()).imag > 0])
    return np.vstack(corners)
