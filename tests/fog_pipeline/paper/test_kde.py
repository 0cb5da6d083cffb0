import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fog_pipeline.evaluation import Search
from fog_pipeline.kde import KdeModel, mix
from fog_pipeline.measures import Tally

SHAPE = (13, 70)
EVERYWHERE = np.full(SHAPE, 255, np.uint8)


def learnt(frames, samples=5):
    model = KdeModel(frames.shape[1:], samples)
    for frame in frames:
        model.learn(frame, EVERYWHERE)
    return model


def plain_density(samples, features, bandwidths):
    squared = (((samples.astype(float) - features) / bandwidths[:, None, None]) ** 2).sum(axis=1)
    return ((1 + squared / 4) ** -4).mean(axis=0)


@given(st.integers(1, 3), st.integers(3, 12), st.integers(-75, 75), st.integers(-14, 14))
def test_density_is_equation_12_over_the_newest_samples_wherever_they_have_scrolled(
    planes, count, right, down
):
    *frames, new = np.random.default_rng(count).integers(100, 130, (count + 1, planes, *SHAPE), np.uint8)
    bandwidths = np.float32([6, 9, 12][:planes])
    model = learnt(np.array(frames))
    model.scroll(right, down)
    moved = np.roll(frames[-5:], (down, right), axis=(2, 3))
    rows, columns = np.mgrid[: SHAPE[0], : SHAPE[1]] - np.array([down, right])[:, None, None]
    known = (rows >= 0) & (rows < SHAPE[0]) & (columns >= 0) & (columns < SHAPE[1])
    expected = np.where(known, plain_density(moved, new, bandwidths), 1)
    assert np.allclose(model.density(new, bandwidths), expected, atol=1e-4)


def test_new_ground_is_learnt_as_it_appears():
    model = learnt(np.full((5, 1, *SHAPE), 100, np.uint8))
    model.scroll(-10, 0)
    for _ in range(3):
        model.learn(np.full((1, *SHAPE), 200, np.uint8), EVERYWHERE, replace=False)
    density = model.density(np.full((1, *SHAPE), 100, np.uint8), np.float32([5]))
    assert density[:, :-10].min() > 0.99
    assert density[:, -10:].max() < 0.01


def test_a_warp_carries_the_samples_with_the_ground():
    frames = np.tile(np.arange(0, 210, 3, dtype=np.uint8), (5, 1, SHAPE[0], 1))
    model = learnt(frames)
    model.scroll(3, 0)
    model.warp(np.array([[1.0, 0, 4], [0, 1, 0], [0, 0, 1]]))
    row = model.mean(slice(6, 7), slice(None))[0, 0]
    assert np.isnan(row[:7]).all()
    assert np.array_equal(row[8:-1], frames[0, 0, 0, 1:-8])


def test_the_mix_is_convex():
    assert mix(np.float32([[0.2]]), np.float32([[1]]), 0.25).item() == pytest.approx(0.4)


def test_the_seven_measures_leave_uncertain_pixels_out():
    tally = Tally()
    tally.add(np.uint8([[255, 255, 255, 0, 0, 0, 255]]), np.uint8([[255, 255, 0, 255, 255, 0, 170]]))
    tally.add(np.uint8([[255, 0, 0, 0]]), np.uint8([[255, 0, 0, 0]]))
    assert (tally.overlap, tally.precision, tally.recall) == pytest.approx((0.7, 3 / 4, 3 / 5))
    assert (tally.f_score, tally.similarity) == pytest.approx((2 / 3, 1 / 2))
    assert (tally.false_positive_rate, tally.wrong_percent) == pytest.approx((1 / 5, 30))
    assert Tally().f_score == 0


def test_no_sequence_takes_part_in_choosing_its_own_settings():
    search = Search(["steady", "lucky"], np.array([[0.6, 0.6, 0.3], [0.5, 0.5, 0.9]]))
    assert search.best == "lucky"
    assert search.held_out() == [("lucky", 0.5), ("lucky", 0.5), ("steady", 0.3)]
