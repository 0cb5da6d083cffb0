"""Plans a search: its height from the camera, then a pattern, a way round no-fly zones, and sorties."""

from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from sweep_core.errors import InputError
from sweep_core.geo import view
from sweep_core.geo.geodesy import Floats
from sweep_core.geo.terrain import Terrain
from sweep_core.records.frame import Frame
from sweep_core.records.mission import AltitudeFrame
from sweep_core.records.pose import Pose
from sweep_core.search import PERSON_LENGTH_M
from sweep_core.search.planning import patterns
from sweep_core.search.planning.airspace import CLEARANCE_M, Airspace
from sweep_core.search.planning.heights import FOLLOWING_TOLERANCE_M, Heights
from sweep_core.search.planning.missions import fence_of, mission_of
from sweep_core.search.planning.plane import MAX_REACH_M, Plane, polygons_of
from sweep_core.search.planning.request import Envelope, Pattern, SearchPlan, SearchRequest, Sortie
from sweep_core.search.planning.sorties import Flight, Splitter

OBSTACLE_CLEARANCE_M = 10.0
TREE_HEIGHT_M = 20.0
"""What is taken to stand on a terrain model, unless the request says."""
AIRCRAFT_SEPARATION_M = 12.0
MAX_TRACK_M = 5_000_000

_OVERLAPS = (0.25, 0.6)
_SQUARE_WIDTH_M = 400.0
_PHOTOS_PER_FOOTPRINT = 3


@dataclass(frozen=True)
class _Footprint:
    across_m: float
    along_m: float

    def swept_by(self, paths: list[Floats]) -> BaseGeometry:
        legs = np.array([leg for path in paths for leg in patterns.legs_of(path)]).reshape(-1, 2, 2) @ (1, 1j)
        ahead = np.exp(1j * np.angle(legs[:, 1:] - legs[:, :1]))
        reach = (
            np.array([-1, 1, 1, -1]) * self.along_m / 2 + 1j * np.array([-1, -1, 1, 1]) * self.across_m / 2
        )
        corners = legs[:, [0, 1, 1, 0]] + ahead * reach
        return shapely.union_all(shapely.polygons(np.stack([corners.real, corners.imag], axis=-1)))


def plan_search(request: SearchRequest, terrain: Terrain | None = None) -> SearchPlan:
    plane = _plane_for(request)
    layers_m = AIRCRAFT_SEPARATION_M * (request.aircraft - 1)
    heights = _heights(request, plane, terrain, layers_m)
    camera = request.camera
    nearest_m = heights.height_m - (FOLLOWING_TOLERANCE_M if terrain else 0)
    footprint = _Footprint(nearest_m * camera.width / camera.fx, nearest_m * camera.height / camera.fy)
    spacing_m = footprint.across_m * (1 - _overlap(request, heights, footprint))

    zones = _zones(request, plane)
    home = None if request.home is None else plane.points([request.home[::-1]])[0]
    airspace = Airspace(zones, home)
    if home is not None and not airspace.allows(home):
        raise InputError(f"the take-off point is in a no-fly zone, or within {CLEARANCE_M + 1:.0f} m of one")
    pattern, area, legs = _pattern(request, plane, zones, spacing_m)
    paths = _flyable(pattern, area, legs, airspace, footprint, home)
    splitter = Splitter(heights.follow(_joined(paths, airspace)), home, airspace, heights, request.speed_m_s)
    fence = fence_of(zones, plane, shapely.Point(paths[0][0]))
    frame = _altitude_frame(request, plane, terrain)

    def sortie(flight: Flight, layer: int) -> Sortie:
        photo_spacing_m = footprint.along_m / _PHOTOS_PER_FOOTPRINT
        mission = mission_of(
            flight, plane, frame, layer * AIRCRAFT_SEPARATION_M, request.speed_m_s, photo_spacing_m
        )
        path = np.vstack([flight.outward, flight.search, flight.homeward])
        return Sortie(
            aircraft=layer + 1,
            mission=mission.model_copy(update={"fence": fence}),
            duration_s=flight.duration_s + layer * AIRCRAFT_SEPARATION_M,
            distance_m=float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum()),
        )

    # Climbing to a higher layer and back takes about a second a metre.
    flights = splitter.split(request.endurance_min * 60 - layers_m, request.aircraft)
    covered_share = min(footprint.swept_by(paths).intersection(area).area / area.area, 1)
    ground_sample_m = (heights.height_m + layers_m) / camera.fx
    return SearchPlan(
        pattern=pattern,
        whole=sortie(splitter.whole(), 0),
        sorties=tuple(sortie(flight, index % request.aircraft) for index, flight in enumerate(flights)),
        envelope=Envelope(obstacle_m=_obstacle_m(request), ceiling_m=request.ceiling_m),
        area_m2=area.area,
        covered_share=covered_share,
        height_m=heights.height_m + layers_m,
        follows_terrain=terrain is not None,
        spacing_m=spacing_m,
        ground_sample_m=ground_sample_m,
        person_px=PERSON_LENGTH_M / ground_sample_m,
        warnings=_warnings(request, PERSON_LENGTH_M / ground_sample_m, covered_share),
    )


def _plane_for(request: SearchRequest) -> Plane:
    plane = Plane.at(request.shapes)
    if request.home and (away_m := plane.distances_m(request.home[::-1])) > 2 * MAX_REACH_M:
        raise InputError(f"the take-off point is {away_m / 1000:.0f} km from the search: is latitude first?")
    return plane


def _altitude_frame(request: SearchRequest, plane: Plane, terrain: Terrain | None) -> AltitudeFrame:
    """Heights above sea level hold wherever the aircraft takes off, if the terrain's really are that.

    A site's own model may count from the ellipsoid, which in places would put the flight 100 m too low.
    """
    grid = terrain and terrain.grid_at(plane.lat, plane.lon, MAX_REACH_M)
    unanchored = request.home is None and grid and grid.datum != "aircraft"
    return AltitudeFrame.SEA_LEVEL if unanchored else AltitudeFrame.HOME


def _obstacle_m(request: SearchRequest) -> float:
    return TREE_HEIGHT_M if request.obstacle_height_m is None else request.obstacle_height_m


def _heights(request: SearchRequest, plane: Plane, terrain: Terrain | None, layers_m: float) -> Heights:
    """For the lowest aircraft. The highest flies where people are the size that the model needs."""
    if request.obstacle_height_m is None and terrain is None:
        raise InputError("with no terrain model, the height of the highest obstacle above take-off is needed")
    tolerance_m = FOLLOWING_TOLERANCE_M if terrain else 0
    clear_m = _obstacle_m(request) + OBSTACLE_CLEARANCE_M
    lowest_m, ceiling_m = clear_m + tolerance_m, request.ceiling_m - tolerance_m - layers_m
    if lowest_m > ceiling_m:
        raise InputError(
            f"clearing the obstacles with {request.aircraft} aircraft needs a ceiling of "
            f"{request.ceiling_m + lowest_m - ceiling_m:.0f} m, and it is {request.ceiling_m:g} m"
        )
    if request.height_m is not None and not lowest_m <= request.height_m <= ceiling_m:
        raise InputError(
            f"a height of {request.height_m:g} m is not between {lowest_m:g} m, which clears the obstacles, "
            f"and {ceiling_m:g} m, which keeps under the ceiling"
        )
    sharp_m = request.camera.fx * PERSON_LENGTH_M / request.person_px - layers_m
    return Heights(
        plane, terrain, request.height_m or min(max(sharp_m, lowest_m), ceiling_m), lowest_m, ceiling_m
    )


def _overlap(request: SearchRequest, heights: Heights, footprint: _Footprint) -> float:
    """Coverage takes its position error off every side of a frame, and must still find no stripes."""
    if request.overlap is not None:
        return request.overlap
    plane = heights.plane
    pose = Pose(
        lat=plane.lat,
        lon=plane.lon,
        height_above_takeoff_m=heights.height_m,
        yaw_deg=0,
        pitch_deg=-90,
        horizontal_sigma_m=2,
        tilt_sigma_deg=2,
    )
    # Judged on level ground, as by an agent that has no terrain model.
    seen = view.footprint(
        Frame("0" * 16, np.empty((0, 0, 3), np.uint8), "", camera=request.camera, pose=pose)
    )
    least, most = _OVERLAPS
    return min(max(2 * (seen.radius_m + 1) / footprint.across_m, least), most) if seen else most


def _zones(request: SearchRequest, plane: Plane) -> BaseGeometry:
    for shape in request.no_fly:
        if not shape.is_area:
            raise InputError(f"the no-fly zone {shape.name!r} is a {shape.kind}: draw it as an area")
    holes = [hole for shape in request.shapes for hole in shape.holes if request.holes_are_no_fly]
    return plane.area(holes).union(plane.surfaces(request.no_fly))


def _pattern(
    request: SearchRequest, plane: Plane, zones: BaseGeometry, spacing_m: float
) -> tuple[Pattern, BaseGeometry, list[Floats]]:
    """The pattern's name, the ground that it is to cover, and its legs."""
    first = request.shapes[0]
    all_areas = all(shape.is_area for shape in request.shapes)
    pattern = request.pattern or ("sweep" if all_areas else "square" if first.kind == "point" else "line")
    if len(request.shapes) > 1 and (pattern == "line" or not all_areas):
        raise InputError("a search is of areas, or of one line, or about one point")
    if pattern == "line" and first.kind == "point":
        raise InputError(f"{first.name or 'the shape'} is a point, and has no line to follow")

    points = plane.points(first.vertices)
    area: BaseGeometry
    if first.kind == "point":
        area = shapely.Point(points[0]).buffer((request.width_m or _SQUARE_WIDTH_M) / 2, cap_style="square")
    elif pattern == "line" or not all_areas:
        area = shapely.LineString(points).buffer((request.width_m or spacing_m) / 2, cap_style="flat")
    else:
        area = plane.surfaces(request.shapes)
    searchable = shapely.union_all(polygons_of(area.difference(zones)))
    if searchable.area < 0.1:
        raise InputError("there is no ground to search: the area is empty, or all in no-fly zones")
    if (track_m := searchable.area / spacing_m) > MAX_TRACK_M:
        raise InputError(
            f"{searchable.area / 1e6:.0f} km2 needs {track_m / 1000:.0f} km of flying; "
            f"the most in one plan is {MAX_TRACK_M // 1000} km"
        )
    if pattern == "sweep":
        legs = patterns.parallel_sweep(searchable, spacing_m, request.bearing_deg)
    elif pattern == "square":
        legs = patterns.expanding_square(searchable, spacing_m, shapely.get_coordinates(area.centroid)[0])
    else:
        legs = patterns.along_line(shapely.LineString(points), spacing_m, request.width_m or spacing_m)
    return pattern, searchable, legs


def _flyable(
    pattern: Pattern,
    area: BaseGeometry,
    legs: list[Floats],
    airspace: Airspace,
    footprint: _Footprint,
    home: Floats | None,
) -> list[Floats]:
    """The legs outside no-fly zones, in order, with passes along the zones for ground that this loses."""
    paths, skirts = airspace.cut(legs), []
    if not airspace.keep_out.is_empty:
        missed = [part for part in polygons_of(area.difference(footprint.swept_by(paths))) if part.area > 1]
        skirts = airspace.edges_near(shapely.MultiPolygon(missed), footprint.across_m / 2)
    if not paths:
        raise InputError("no-fly zones leave no way to fly over this area")
    if pattern != "sweep":
        return paths + patterns.nearest_first(skirts, paths[-1][-1])
    # Starting in the middle would leave a long way back to the other half.
    outer_ends = np.vstack([paths[0], paths[-1]])
    start = outer_ends[0 if home is None else np.hypot(*(outer_ends - home).T).argmin()]
    return patterns.nearest_first(paths + skirts, start)


def _joined(paths: list[Floats], airspace: Airspace) -> Floats:
    parts = [paths[0]]
    for path in paths[1:]:
        parts += [airspace.route(parts[-1][-1], path[0]), path]
    points = np.vstack(parts)
    return np.asarray(points[np.concatenate([[True], np.hypot(*np.diff(points, axis=0).T) > 1e-3])])


def _warnings(request: SearchRequest, person_px: float, covered_share: float) -> tuple[str, ...]:
    warnings = []
    if person_px < 0.9 * request.person_px:
        warnings.append(
            f"a person is {person_px:.0f} px long from this height and the model needs "
            f"{request.person_px:.0f}, so people may be missed: use a longer lens or a larger picture"
        )
    if covered_share < 0.99:
        warnings.append(f"{1 - covered_share:.0%} of the area cannot be seen from where the aircraft may fly")
    return tuple(warnings)
