"""Rays to the ground, and whether the radius means what it says."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.flights import FOV_DEG, SIZE, START, Shot, miss_m, place

from sweep_core.geo.geodesy import distance_m, to_local
from sweep_core.geo.lens import camera_from_fov
from sweep_core.geo.locate import locate, locate_point, locate_things, placed, placed_again, rays_through
from sweep_core.geo.terrain import Terrain
from sweep_core.geo.view import View, footprint
from sweep_core.records.frame import Frame
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Look, Sighting

CAMERA = camera_from_fov(*SIZE, FOV_DEG)
CENTRE = (CAMERA.cx, CAMERA.cy)


def ground(height_m):
    """Terrain 2.2 km square, from a function of metres east and north that gives height over take-off."""
    lat, lon = np.meshgrid(
        47.01 - (np.arange(800) + 0.5) / 40000, 7.985 + (np.arange(800) + 0.5) * 3 / 80000, indexing="ij"
    )
    return Terrain.from_grid(400 + height_m(*to_local(lat, lon, 47, 8)), 7.985, 46.99, 8.015, 47.01)


SLOPE = ground(lambda east, north: 0.3 * north + 0.1 * east)


def pose_of(shot, **fields):
    lat, lon = place(shot.east_m, shot.north_m)
    heights = {"alt_amsl_m": 400 + shot.height_m, "height_above_takeoff_m": shot.height_m}
    angles = dict(zip(("yaw_deg", "pitch_deg", "roll_deg"), shot.mount, strict=True))
    return Pose(lat=lat, lon=lon, **heights | angles | fields)


def ray_to(shot, target, **fields):
    return rays_through(CAMERA, pose_of(shot, **fields), shot.pixel(*target))[0]


@given(st.floats(-180, 180), st.floats(-100, -60), st.floats(-10, 10), st.floats(-15, 15), st.floats(-15, 15))
def test_a_pixel_lands_where_it_was_seen_and_projects_back(yaw, pitch, roll, east, north):
    shot = Shot(3, -4, 80, mount=(yaw, pitch, roll))
    for terrain, up in ((None, 0), (SLOPE, 0.3 * north + 0.1 * east)):
        [position] = locate([ray_to(shot, (east, north, up))], terrain)
        assert miss_m(position, east, north) < 0.02
        assert position.alt_amsl_m == pytest.approx(400 + up, abs=0.02)
        pixel = View(CAMERA, pose_of(shot), terrain).to_pixels(position.lat, position.lon)
        assert pixel[0] == pytest.approx(shot.pixel(east, north, up), abs=0.2)


def test_a_ray_stops_at_the_first_ridge_even_looking_upwards():
    ridge = ground(lambda east, north: np.where(abs(north - 200) < 10, 120, 0))
    [position] = locate(rays_through(CAMERA, pose_of(Shot(0, 0, 80, mount=(0, 5, 0))), CENTRE), ridge)
    assert miss_m(position, 0, 190) < 3


def test_a_void_is_bridged_at_the_height_of_its_rim_with_a_wider_radius():
    whole = ground(lambda east, north: 20 + 0 * north)
    holed = ground(lambda east, north: np.where(np.hypot(east, north - 60) < 25, np.nan, 20))
    ray = ray_to(Shot(0, 0, 80, mount=(0, -45, 0)), (0, 60, 20))
    [sure], [bridged] = locate([ray], whole), locate([ray], holed)
    assert miss_m(bridged, 0, 60) < 0.1
    assert bridged.radius_m > 1.5 * sure.radius_m


@pytest.mark.parametrize("pitch", [20, 0, -1])
@pytest.mark.parametrize("terrain", [None, ground(lambda east, north: 0 * north)])
def test_a_horizon_ray_gives_a_reason_and_no_pin(pitch, terrain):
    rays = rays_through(CAMERA, pose_of(Shot(0, 0, 80, mount=(0, pitch, 0))), CENTRE)
    assert "horizon" in locate(rays, terrain)[0]
    assert "horizon" in locate_point(rays * 2, terrain)


def test_below_take_off_the_radius_is_wide_until_there_is_terrain():
    shot = Shot(0, -200, -10)
    ray = ray_to(shot, (0, -200, -60))
    [guess] = locate([ray_to(shot, (30, -200, -60))])
    assert miss_m(guess, 30, -200) < guess.radius_m
    assert "give a terrain model" in locate([ray_to(Shot(0, -200, 0), (0, -200, -60))])[0]
    assert miss_m(locate([ray], SLOPE)[0], 0, -200) < 0.05


@pytest.mark.parametrize("terrain", [None, SLOPE])
@pytest.mark.parametrize("looks", [1, 4])
def test_nine_in_ten_fall_inside_the_radius_when_the_sigmas_are_true(terrain, looks):
    """Half of each variance is common to a point's looks, and half is each look's own."""
    random, inside, ratios = np.random.default_rng(1), [], []
    sigmas = np.array([1.5, 1.5, 2, 3, 1, 1])
    for _ in range(200):
        common, rays, target = random.normal(size=6), [], (0, 0, random.normal(0, 0.9 if terrain else 14))
        for _ in range(looks):
            yaw, away = random.uniform(0, 360), random.uniform(20, 70)
            east, north = -away * np.sin(np.radians(yaw)), -away * np.cos(np.radians(yaw))
            error = sigmas * (common + random.normal(size=6)) / np.sqrt(2)
            true = Shot(east, north, 80, mount=(yaw, -60, 0))
            told = Shot(east + error[0], north + error[1], 80 + error[2], mount=tuple(true.mount + error[3:]))
            rays += rays_through(CAMERA, pose_of(told), true.pixel(*target))
        position = locate_point(rays, terrain)
        inside.append(miss_m(position, 0, 0) <= position.radius_m)
        ratios.append(miss_m(position, 0, 0) / position.radius_m)
    assert np.mean(inside) >= 0.86
    assert np.quantile(ratios, 0.9) > 0.75, "the radius is wider than it need be"


@pytest.mark.parametrize("known", [{}, {"height_above_takeoff_m": None}])
def test_looks_from_two_sides_find_a_person_on_a_slope_with_no_terrain(known):
    shots = [Shot(0, -60, 80, mount=(0, -50, 0)), Shot(-50, 10, 90, mount=(90, -55, 0))]
    rays = [ray_to(shot, (0, 0, 25), **known) for shot in shots]
    alone, together = locate(rays)[0], locate_point(rays)
    assert miss_m(alone, 0, 0) > 10
    assert miss_m(together, 0, 0) < 2 < together.radius_m < alone.radius_m / 2
    assert together.alt_amsl_m == pytest.approx(425, abs=3)


def test_a_hundred_looks_from_one_place_are_little_better_than_one():
    ray = ray_to(Shot(0, 0, 80), (20, 10))
    assert locate_point([ray] * 100).radius_m > 0.9 * locate_point([ray]).radius_m


def test_a_walker_under_a_hovering_camera_is_not_drawn_towards_it():
    position = locate_point([ray_to(Shot(0, 0, 40), (east, 8)) for east in np.linspace(5, 15, 30)])
    assert miss_m(position, 10, 8) < 1
    assert position.radius_m > 5


def test_a_barometers_sea_level_is_overruled_by_the_ground_it_took_off_from():
    shot, plain = Shot(0, 0, 40, mount=(0, -45, 0)), ground(lambda east, north: 0 * north)
    ray = ray_to(shot, (0, 40), alt_amsl_m=415, alt_sigma_m=20)
    assert miss_m(locate([ray], plain)[0], 0, 40) < 0.1


def test_a_known_take_off_point_gives_the_altitude():
    shot = Shot(0, 0, 80, mount=(0, -45, 0))
    told = {"alt_amsl_m": 455, "alt_sigma_m": 20, "height_above_takeoff_m": 110, "takeoff": place(0, -100)}
    assert miss_m(locate([ray_to(shot, (0, 50, 15), **told)], SLOPE)[0], 0, 50) < 0.1


def test_terrain_that_comes_later_places_a_sighting_again():
    ray = ray_to(Shot(0, 0, 80, mount=(0, -45, 0)), (0, 50, 15))
    look = Look(frame_id="0" * 16, box=(0, 0, 1, 1), score=1, ray=ray)
    sighting = Sighting(id="1" * 16, time=START, score=1, model="m", position=locate([ray])[0], looks=(look,))
    [moved] = placed_again([sighting], SLOPE)
    assert miss_m(sighting.position, 0, 50) > 10 > 0.1 > miss_m(moved.position, 0, 50)
    finer = placed(sighting, moved.position.model_copy(update={"radius_m": 1}))
    by_radio = sighting.model_copy(update={"looks": ()})
    again = placed_again([moved, by_radio, finer, sighting], SLOPE)
    assert again[:3] == [None] * 3 and miss_m(again[3].position, 0, 50) < 0.1
    assert placed_again([sighting], Terrain.from_grid(np.zeros((2, 2)), 0, 0, 1, 1)) == [None]


@pytest.mark.parametrize("terrain", [None, SLOPE])
def test_things_located_together_are_where_each_is_alone(terrain):
    """Some rays are above the horizon, and some are beyond the terrain's edge."""
    random, things = np.random.default_rng(2), []
    for looks in [0, 70, *random.integers(1, 5, 80)]:
        east = random.choice([0, 1100, 5000])
        shots = (
            Shot(
                east + random.normal(0, 30),
                0,
                random.uniform(150, 200),
                mount=(yaw, random.uniform(-90, 5), 0),
            )
            for yaw in random.uniform(0, 360, looks)
        )
        things.append([rays_through(CAMERA, pose_of(shot), CENTRE)[0] for shot in shots])
    for rays, together in zip(things, locate_things(things, terrain), strict=True):
        if isinstance(alone := locate_point(rays, terrain), str):
            assert together == alone
        else:
            assert together.model_dump(exclude_none=True) == pytest.approx(
                alone.model_dump(exclude_none=True), rel=1e-8
            )


def seen_from(shot, **fields):
    return footprint(
        Frame("0" * 16, np.zeros((1, 1, 3), np.uint8), "a", camera=CAMERA, pose=pose_of(shot, **fields))
    )


def test_a_footprint_is_the_ground_in_the_frame():
    seen = seen_from(Shot(0, 0, 80))
    lon, lat = np.array(seen.outline).T
    east, north = to_local(lat, lon, 47, 8)
    assert (east.max(), north.max()) == pytest.approx((56, 42), abs=0.2)
    assert seen.ground_sample_m == pytest.approx(80 / CAMERA.fx)
    assert seen.quality == 1


def test_a_footprint_claims_no_sky_no_far_ground_and_nothing_for_an_unknown_angle():
    lon, lat = np.array(seen_from(Shot(0, 0, 40, mount=(0, -10, 0))).outline).T
    assert 100 < distance_m(lat, lon, 47, 8).max() < 260
    assert seen_from(Shot(0, 0, 40, mount=(0, 40, 0))) is None
    assert seen_from(Shot(0, 0, 40), tilt_sigma_deg=38).quality == 0
