"""Geodesy, rotations and lenses, against pyproj and OpenCV."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.flights import WGS84, turn

from sweep_core.geo.attitude import angles, quaternion, quaternion_rotation, rotation
from sweep_core.geo.datums import amsl_from_ellipsoid, ellipsoid_from_amsl, geoid_m
from sweep_core.geo.geodesy import bearing_deg, distance_m, from_local, is_fix, to_local, wrap_deg
from sweep_core.geo.lens import distort, resized, undistort
from sweep_core.records.camera import Camera

degrees = st.floats(-180, 180)
BARREL = Camera(
    width=1368, height=912, fx=914, fy=912, cx=682, cy=461, distortion=(-0.267, 0.112, 9e-4, 1e-4, -0.033)
)
# Its polynomial turns back before the corners, as many real calibrations do.
FOLDING = Camera(
    width=1640, height=1232, fx=1329, fy=1329, cx=810, cy=618, distortion=(0.17, -0.22, 0, 0, -0.61)
)


@given(st.floats(-85, 85), degrees, st.floats(0, 360), st.floats(1, 10_000))
def test_local_metres_agree_with_geodesics_and_come_back(lat, lon, bearing, metres):
    far_lon, far_lat, _ = WGS84.fwd(lon, lat, bearing, metres)
    east, north = to_local(far_lat, far_lon, lat, lon)
    assert np.hypot(east, north) == pytest.approx(metres, abs=0.01)
    assert distance_m(lat, lon, far_lat, far_lon) == pytest.approx(metres, abs=0.01)
    assert wrap_deg(bearing_deg(lat, lon, far_lat, far_lon) - bearing) == pytest.approx(0, abs=1e-3)
    assert distance_m(*from_local(east, north, lat, lon), far_lat, far_lon) < 0.001


@pytest.mark.parametrize("fix", [(0, 0), (470000000, 80000000), (91, 0), (float("nan"), 8)])
def test_what_is_not_a_fix(fix):
    assert not is_fix(*fix)
    assert is_fix(0, 8)


@given(degrees, st.floats(-90, 90) | st.sampled_from([-90, 90]), degrees)
def test_angles_matrices_and_quaternions_are_one_rotation(yaw, pitch, roll):
    matrix = rotation(yaw, pitch, roll)
    assert matrix == pytest.approx(turn(yaw, pitch, roll), abs=1e-6)
    assert rotation(*angles(matrix)) == pytest.approx(matrix, abs=1e-5)
    assert quaternion_rotation(quaternion(yaw, pitch, roll)) == pytest.approx(matrix, abs=1e-9)


@given(st.floats(-0.7, 0.7), st.floats(-0.5, 0.5))
def test_the_lens_is_opencvs(right, down):
    matrix = np.array([[BARREL.fx, 0, BARREL.cx], [0, BARREL.fy, BARREL.cy], [0, 0, 1]])
    point, still = np.array([[right, down, 1.0]]), np.zeros(3)
    expected, _ = cv2.projectPoints(point, still, still, matrix, np.array(BARREL.distortion))
    assert distort(BARREL, (right, down)) == pytest.approx(expected[0], abs=1e-6)


@pytest.mark.parametrize("camera", [BARREL, FOLDING])
def test_every_pixel_comes_back_and_nothing_outside_folds_in(camera):
    pixels = np.mgrid[0 : camera.width : 15j, 0 : camera.height : 15j].reshape(2, -1).T
    assert distort(camera, undistort(camera, pixels)) == pytest.approx(pixels, abs=0.05)
    beside = np.column_stack([np.linspace(1.2, 30, 200), np.zeros(200)])
    assert (distort(camera, beside)[:, 0] > camera.width).all()


def test_a_resized_or_cropped_image_keeps_its_directions():
    expected = undistort(BARREL, (100.5, 300.5))
    assert undistort(resized(BARREL, 684, 456), (50, 150)) == pytest.approx(expected)
    assert undistort(resized(BARREL, 1368, 768), (100.5, 300.5 - 72)) == pytest.approx(expected)


@pytest.mark.parametrize(("lat", "lon", "expected_m"), [(0, 0, 17.2), (4.7, 78.8, -107), (-8.2, 147.3, 85)])
def test_the_geoid_has_its_known_heights(lat, lon, expected_m):
    assert geoid_m(lat, lon) == pytest.approx(expected_m, abs=2.5)


def test_an_ellipsoid_height_of_100_m_over_a_geoid_of_minus_30_is_130_m_above_sea_level():
    wisconsin = 46.5, -91.0
    geoid = float(geoid_m(*wisconsin))
    assert geoid == pytest.approx(-30, abs=1.5)
    assert amsl_from_ellipsoid(100, *wisconsin) == 100 - geoid
    assert ellipsoid_from_amsl(100 - geoid, *wisconsin) == pytest.approx(100)
