from itertools import pairwise

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import Affine
from support.flights import write_terrain
from support.plans import Map, area_with_holes, blob

from skysweep.simulator.autopilot import Autopilot
from sweep_core.errors import InputError
from sweep_core.geo.terrain import Terrain
from sweep_core.records.mission import AltitudeFrame, Command
from sweep_core.search.planning.planner import plan_search

MAP = Map()
FIELD = shapely.box(0, 0, 600, 300)
PLACES = [(46.5, 8.0), (-35.4, 149.2), (-16.8, 179.999), (69.6, -19.0)]


def covered(chart, plan, area):
    return chart.seen(plan.sorties, plan.height_m).intersection(area).area / area.area


def hills(relief_m=120):
    lat, lon = np.mgrid[46.52:46.48:150j, 7.97:8.03:150j]
    heights = 1000 + relief_m / 2 * np.sin((lat - 46.5) * 900) * np.cos((lon - 8) * 500)
    return Terrain.from_grid(heights, 7.97, 46.48, 8.03, 46.52)


def heights_above_ground(mission, terrain):
    track = MAP.track(mission.items)
    track[:, 2] += mission.home.alt_m * (mission.items[0].frame == AltitudeFrame.HOME)
    dense = np.vstack([np.linspace(a, b, 120) for a, b in pairwise(track)])
    lon, lat = np.array(MAP.lon_lat(dense[:, :2])).T
    return dense[:, 2] - terrain.heights(lat, lon)


@given(st.integers(0, 2**32), st.sampled_from(PLACES), st.sampled_from(["sweep", "sweep", "square"]))
def test_concave_areas_with_holes_are_covered_and_no_leg_enters_a_zone(seed, place, pattern):
    rng, chart = np.random.default_rng(seed), Map(*place)
    radius_m = rng.uniform(100, 900)
    area, holes = area_with_holes(rng, radius_m, rng.integers(1, 5))
    on_the_way = blob(rng, np.array([-radius_m, 0]), radius_m * 0.45, 8)
    home = chart.lat_lon(-1.7 * radius_m, 0)
    plan = plan_search(chart.request(area, no_fly=[on_the_way], home=home, pattern=pattern))

    share = covered(chart, plan, area.difference(on_the_way))
    assert share >= 0.99
    assert plan.covered_share == pytest.approx(share, abs=0.005)
    for sortie in (plan.whole, *plan.sorties):
        track = chart.track(sortie.mission.items)[:, :2]
        assert shapely.LineString(track).distance(holes.union(on_the_way)) > 5.5
        assert track[0] == pytest.approx((-1.7 * radius_m, 0), abs=0.1)
        assert track[-1] == pytest.approx(track[0], abs=0.1)
    assert all(sortie.duration_s <= 20 * 60 for sortie in plan.sorties)


def test_height_and_spacing_come_from_the_camera_and_the_person_size():
    plan = plan_search(MAP.request(FIELD, overlap=0.25))
    # 1920 px across 70 degrees is a focal length of 1371 px, and 1.7 m at 48 px is 3.54 cm a pixel.
    assert plan.height_m == pytest.approx(48.6, abs=0.1)
    assert plan.spacing_m == pytest.approx(68 * 0.75, abs=0.1)
    assert (plan.area_m2, plan.person_px) == pytest.approx((180_000, 48), rel=1e-3)
    assert not plan.warnings
    lanes = np.diff(MAP.track(plan.whole.mission.items)[:, 0])
    assert sum(np.isclose(abs(lanes), 600, atol=0.5)) == 6


def test_obstacles_raise_the_flight_and_the_loss_of_detail_is_told():
    plan = plan_search(MAP.request(FIELD, obstacle_height_m=80))
    assert set(MAP.track(plan.whole.mission.items)[:, 2]) == {90}
    assert "26 px" in plan.warnings[0]


def test_a_sharp_camera_stays_under_the_ceiling():
    assert plan_search(MAP.request(FIELD, person_px=10)).height_m == 120


@pytest.mark.parametrize("home", [None, MAP.lat_lon(-500, -400)])
@pytest.mark.parametrize(
    ("person_px", "lowest_m", "highest_m"), [(48, 45.5, 51.7), (5, 114, 120), (200, 30, 45)]
)
def test_terrain_is_followed_on_every_leg(home, person_px, lowest_m, highest_m):
    terrain = hills()
    plan = plan_search(MAP.request(FIELD, home=home, person_px=person_px), terrain)
    for sortie in plan.sorties:
        above_m = heights_above_ground(sortie.mission, terrain)
        assert lowest_m <= above_m.min() <= above_m.max() <= highest_m
        assert sortie.mission.items[0].frame == (AltitudeFrame.HOME if home else AltitudeFrame.SEA_LEVEL)


def test_a_flight_off_the_edge_of_the_terrain_is_refused():
    with pytest.raises(InputError, match="has no height at"):
        plan_search(MAP.request(FIELD, home=MAP.lat_lon(-3000, 0)), hills())


def test_aircraft_share_the_work_at_separate_heights():
    plan = plan_search(
        MAP.request(shapely.box(0, 0, 750, 750), aircraft=3, person_px=30, home=MAP.lat_lon(0, -50))
    )
    assert [sortie.aircraft for sortie in plan.sorties] == [1, 2, 3]
    durations_s = [sortie.duration_s for sortie in plan.sorties]
    assert min(durations_s) > 0.8 * max(durations_s)
    heights_m = [sortie.mission.items[0].alt_m for sortie in plan.sorties]
    assert np.diff(heights_m) == pytest.approx([12, 12], abs=0.02)
    assert plan.person_px == pytest.approx(30)
    assert MAP.seen(plan.sorties, heights_m[0]).contains(shapely.box(1, 1, 749, 749))


def test_a_simulated_aircraft_flies_each_sortie_within_the_time_shown():
    area = shapely.box(0, 0, 300, 200).difference(zone := shapely.box(100, 60, 180, 130))
    plan = plan_search(MAP.request(area, home=MAP.lat_lon(0, 0), endurance_min=4))
    assert len(plan.sorties) > 1
    for sortie in plan.sorties:
        autopilot, flown = Autopilot(MAP.lat, MAP.lon, 500), []
        autopilot.launch(sortie.mission.items)
        while autopilot.navigator.armed:
            autopilot.advance(autopilot.time_s + 0.5)
            flown.append(autopilot.navigator.airframe.place_m)
        assert 0.7 * sortie.duration_s < autopilot.time_s <= sortie.duration_s
        assert not shapely.LineString([(place.real, place.imag) for place in flown]).intersects(zone)


def test_a_square_expands_from_the_point():
    plan = plan_search(MAP.request(shapely.Point(0, 0), width_m=300))
    track = MAP.track(plan.whole.mission.items)[:, :2]
    assert plan.pattern == "square"
    assert track[1:6] / plan.spacing_m == pytest.approx(
        np.array([(0, 0), (0, 1), (1, 1), (1, -1), (-1, -1)]), abs=0.01
    )
    assert covered(MAP, plan, shapely.box(-150, -150, 150, 150)) > 0.999


def test_a_corridor_follows_its_line_round_a_zone():
    river, zone = (
        shapely.LineString([(0, 0), (300, 40), (500, 300), (900, 320)]),
        shapely.Point(400, 170).buffer(40),
    )
    plan = plan_search(MAP.request(river, no_fly=[zone], width_m=140))
    assert plan.pattern == "line"
    assert covered(MAP, plan, river.buffer(70, cap_style="flat").difference(zone)) > 0.99
    assert not shapely.LineString(MAP.track(plan.whole.mission.items)).intersects(zone)


def test_ground_walled_in_by_a_zone_is_reported_as_unseen():
    moat = shapely.box(100, 40, 400, 260).difference(shapely.box(140, 80, 360, 220))
    plan = plan_search(MAP.request(FIELD, no_fly=[moat], home=MAP.lat_lon(0, 0)))
    assert not shapely.LineString(MAP.track(plan.whole.mission.items)).intersects(moat)
    assert plan.covered_share == pytest.approx(1 - 220 * 140 / FIELD.difference(moat).area, abs=0.01)
    assert "cannot be seen" in plan.warnings[0]


def test_zones_become_the_fence():
    plan = plan_search(MAP.request(FIELD.difference(shapely.box(100, 100, 200, 200))))
    ((inclusion, corners),) = plan.whole.mission.fence_polygons()
    assert not inclusion
    drawn = shapely.Polygon([MAP.lat_lon(*at) for at in ((100, 100), (200, 100), (200, 200), (100, 200))])
    assert shapely.Polygon(corners).hausdorff_distance(drawn) < 1e-6
    assert {item.command for item in plan.whole.mission.fence} == {Command.FENCE_EXCLUSION_VERTEX}
    assert len(corners) == 4


def test_an_outline_that_crosses_itself_is_searched_in_both_loops():
    plan = plan_search(MAP.request(shapely.Polygon([(0, 0), (400, 400), (400, 0), (0, 400)])))
    assert plan.area_m2 == pytest.approx(80_000, rel=1e-3)


@pytest.mark.parametrize(
    ("geometry", "fields", "cause"),
    [
        (FIELD, {"obstacle_height_m": None}, "highest obstacle"),
        (FIELD, {"obstacle_height_m": 115}, "ceiling of 125 m"),
        (FIELD, {"height_m": 25}, "not between 30 m"),
        (FIELD, {"home": (8.0, 46.5)}, "is latitude first"),
        (FIELD, {"home": MAP.lat_lon(-6000, 0)}, "not enough to search 6.0 km"),
        (FIELD, {"no_fly": [FIELD.buffer(1)]}, "no ground to search"),
        (FIELD, {"no_fly": [shapely.box(-50, -50, 50, 50)], "home": (46.5, 8.0)}, "take-off point is in"),
        (FIELD, {"no_fly": [shapely.LineString([(0, 0), (9, 9)])]}, "draw it as an area"),
        (shapely.box(0, 0, 90_000, 100), {}, "90 km across"),
        (shapely.box(0, 0, 30_000, 30_000), {}, "km of flying"),
        (shapely.Point(0, 0), {"pattern": "line"}, "no line to follow"),
    ],
)
def test_what_cannot_be_flown_is_refused_with_its_cause(geometry, fields, cause):
    with pytest.raises(InputError, match=cause):
        plan_search(MAP.request(geometry, **fields))


def test_a_site_model_of_unknown_datum_is_never_flown_as_if_it_counted_from_sea_level(tmp_path):
    cells, corner = np.full((900, 900), 470, np.float32), Affine(1e-5, 0, 7.997, 0, -1e-5, 46.504)
    terrain = Terrain.open(write_terrain(tmp_path / "dsm.tif", cells, corner))
    items = plan_search(MAP.request(shapely.box(0, 0, 150, 150), height_m=50), terrain).whole.mission.items
    assert {(item.frame, item.alt_m) for item in items if item.has_position} == {(AltitudeFrame.HOME, 50)}
