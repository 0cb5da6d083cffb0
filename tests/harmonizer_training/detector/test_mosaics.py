import numpy as np
import pytest
from support.labelled_sets import write_red_set

from harmonizer_training.datasets.labelled import read_split
from harmonizer_training.detector import mosaics
from harmonizer_training.detector.mosaics import MosaicMaker, Spot
from harmonizer_training.detector.settings import DetectorSettings, TrainingSet
from harmonizer_training.pictures.files import read_image


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return read_split(write_red_set(tmp_path_factory.mktemp("set")), "train")


def maker_of(images, weights=(1,), **settings):
    sets = [TrainingSet(path="unused", weight=weight) for weight in weights]
    return MosaicMaker(DetectorSettings(sets=sets, **settings), [images] * len(weights))


def is_red(pixels):
    return pixels[..., 2].astype(int) - pixels[..., 1] > 100


def test_boxes_follow_the_pixels_through_every_zoom_flip_and_turn(images, monkeypatch):
    monkeypatch.setattr(mosaics, "vary", lambda image, *_: image)
    maker = maker_of(images, turn_share=0.7, person_px=(10, 60))
    boxed_red = all_red = 0
    for seed in range(30):
        mosaic = maker.make([seed])
        red = is_red(mosaic.image)
        all_red += red.sum()
        for left, top, right, bottom in np.rint(mosaic.xyxy).astype(int):
            assert red[top + 1 : bottom - 1, left + 1 : right - 1].all()
            boxed_red += red[top:bottom, left:right].sum()
            spot = mosaic.spot_at((left + right) / 2, (top + bottom) / 2)
            assert is_red(read_image(images[spot.image].path)[int(spot.y), int(spot.x)])
    assert boxed_red > 0.93 * all_red > 0


def test_sets_are_mixed_by_weight(images):
    maker = maker_of(images, weights=(3, 1))
    sources = [window.spot.source for seed in range(80) for window in maker.make([seed]).windows]
    assert np.mean(sources) == pytest.approx(0.25, abs=0.06)


def test_false_alarms_are_shown_again(images):
    maker, alarm = maker_of(images, background_share=0.6), Spot(0, 2, 77.0, 55.0, 1.0)
    spots = [window.spot for seed in range(60) for window in maker.make([seed], [[alarm] * 30]).windows]
    assert np.mean([spot[:4] == alarm[:4] for spot in spots]) == pytest.approx(0.39, abs=0.07)


def test_a_set_can_have_its_own_range_of_lengths(images):
    sets = [TrainingSet(path="unused", person_px=(16, 20))]
    maker = MosaicMaker(DetectorSettings(sets=sets, person_px=(40, 60), background_share=0), [images])
    boxes = np.vstack([maker.make([seed]).xyxy for seed in range(10)])
    assert np.median((boxes[:, 2:] - boxes[:, :2]).max(axis=1)) == pytest.approx(18, abs=3)


def test_a_set_can_have_its_own_share_of_background(images):
    sets = [TrainingSet(path="unused", background_share=share) for share in (0, 1)]
    maker = MosaicMaker(DetectorSettings(sets=sets), [images] * 2)
    alarms = [[Spot(source, 2, 77.0, 55.0, 1.0)] * 30 for source in (0, 1)]
    spots = [window.spot for seed in range(30) for window in maker.make([seed], alarms).windows]
    assert {spot.source for spot in spots if spot[1:4] == (2, 77, 55)} == {1}
