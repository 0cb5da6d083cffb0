from datetime import datetime, timedelta, timezone
from itertools import count

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from support.plans import CAMERA, Map, area_with_holes

from sweep_core.errors import InputError
from sweep_core.geo.terrain import Terrain
from sweep_core.geo.view import footprint
from sweep_core.records.base import random_id
from sweep_core.records.frame import Frame
from sweep_core.records.mission import Command
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Position
from sweep_core.search.coverage.assessment import Cover
from sweep_core.search.coverage.cells import MAX_PATCHES, Cells
from sweep_core.search.coverage.gaps import gap_request
from sweep_core.search.coverage.grid import CoverageGrid
from sweep_core.search.coverage.sight import in_sight, is_too_gentle_to_hide
from sweep_core.search.planning.plane import Plane
from sweep_core.search.planning.planner import plan_search

MAP = Map()
SECONDS = count(0, 2)
FIELD = shapely.box(-100, -100, 100, 100)


def seen_from(east_m, north_m, height_m=50, yaw_deg=0, pitch_deg=-90, terrain=None, **fields):
    lat, lon = MAP.lat_lon(east_m, north_m)
    pose = Pose(
        lat=lat,
        lon=lon,
        height_above_takeoff_m=height_m,
        alt_amsl_m=1000 + height_m,
        yaw_deg=yaw_deg,
        pitch_deg=pitch_deg,
    )
    frame = Frame(
        random_id(),
        None,
        "frame",
        time=datetime(2026, 1, 1, tzinfo=timezone.utc) + timedelta(seconds=next(SECONDS)),
        camera=CAMERA,
        pose=pose,
    )
    return footprint(frame, terrain, **fields)


def flown(plan):
    """A footprint for each photo of the plan."""
    for sortie in plan.sorties:
        items = sortie.mission.items
        start, stop = (n for n, item in enumerate(items) if item.command == Command.TRIGGER_BY_DISTANCE)
        track = MAP.track(items[start - 1 : stop])
        for first, step in zip(track, np.diff(track, axis=0), strict=False):
            for point in np.linspace(
                first, first + step, int(np.hypot(*step[:2]) / items[start].params[0]) + 2
            ):
                yield seen_from(*point, yaw_deg=np.degrees(np.arctan2(*step[:2])))


def assessed(*footprints, area=FIELD, terrain=None, **options):
    grid = CoverageGrid([MAP.shape(area)], terrain=terrain)
    grid.add(footprints)
    return grid.assess(**options)


def state_at(coverage, east_m, north_m):
    point = shapely.Point(MAP.lon_lat([(east_m, north_m)])[0])
    features = coverage.layer()["features"]
    assert all(
        shapely.LinearRing(outer).is_ccw for f in features for outer, *_ in f["geometry"]["coordinates"]
    )
    (state,) = (
        f["properties"]["state"] for f in features if shapely.geometry.shape(f["geometry"]).contains(point)
    )
    return state


@given(st.integers(0, 2**32))
def test_cells_are_in_a_shape_exactly_when_their_centres_are(seed):
    area, _ = area_with_holes(np.random.default_rng(seed), 60, 3)
    cells, found = Cells(Plane(0, 0), -40.3, -25.1, 1.5, (45, 50)), np.zeros((45, 50), bool)
    window, found_there = cells.within(area)
    found[window] = found_there
    assert np.array_equal(found, shapely.contains_xy(area, *cells.centres(np.s_[0:45, 0:50])))


@given(st.integers(0, 2**32), st.integers(0, 8))
def test_cells_are_in_discs_exactly_when_their_centres_are(seed, discs):
    random, cells = np.random.default_rng(seed), Cells(Plane(0, 0), -40.3, -25.1, 1.5, (45, 50))
    centres, radii = random.uniform(-60, 60, (discs, 2)), random.uniform(0, 30, discs)
    east, north = (axis[..., None] for axis in cells.centres(np.s_[0:45, 0:50]))
    expected = (np.hypot(east - centres[:, 0], north - centres[:, 1]) < radii).any(axis=2)
    assert np.array_equal(cells.in_discs(centres, radii), expected)


def test_ground_that_is_called_gentle_hides_nothing():
    random, plane, verdicts = np.random.default_rng(0), Plane(0, 0), []
    cells, window = Cells(plane, -40, -25, 2, (25, 40)), np.s_[0:25, 0:40]
    for _ in range(300):
        heights_m = random.normal(0, 30 * random.random() ** 2, (20, 20))
        terrain = Terrain.from_grid(heights_m, -0.002, -0.002, 0.002, 0.002)
        camera_m = random.uniform((-90, -90, 20), (90, 90, 120))
        gentle = is_too_gentle_to_hide(terrain, terrain.grid_at(0, 0).cell_m, cells, window, camera_m)
        verdicts.append(
            (gentle, in_sight(terrain, cells, window, camera_m, np.ones(cells.shape, bool)).all())
        )
    assert set(verdicts) == {(True, True), (False, True), (False, False)}


def test_thousands_of_hits_give_few_outlines_which_claim_no_more_than_is_known():
    places = [(east, north) for east in range(-250, 0, 8) for north in range(-250, 250, 8)]
    hits = [Position(lat=lat, lon=lon, radius_m=2) for lon, lat in MAP.lon_lat(places)]
    seen = (seen_from(east, north) for east in range(-260, 200, 30) for north in range(-260, 261, 15))
    coverage = assessed(*seen, area=shapely.box(-251, -251, 250, 250), unreviewed=hits)
    assert coverage.shares["pending"] * coverage.area_m2 == pytest.approx(len(hits) * 4 * np.pi, rel=0.15)
    assert sum(len(one["geometry"]["coordinates"]) for one in coverage.layer()["features"]) <= MAX_PATCHES
    states = [state_at(coverage, *place) for place in (places[1000], (100, 0), (240, 0))]
    assert states == ["pending", "searched", "unseen"]


def test_a_frame_counts_for_its_ground_less_its_position_error():
    seen = seen_from(0, 0).model_copy(update={"radius_m": 5})
    coverage = assessed(seen, seen)
    # From 50 m it spans 70 by 39.4 m.
    assert 58 * 27.4 <= coverage.shares["searched"] * coverage.area_m2 <= 60 * 29.4
    assert [state_at(coverage, east_m, 0) for east_m in (27, 32)] == ["searched", "unseen"]
    assert sum(coverage.shares.values()) == pytest.approx(1)
    assert assessed(seen.model_copy(update={"radius_m": 21})).shares["unseen"] == 1


def test_no_doubt_lies_between_frames_moments_apart_but_it_does_between_passes_and_aircraft():
    first, second = (seen_from(0, north_m).model_copy(update={"radius_m": 14}) for north_m in (-8, 8))
    later = second.model_copy(update={"time": second.time + timedelta(minutes=1)})
    states = [state_at(assessed(*pair), 0, 0) for pair in ((first, second), (second, first), (first, later))]
    assert states == ["searched", "searched", "unseen"]

    grid = CoverageGrid([MAP.shape(FIELD)])
    grid.add([first], "Hawk")
    grid.add([second], "Kite")
    assert state_at(grid.assess(), 0, 0) == "unseen"


def test_poor_looks_never_add_up_to_a_good_one():
    hazy = [seen_from(0, 0, quality=0.5) for _ in range(10)]
    assert state_at(assessed(*hazy), 0, 0) == "poor"
    assert state_at(assessed(seen_from(0, 0), *hazy), 0, 0) == "searched"


@pytest.mark.parametrize(("height_m", "state"), [(100, "searched"), (170, "poor"), (320, "unseen")])
def test_coarse_resolution_is_discounted(height_m, state):
    assert state_at(assessed(seen_from(0, 0, height_m)), 0, 0) == state


def test_the_far_side_of_a_slanting_view_is_too_coarse():
    seen = seen_from(0, -150, 70, pitch_deg=-35).model_copy(update={"radius_m": 2})
    assert [state_at(assessed(seen), 0, north_m) for north_m in (-70, 30)] == ["searched", "poor"]


def test_ground_behind_a_ridge_is_unseen():
    north_m = np.linspace(556, -556, 400)[:, None] + np.zeros(8)
    ridge = Terrain.from_grid(
        1000 + 28 * np.maximum(1 - abs(north_m + 40) / 12, 0), 7.99, 46.495, 8.01, 46.505
    )
    seen = seen_from(0, -100, 60, pitch_deg=-35, terrain=ridge).model_copy(update={"radius_m": 2})
    coverage = assessed(seen, terrain=ridge)
    assert [state_at(coverage, 0, north_m) for north_m in (-47, -15)] == ["searched", "unseen"]
    assert state_at(assessed(seen), 0, -15) != "unseen"


def test_cover_is_poorly_seen_and_not_flown_again_and_unreviewed_hits_are_pending():
    lat, lon = MAP.lat_lon(10, 0)
    coverage = assessed(
        seen_from(0, 0, 100),
        area=shapely.box(-30, -15, 30, 15),
        cover=[Cover(shape=MAP.shape(shapely.box(-50, -50, -15, 50)), kind="forest")],
        unreviewed=[Position(lat=lat, lon=lon, radius_m=6), Position(lat=-lat, lon=lon - 180, radius_m=50)],
    )
    assert coverage.shares == pytest.approx(
        {"searched": 0.687, "pending": 0.063, "poor": 0.25, "unseen": 0}, abs=0.01
    )
    with pytest.raises(InputError, match="no gaps"):
        gap_request(MAP.request(FIELD), coverage)


def test_a_plan_searches_all_and_the_gap_mission_closes_what_a_stall_and_fog_left():
    zone = shapely.box(120, 100, 160, 130)
    request = MAP.request(shapely.box(0, 0, 300, 260).difference(zone), home=MAP.lat_lon(0, 0))
    first = plan_search(request)
    footprints = list(flown(first))
    complete, grid = CoverageGrid(request.shapes), CoverageGrid(request.shapes)
    complete.add(footprints)
    assert complete.assess().shares["searched"] > 0.99

    def north_m(seen):
        return (seen.pose.lat - MAP.lat) * 111_160

    grid.add(
        s.model_copy(update={"quality": 0.4}) if north_m(s) > 215 else s
        for s in footprints
        if not 45 < north_m(s) < 85
    )
    left = grid.assess()
    assert (state_at(left, 50, 65), state_at(left, 50, 245)) == ("unseen", "poor")
    second = plan_search(gap_request(request, left))
    assert second.whole.distance_m < 0.75 * first.whole.distance_m
    assert not shapely.LineString(MAP.track(second.whole.mission.items)).intersects(zone)
    grid.add(flown(second))
    assert grid.assess().shares["searched"] > 0.99


def test_searched_ground_inside_a_gap_is_not_a_no_fly_zone():
    request = gap_request(MAP.request(FIELD), assessed(seen_from(0, 0)))
    assert request.shapes[0].holes
    assert not plan_search(request).whole.mission.fence
