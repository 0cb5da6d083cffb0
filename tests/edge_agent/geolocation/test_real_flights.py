"""The accuracy that the docs claim, through the real commands."""

import pytest

from benchmarks import geolocation


@pytest.fixture
def data(shared_data):
    return shared_data / "flight"


def test_tuniu_from_its_own_tags_and_terrain(data):
    found = geolocation.tuniu(data, terrain=True)
    assert found["median_m"] <= 2.5
    assert found["inside"] >= 0.9
    assert found["median_radius_m"] <= 8


def test_tuniu_with_no_terrain_has_honest_radii(data):
    assert geolocation.tuniu(data, terrain=False)["inside"] >= 0.9


def test_tuniu_with_no_terrain_is_triangulated(data):
    found = geolocation.tuniu_several_looks(data, terrain=False)
    assert found["points"] >= 20
    assert found["median_m"] <= 3
    assert found["inside"] >= 0.9
    assert found["median_radius_m"] <= 10


def test_cuav_from_frames_and_log(data):
    assert geolocation.cuav(data)["white_scatter_m"] <= 3.5


def test_cuav_calibration_recovers_the_mount_from_a_quarter_turn_out(data):
    found = geolocation.cuav_calibrated(data)
    assert (found["yaw_deg"], found["pitch_deg"], found["lean_deg"]) == pytest.approx((0, -90, 0), abs=4)
    assert found["white_scatter_m"] <= 2


def test_brightons_reversed_photo_lands_with_its_neighbours(data):
    assert geolocation.brighton(data)["worst_m"] <= 5
