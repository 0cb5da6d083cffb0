import subprocess
import sys

import cv2
import numpy as np
import pytest
from support.fog import ground

from fog_pipeline.haze import Haze, HazeGate, measure_haze
from fog_pipeline.synthesis import DENSITIES, add_fog


def share_hazy(paths, change=lambda image: image):
    return np.mean([measure_haze(change(cv2.imread(str(path)))).hazy for path in paths])


@pytest.mark.parametrize(
    "change",
    [lambda image: image, lambda image: cv2.resize(image, (1280, 720)), lambda image: np.rot90(image)],
    ids=["as they are", "enlarged", "turned"],
)
def test_tells_real_fog_from_snow_glare_rubble_and_thermal(shared_data, change):
    photos = shared_data / "fog/photos/test"
    assert share_hazy((photos / "hazy").iterdir(), change) >= 0.9
    assert share_hazy((photos / "clear").iterdir(), change) <= 0.1


def test_tells_clear_aerial_frames_from_fogged_ones(shared_data):
    frames = sorted((shared_data / "people/overhead/images/test").iterdir())
    assert share_hazy(frames) <= 0.1
    assert share_hazy(frames, lambda image: add_fog(image, 0.35, patchiness=0.35, noise_sigma=2)) >= 0.9


@pytest.mark.parametrize("transmission", DENSITIES.values())
def test_estimates_the_contrast_left(transmission):
    haze = measure_haze(add_fog(ground(), transmission))
    assert haze.contrast_left == pytest.approx(transmission, abs=0.17)


def test_smoke_is_haze_and_clear_air_loses_nothing():
    assert measure_haze(add_fog(ground(), 0.3, patchiness=0.4, airlight=(125, 135, 145))).hazy
    assert measure_haze(ground()).lost == 0


@pytest.mark.parametrize("shape", [(1, 1), (3, 500, 3), (16, 16), (90, 120), (720, 1280, 3)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_flat_and_tiny_frames_get_a_number(shape, level):
    haze = measure_haze(np.full(shape, level, np.uint8))
    assert 0 <= haze.score <= 1
    assert 0 <= haze.lost <= 1
    assert not (level == 0 and haze.hazy)


def test_a_borderline_video_does_not_flicker_and_a_real_change_gets_through():
    gate = HazeGate()
    scores = [0.1] * 5 + [0.95] + [0.1] * 5 + [0.9] * 15 + [0.2, 0.55] * 20 + [0.05] * 15
    states = [
        gate.smooth(Haze(score, score > 0.5, 0.5), index / 10).hazy for index, score in enumerate(scores)
    ]
    assert np.flatnonzero(np.diff(states)).size == 2
    assert not any(states[:12]) and all(states[22:66]) and not states[-1]


def test_a_clear_day_never_loads_the_compiler():
    code = (
        "import sys, edge_agent.pipeline.fog, edge_agent.pipeline.fog_stage; sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
