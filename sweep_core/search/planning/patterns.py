"""Search patterns as straight legs, each a pair of points, with no thought yet for no-fly zones."""

import math
from itertools import pairwise
from typing import Literal

import numpy as np
import shapely
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from sweep_core.geo.geodesy import Floats
from sweep_core.search.planning.plane import lines_of, polygons_of


def parallel_sweep(area: BaseGeometry, spacing_m: float, bearing_deg: float | None = None) -> list[Floats]:
    """Lanes at most `spacing_m` apart, by default in the direction that needs the fewest.

    Parts of the area that lie well apart each get their own direction.
    """
    groups = polygons_of(area)
    if len(groups) > 1:
        groups = polygons_of(_grown(area, spacing_m / 2, join_style="bevel"))
    parts = [area] if len(groups) == 1 else [area.intersection(group) for group in groups]
    return [lane for part in parts if part.area for lane in _lanes(part, spacing_m, bearing_deg)]


def _lanes(area: BaseGeometry, spacing_m: float, bearing_deg: float | None) -> list[Floats]:
    """Each runs wherever any of its strip is in the area, so slanting edges and corners are covered."""
    angle_rad = _narrowest_angle_rad(area) if bearing_deg is None else math.radians(90 - bearing_deg)
    level = affinity.rotate(area, -angle_rad, origin=(0, 0), use_radians=True)
    west, south, east, north = level.bounds
    edges = np.linspace(south, north, math.ceil((north - south) / spacing_m) + 1)
    strips = shapely.intersection(
        level, [shapely.box(west - 1, low, east + 1, high) for low, high in pairwise(edges.tolist())]
    )
    lanes = []
    for strip, y in zip(strips, (edges[:-1] + edges[1:]) / 2, strict=True):
        spans: list[list[float]] = []
        for start, _, end, _ in sorted(part.bounds for part in polygons_of(strip)):
            if spans and start < spans[-1][1] + spacing_m:  # Crossing a short gap beats turning twice.
                spans[-1][1] = max(end, spans[-1][1])
            else:
                spans.append([start, end])
        lanes += [np.array([[start, y], [end, y]]) for start, end in spans]
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return [lane @ np.array([[cos, sin], [-sin, cos]]) for lane in lanes]


def expanding_square(area: BaseGeometry, spacing_m: float, centre: Floats) -> list[Floats]:
    """Outwards from the centre, north first and turning right, wherever that passes over the area."""
    reach_m = np.abs(shapely.get_coordinates(area) - centre).max()
    turns = np.arange(4 * math.ceil(reach_m / spacing_m) + 5)
    steps = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])[turns % 4] * ((turns // 2 + 1) * spacing_m)[:, None]
    near = _grown(area, spacing_m * math.sqrt(0.5), join_style="mitre")
    return [
        part
        for leg in legs_of(np.vstack([centre, centre + np.cumsum(steps, axis=0)]))
        for part in parts_in_order(leg, shapely.LineString(leg).intersection(near))
    ]


def along_line(line: shapely.LineString, spacing_m: float, width_m: float) -> list[Floats]:
    """To and fro along a path or a river, as often as its corridor's width needs."""
    passes = math.ceil(width_m / spacing_m - 1e-6)
    smooth = line.simplify(spacing_m / 12)
    legs = []
    for index in range(passes):
        offset_m = (index - (passes - 1) / 2) * width_m / passes
        beside = shapely.offset_curve(smooth, offset_m, quad_segs=3) if offset_m else smooth
        forward = [leg for part in lines_of(beside) for leg in legs_of(part)]
        legs += [leg[::-1] for leg in reversed(forward)] if index % 2 else forward
    return legs


def legs_of(path: Floats) -> list[Floats]:
    return [path[index : index + 2] for index in range(len(path) - 1)]


def parts_in_order(leg: Floats, cut: BaseGeometry) -> list[Floats]:
    """What is left of a leg after a cut, in the leg's own order and direction."""
    direction = leg[1] - leg[0]
    parts = [part[[0, -1] if (part[-1] - part[0]) @ direction > 0 else [-1, 0]] for part in lines_of(cut)]
    return sorted(parts, key=lambda part: float(part[0] @ direction))


def nearest_first(paths: list[Floats], start: Floats) -> list[Floats]:
    """Always on to the nearest free end, which mows each bay of a concave area before the next."""
    ends = np.array([path[[0, -1]] for path in paths]).reshape(-1, 2) @ (1, 1j)
    ordered, here = [], complex(*start)
    for _ in paths:
        index, backwards = divmod(int(np.abs(ends - here).argmin()), 2)
        ordered.append(paths[index][::-1] if backwards else paths[index])
        here = complex(*ordered[-1][-1])
        ends[2 * index : 2 * index + 2] = np.inf
    return ordered


def _grown(area: BaseGeometry, by_m: float, join_style: Literal["bevel", "mitre"]) -> BaseGeometry:
    """Smoothed first: growing the jagged outline of a GPS track can take minutes."""
    return area.simplify(by_m / 20).buffer(by_m, join_style=join_style, mitre_limit=1.5)


def _narrowest_angle_rad(area: BaseGeometry) -> float:
    hull = shapely.get_coordinates(area.convex_hull.simplify(0.5)) @ (1, 1j)
    angles_rad = np.angle(np.diff(hull))
    widths_m = np.ptp((hull * np.exp(-1j * angles_rad)[:, None]).imag, axis=1)
    return float(angles_rad[widths_m.argmin()])
