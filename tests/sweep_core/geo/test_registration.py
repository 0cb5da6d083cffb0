import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fog import ground

from fog_pipeline.synthesis import add_fog
from sweep_core.geo.registration import FrameAligner, halved, map_points, register, rescaled

SIZE = (640, 360)
POINTS = np.array([[100.0, 80], [540, 80], [320, 300]])


def view(right=0.0, down=0.0, turn_deg=0.0, zoom=1.0):
    to_frame = np.vstack([cv2.getRotationMatrix2D((750, 350), turn_deg, zoom), [0, 0, 1]])
    to_frame[:2, 2] += (-430 + right, -170 + down)
    return cv2.warpPerspective(ground(), to_frame, SIZE), to_frame


@settings(max_examples=20)
@given(st.floats(-120, 120), st.floats(-60, 60), st.floats(-2, 2), st.floats(0.98, 1.02))
def test_finds_the_movement_through_fog(right, down, turn_deg, zoom):
    (first, to_first), (second, to_second) = view(), view(right, down, turn_deg, zoom)
    foggy = [
        add_fog(image, 0.25, patchiness=0.3, noise_sigma=2, seed=n) for n, image in enumerate((first, second))
    ]
    expected = map_points(to_second @ np.linalg.inv(to_first), POINTS)
    assert np.abs(map_points(register(*foggy).homography, POINTS) - expected).max() < 1


def test_a_drift_too_slow_to_see_in_one_frame_adds_up():
    aligner, travelled = FrameAligner(), np.eye(3)
    aligner.align(view()[0])
    for index in range(1, 31):
        travelled = aligner.align(view(right=0.1 * index)[0]).homography @ travelled
    assert map_points(travelled, POINTS) - POINTS == pytest.approx(np.tile([3, 0], (3, 1)), abs=0.5)


def test_one_busy_object_is_not_taken_for_the_ground():
    frames = np.full((2, 360, 640, 3), 150, np.uint8)
    frames[0, 100:200, 100:220] = frames[1, 100:200, 106:226] = ground()[:100, :120]
    assert register(*frames).homography is None


@pytest.mark.parametrize(
    ("earlier", "later", "failure"),
    [
        (ground()[:360, :640], ground(1)[:360, :640], "do not match"),
        (ground()[:360, :640], ground()[:300, :640], "size changed"),
        (ground()[:9, :9], ground()[:9, :9], "too small"),
        (np.zeros((360, 640), np.uint8), np.zeros((360, 640), np.uint8), "too little detail"),
    ],
    ids=["cut", "resized", "tiny", "black"],
)
def test_says_why_it_failed(earlier, later, failure):
    registration = register(earlier, later)
    assert registration.homography is None
    assert failure in registration.failure


def test_a_movement_carries_over_to_another_size():
    (first, to_first), (second, to_second) = view(), view(20, 5, 2)
    found = rescaled(register(halved(first), halved(second)).homography, 2)
    expected = map_points(to_second @ np.linalg.inv(to_first), POINTS)
    assert map_points(found, POINTS) == pytest.approx(expected, abs=0.5)
