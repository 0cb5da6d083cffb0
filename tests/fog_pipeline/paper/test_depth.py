import numpy as np
import pytest
from support.fog import ground

from fog_pipeline import depth
from fog_pipeline.gradients import gradient_features, wavelet_ll
from fog_pipeline.restoration import restore_contrast
from fog_pipeline.synthesis import AIRLIGHT_BGR, add_fog, patchy_transmission, scatter


def test_the_dark_channel_is_the_least_value_in_a_window():
    image = np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3, 3))
    assert np.array_equal(depth.dark_channel(image)[1:-1, 1:-1], windows.min(axis=(2, 3, 4, 5)))


def test_transmission_recovers_the_fog_that_was_added():
    clear = ground()[:200, :300].copy()
    clear[::3, ::3] = 0
    kept = patchy_transmission((200, 300), 0.4, seed=3)
    found = depth.transmission(scatter(clear, kept), np.float32(AIRLIGHT_BGR), 3, haze_removed=1) / 255
    assert np.abs(found - kept)[2:-2, 2:-2].max() < 0.03


def test_the_glow_of_the_sun_is_not_taken_for_the_ambient_light():
    image = add_fog(ground()[:240, :320], 0.3)
    from_sun = np.hypot(*(np.mgrid[:100, :320] - np.array([20, 160])[:, None, None]))
    image[:100] = (255 - from_sun[..., None] * (0.3, 0.6, 0.9)).astype(np.uint8)
    sky = depth.skylight(image)
    assert sky[:60].mean() > 0.9
    assert sky[140:].mean() < 0.05
    assert depth.ambient_light(image).min() > 250
    assert depth.ambient_light(image, sky).min() < 215


def test_a_camera_that_looks_down_sees_no_sky():
    assert depth.skylight(add_fog(ground(), 0.3)).mean() < 0.02
    assert np.isfinite(depth.distance_from_brightest(ground())).all()


def test_a_glint_moves_the_papers_ambient_light_but_not_the_steady_one():
    image = add_fog(ground()[:200, :300], 0.2)
    image[50:53, 50:53] = 255
    assert depth.ambient_light(image).min() == 255
    assert depth.ambient_light(image, brightest_share=0.02).max() < 210


def test_a_depth_map_that_changes_without_its_frame_is_refused_but_not_for_ever():
    frame, other = ground()[:50, :50, 0], ground(1)[:50, :50, 0]
    cleaner = depth.DepthCleaner()
    maps = [frame, frame, other, frame, other, other, other, other, other]
    assert [cleaner.accepts(frame, 255 - map_) for map_ in maps] == [1, 1, 0, 1, 0, 0, 0, 1, 1]


def test_gradients_are_those_of_the_low_low_band():
    rows, columns = np.mgrid[:21, :20]
    ramp = (3 * columns + 4 * rows).astype(np.uint8)
    assert wavelet_ll(ramp).shape == (11, 10)
    assert wavelet_ll(ramp)[0, 0] == ramp[:2, :2].mean()
    features = gradient_features(ramp)
    assert features.magnitude[5, 5] == pytest.approx(10)
    assert features.direction_rad[5, 5] == pytest.approx(np.arctan2(4, 3))


def test_fog_is_seeded_and_takes_the_stated_share_of_contrast():
    clear = ground()[:200, :300]
    assert add_fog(clear, 0.3)[..., 1].std() == pytest.approx(0.3 * clear[..., 1].std(), rel=0.02)
    first, again, other = (
        add_fog(clear, 0.3, patchiness=0.4, noise_sigma=2, seed=seed) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_restoring_brings_a_foggy_picture_most_of_the_way_back():
    clear = ground()[:360, :640]
    foggy = add_fog(clear, 0.3, patchiness=0.35)
    before, after = (np.abs(image.astype(int) - clear).mean() for image in (foggy, restore_contrast(foggy)))
    assert after < before / 2.5
