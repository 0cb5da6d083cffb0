import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.detectors import RED, red_blob_detector

from sweep_core.inference.bundle import NetworkInput
from sweep_core.inference.tiling import Tile, Tiler


def scene(width, height, *boxes):
    image = np.full((height, width, 3), 90, np.uint8)
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = RED
    return image


@pytest.fixture(scope="module")
def detector():
    with red_blob_detector(tile_px=256, person_px=32) as detector:
        yield detector


@given(
    width=st.integers(1, 2500),
    height=st.integers(1, 2500),
    scale=st.sampled_from([0.125, 0.35, 0.71, 1, 1.41, 2]),
    fixed_size=st.sampled_from([None, (640, 384)]),
)
def test_tiles_cover_the_frame_overlap_and_fit_the_network(width, height, scale, fixed_size):
    tiler = Tiler(NetworkInput(fixed_size=fixed_size), longest_px=640, overlap_px=96)
    tiles = tiler.plan((0, 0, width, height), scale)
    for spans, length in (({(t.x0, t.x1) for t in tiles}, width), ({(t.y0, t.y1) for t in tiles}, height)):
        starts, ends = np.array(sorted(spans)).T
        assert (starts[0], ends[-1]) == (0, length)
        assert (ends[:-1] - starts[1:] >= 96 / scale - 2).all()
    assert len({tile.scaled_size for tile in tiles}) == 1
    _, rows, columns, _ = tiler.cut(np.zeros((height, width, 3), np.uint8), tiles[-1:]).shape
    assert (columns, rows) == fixed_size if fixed_size else max(rows, columns) <= 640
    assert rows % 32 == columns % 32 == 0


@pytest.mark.parametrize("size", [(20, 32), (44, 12), (120, 150), (300, 280)])
def test_a_person_sliding_over_seams_is_one_whole_box(detector, size):
    for start in range(0, 290, 7):
        box = (start, start, start + size[0], start + size[1])
        assert detector.detect(scene(600, 580, box)).xyxy == pytest.approx(np.array([box]), abs=0.01)


def test_neighbours_on_a_seam_stay_two(detector):
    for start in range(120, 280, 3):
        boxes = [(start, 200, start + 14, 240), (start + 16, 204, start + 30, 244)]
        found = detector.detect(scene(600, 580, *boxes)).xyxy
        assert found[found[:, 0].argsort()] == pytest.approx(np.array(boxes), abs=0.01)


@pytest.mark.parametrize("scale", [0.35, 0.5, 1.41, 2])
def test_boxes_come_back_in_the_frames_own_pixels(detector, scale):
    box = (701, 333, 731, 393)
    assert detector.detect(scene(1001, 777, box), scale).xyxy == pytest.approx(
        np.array([box]), abs=1 + 1 / scale
    )


def test_a_person_seen_at_two_scales_is_one_box(detector):
    tiles = [Tile(0, 0, 400, 400, 0.5), Tile(100, 100, 200, 200, 2)]
    assert len(detector.submit(scene(400, 400, (130, 120, 150, 170)), tiles)()) == 1


@pytest.mark.parametrize("size", [(1, 1), (3, 2000), (33, 31)])
def test_frames_of_odd_sizes_are_searched(detector, size):
    assert detector.detect(scene(*size, (0, 0, 1, 1))).xyxy.tolist() == [[0, 0, 1, 1]]


def test_the_bundles_threshold_holds_unless_another_is_given():
    image = scene(64, 64)
    image[10:30, 10:20] = (0, 0, 110)
    with red_blob_detector(threshold=0.5) as detector:
        assert (len(detector.detect(image)), len(detector.detect(image, min_score=0.3))) == (0, 1)
