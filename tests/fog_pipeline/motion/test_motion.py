import cv2
import numpy as np
import pytest
from support.fog import ground

from benchmarks.fog_scenes import flight, shows
from benchmarks.fog_sequences import peer_score
from fog_pipeline.evaluation import LabelledFolder, score
from fog_pipeline.motion import MotionDetector
from fog_pipeline.persistence import MovementWatch
from fog_pipeline.settings import DEFAULT, PRESETS
from fog_pipeline.synthesis import add_fog, add_noise

SIZE = (640, 360)
STILL = {"speed_px": 0, "turn_deg": 0}


def foggy(seed, count, **path):
    return [image for image, _ in flight(ground(seed), count, SIZE, mover_px=0, **path)]


def test_beats_opencv_in_real_fog(shared_data):
    traffic = list(LabelledFolder(shared_data / "fog/sequences/traffic"))
    f_score = score(DEFAULT, traffic).f_score
    assert f_score >= 0.70
    assert f_score >= 0.15 + max(peer_score(name, traffic) for name in ("MOG2", "KNN"))


@pytest.mark.parametrize(
    ("size", "path"),
    [((1280, 720), {}), (SIZE, STILL), (SIZE, {"turn_deg": 1.5}), (SIZE, {"pace": (-4, 0)})],
    ids=["720p", "still", "turning", "along the track"],
)
def test_finds_a_16_px_mover_and_little_else(size, path):
    detector, found, false = MotionDetector(), 0, 0
    for index, (image, place) in enumerate(flight(ground(), 22, size, **path)):
        motion = detector.update(image)
        if index >= 8:
            x, y = place.astype(int)
            found += shows(motion.boxes, place).any() and motion.mask[y - 8 : y + 8, x - 4 : x + 4].any()
            false += (~shows(motion.boxes, place, 12)).sum()
    assert found >= 11
    assert false <= 2


def test_the_face_of_a_roof_that_slides_past_the_ground_is_no_mover():
    detector = MotionDetector(camera="moving")
    for index in range(16):
        image = ground()[100:460, 8 * index : 8 * index + 640].copy()
        image[100:220, 400 - 9 * index : 540 - 9 * index] = ground(1)[:120, :140]
        motion = detector.update(add_fog(image, 0.35, noise_sigma=2, seed=index))
        assert motion.problem is None
        # Its rim covers and uncovers ground, which no shift explains.
        assert (motion.mask[125:195, 425 - 9 * index : 515 - 9 * index] > 0).mean() < 0.05


def test_a_still_camera_over_featureless_fog_still_finds_a_mover_but_an_aircraft_says_it_cannot():
    fixed, flying = MotionDetector(), MotionDetector(camera="moving")
    for index in range(14):
        image = np.full((120, 160, 3), 180, np.uint8)
        image[50:66, 5 * index : 5 * index + 16] = 150
        seen, unsure = (detector.update(add_noise(image, 2, index)) for detector in (fixed, flying))
    assert seen.mask[50:66, 65:81].mean() > 200
    assert unsure.problem and not unsure.mask.any()


@pytest.mark.parametrize("camera", ["auto", "still", "moving"])
def test_a_scene_cut_is_reported_and_nothing_bursts_out(camera):
    detector = MotionDetector(camera=camera)
    motions = [detector.update(image) for image in foggy(0, 8, **STILL) + foggy(1, 8, **STILL)]
    assert [index for index, motion in enumerate(motions) if motion.problem] == [8]
    assert not any(motion.mask.any() for motion in motions)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("camera", ["auto", "still", "moving"])
def test_odd_frames_give_no_crash_no_nan_and_no_movement(preset, camera):
    scene = add_fog(ground()[:180, :320], 0.35)
    grey = cv2.cvtColor(scene, cv2.COLOR_BGR2GRAY)
    flat = [np.full((180, 320, 3), level, np.uint8) for level in (0, 255, 0)]
    tiny = [scene[:1, :1], scene[:2, :3], ground()[:1], ground()[:2], ground()[:, :1], scene[:33, :35]]
    detector = MotionDetector(PRESETS[preset], camera)
    for image in [scene, *flat, scene, grey, *tiny, cv2.resize(scene, (641, 359)), scene]:
        for _ in range(4):
            motion = detector.update(image)
            assert motion.mask.shape == motion.depth.shape == image.shape[:2]
            assert np.isfinite(motion.evidence.density).all()
            assert (motion.mask > 0).mean() < 0.002


@pytest.mark.parametrize("gain", [0.75, 1.2])
def test_a_jump_of_exposure_is_no_movement(gain):
    detector = MotionDetector()
    for index, image in enumerate(foggy(0, 16, **STILL)):
        assert not detector.update(cv2.convertScaleAbs(image, alpha=gain if index > 9 else 1)).mask.any()


def test_what_leaves_leaves_no_ghost():
    detector, scene = MotionDetector(), add_fog(ground()[:180, :320], 0.35)
    for index in range(24):
        image = add_noise(scene, 2, index)
        if index < 20:
            image[60:100, 100:120] = 90
        motion = detector.update(image)
    assert not motion.mask.any()


def watch_boxes(corners_by_frame, step):
    watch, results = MovementWatch(), []
    for index, corners in enumerate(corners_by_frame):
        boxes = np.float32([(x, y, x + 8, y + 8) for x, y in corners]).reshape(-1, 4)
        results.append(watch.update(boxes, step, index / 10, least_side_px=20))
    return results


def test_movement_is_attended_at_once_but_reported_only_if_it_persists_on_the_ground():
    drifting = np.array([[1.0, 0, 30], [0, 1, 0], [0, 0, 1]])
    waver = [[(30 * index, 50), (30 * index + 9, 50)] * (index % 2 == 0) for index in range(13)]
    results = watch_boxes(waver, drifting)
    assert len(results[0][0]) == 1
    assert [len(lasting) for _, lasting in results] == [0] * 10 + [1, 0, 1]
    speck_on_the_lens = [[(100, 50)]] * 20
    assert not any(len(lasting) for _, lasting in watch_boxes(speck_on_the_lens, drifting))


def test_a_field_in_the_wind_is_not_reported():
    assert not any(
        len(lasting) for _, lasting in watch_boxes([[(50 * n, 0) for n in range(30)]] * 15, np.eye(3))
    )
