import cv2
import numpy as np
import pytest

from edge_agent.pipeline.frame_quality import blur_quality, exposure_quality


@pytest.mark.parametrize(
    ("level", "spectrum", "quality"),
    [
        (120, "colour", 1),
        (235, "colour", 1),
        (5, "colour", 0),
        (255, "colour", 0),
        (5, "thermal", 1),
        (250, "thermal", 0),
    ],
)
def test_darkness_glare_and_hot_ground_lower_the_quality(level, spectrum, quality):
    image = np.full((720, 1280, 3), 100, np.uint8)
    image[:, :640] = level
    assert exposure_quality(image, spectrum) == pytest.approx((1 + quality) / 2, abs=0.02)


@pytest.mark.parametrize("smear_px", [(41, 1), (1, 41), (25, 25)])
def test_blur_is_judged_against_the_size_of_a_person(smear_px):
    rng = np.random.default_rng(0)
    # Like real ground, it has detail of every size.
    ground = sum(cv2.resize(rng.normal(0, 12, (2**n, 2**n, 3)), (1024, 1024)) for n in range(3, 11)) + 128
    sharp, smeared = (image.clip(0, 255).astype(np.uint8) for image in (ground, cv2.blur(ground, smear_px)))
    assert blur_quality(sharp, 40) == blur_quality(np.full_like(sharp, 200), 40) == 1
    assert blur_quality(smeared, 40) < 0.7
    assert blur_quality(smeared, 480) > 0.9
