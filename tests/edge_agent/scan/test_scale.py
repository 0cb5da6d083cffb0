import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agent.pipeline.scale import scaled_regions
from sweep_core.geo.lens import camera_from_fov
from sweep_core.geo.terrain import Terrain
from sweep_core.geo.view import View
from sweep_core.inference.scales import SCALES, SMALLEST_SHARE
from sweep_core.records.frame import Frame
from sweep_core.records.pose import Pose

WIDTH, HEIGHT = 4000, 3000
WHOLE = (0, 0, WIDTH, HEIGHT)
IMAGE = np.broadcast_to(np.uint8(0), (HEIGHT, WIDTH, 3))
# The focal length is 2000 px, so from H metres a person is 3400 / H px long.
CAMERA = camera_from_fov(WIDTH, HEIGHT, 90)
PLAIN = Terrain.from_grid(np.full((4, 4), 400, np.float32), 7.9, 46.9, 8.1, 47.1)


def frame(height_m, pitch_deg=-90, roll_deg=0):
    heights = {"alt_amsl_m": 400 + height_m, "height_above_takeoff_m": height_m}
    pose = Pose(lat=47, lon=8, yaw_deg=0, pitch_deg=pitch_deg, roll_deg=roll_deg, **heights)
    return Frame("0" * 16, IMAGE, "photo", camera=CAMERA, pose=pose)


def test_a_frame_with_no_pose_is_searched_as_it_is():
    assert scaled_regions(Frame("0" * 16, IMAGE, "photo"), None, 64) == [(WHOLE, 1)]


@pytest.mark.parametrize(("height_m", "scale"), [(17, 0.25), (34, 0.5), (60, 1), (140, 2), (900, 2)])
def test_the_scale_follows_height_and_lens(height_m, scale):
    assert scaled_regions(frame(height_m), PLAIN, 64) == [(WHOLE, scale)]


def test_what_is_said_to_be_sky_is_searched_as_it_is():
    assert scaled_regions(frame(50, pitch_deg=60), None, 64) == [(WHOLE, 1)]


def test_just_off_a_cliff_with_no_terrain_both_near_and_far_ground_is_searched():
    assert scaled_regions(frame(4), None, 64) == [(WHOLE, 0.5), (WHOLE, 0.125)]


@given(st.floats(5, 150), st.floats(-90, 20), st.floats(-30, 30))
def test_all_of_the_frame_is_searched_and_nobody_is_left_too_small(height_m, pitch_deg, roll_deg):
    seen = frame(height_m, pitch_deg, roll_deg)
    regions = scaled_regions(seen, None, 64)
    rows = np.arange(0, HEIGHT, 50)
    scales = np.array([max(scale for (_, top, _, end), scale in regions if top <= row < end) for row in rows])
    person_px = 1.7 / View(CAMERA, seen.pose).metres_per_pixel(np.c_[np.full(len(rows), WIDTH / 2), rows])
    judged = (scales < SCALES[-1]) & np.isfinite(person_px)
    assert (person_px * scales)[judged].min(initial=np.inf) >= 0.99 * SMALLEST_SHARE * 64


@pytest.mark.parametrize(("width", "person_px", "scale"), [(640, 44, 2**0.5), (640, 64, 2), (1280, 20, 1)])
def test_a_thermal_frame_with_no_pose_is_enlarged_for_the_usual_height(width, person_px, scale):
    thermal = Frame("0" * 16, IMAGE[:512, :width], "photo", spectrum="thermal")
    assert scaled_regions(thermal, None, person_px) == [((0, 0, width, 512), scale)]
