from dataclasses import replace

import numpy as np
import pytest
from support import flyovers
from support.detectors import red_blob_detector
from support.fog import ground

from benchmarks.fog_flight import first_pass, kinds_at, search_all
from benchmarks.fog_scenes import flight, shows
from edge_agent.pipeline.fog import FogView, see_through_fog
from edge_agent.pipeline.fog_stage import FogStage
from edge_agent.pipeline.search import FrameSearch
from edge_agent.pipeline.stream import StreamSearch
from edge_agent.pipeline.windows import Place, Windows
from fog_pipeline.restoration import restore_contrast
from fog_pipeline.synthesis import add_fog
from sweep_core.records.frame import Frame


def frames(count, rate_hz=10, seed=0, **path):
    return [
        (Frame(f"{index:016x}", image, "camera", index, index / rate_hz), place)
        for index, (image, place) in enumerate(flight(ground(seed), count, (640, 360), **path))
    ]


def test_a_waving_figure_that_the_detector_misses_is_the_only_movement_of_a_foggy_pass():
    foggy, places = first_pass(seed=4, transmission=0.25)
    with red_blob_detector() as detector:
        sightings = search_all(StreamSearch(FrameSearch(detector)), foggy)
    assert kinds_at(sightings, places) == ["movement"]
    (movement,) = (sighting for sighting in sightings if sighting.kind == "movement")
    assert movement.position


def test_a_mover_gets_attention_before_it_is_reported():
    stage = FogStage()
    findings = [(stage.observe(frame), place) for frame, place in frames(16)]
    attended = [shows(found.attention.xyxy, place).any() for found, place in findings]
    reported = [shows(found.movements.xyxy, place).any() for found, place in findings]
    assert any(reported)
    assert attended.index(True) < 5 < reported.index(True)


def test_clear_air_and_thermal_frames_are_left_alone():
    thermal = [replace(frame, spectrum="thermal") for frame, _ in frames(6)]
    for stream in (thermal, [frame for frame, _ in frames(6, transmission=1)]):
        stage = FogStage()
        for frame in stream:
            found, view = stage.observe(frame), see_through_fog(frame)
            assert not found.haze.hazy and not len(found.attention)
            assert (view.haze, view.quality) == (0, 1)


def test_whoever_shows_in_either_picture_is_found_once(monkeypatch):
    own, restored = np.zeros((2, 200, 300, 3), np.uint8)
    own[20:40, 20:30, 2] = restored[120:140, 220:230, 2] = 255
    own[80:100, 150:160, 2] = restored[80:100, 150:160, 2] = 255
    monkeypatch.setattr("edge_agent.pipeline.fog.restore_contrast", lambda *_: restored)
    with red_blob_detector() as detector:
        found = FogView(own, 0.5, 0.7).search(detector, detector.plan((0, 0, 300, 200)), None)
    assert sorted(found.centres.round().tolist()) == [[25, 30], [155, 90], [225, 130]]


def test_only_the_windows_are_restored_and_as_the_whole_frame_would_be():
    foggy = add_fog(np.ascontiguousarray(ground()[:360, :640]), 0.3, patchiness=0.35)
    part = restore_contrast(foggy, [(500, 40, 640, 160)])
    assert np.array_equal(part[40:160, 500:], restore_contrast(foggy)[40:160, 500:])
    assert not part[:, :500].any()


def test_in_haze_the_budget_buys_half_as_many_windows():
    places = [Place(np.array([200.0 * column, 100]), 10) for column in range(99)]
    with red_blob_detector() as detector:

        def bought(hazy):
            windows = Windows(detector)
            windows.follow(detector.plan((0, 0, 1280, 720)))
            return sum(len(windows.choose(places, np.array([20_000, 720]), 0, hazy)) for _ in range(5))

        assert bought(hazy=True) == bought(hazy=False) // 2 > 0


def test_where_alignment_fails_it_says_so_and_proposes_nothing():
    stage = FogStage()
    for frame, _ in frames(14):
        before = stage.observe(frame)
    after = stage.observe(replace(frames(1, seed=1)[0][0], stream_time_s=1.4))
    assert len(before.movements) and before.alert is None
    assert "do not match" in after.alert
    assert not len(after.movements) and not len(after.attention)


def test_haze_lowers_the_footprints_quality_and_reaches_its_record():
    frame = replace(flyovers.frame(0, 0, 0), image=np.ascontiguousarray(ground()[:480, :640]))
    with red_blob_detector() as detector:
        search = FrameSearch(detector)
        clear, medium, dense = (
            search.search(replace(frame, image=add_fog(frame.image, kept))).footprints[0]
            for kept in (1, 0.4, 0.15)
        )
    assert clear.quality > medium.quality > dense.quality > 0
    assert (clear.haze, medium.haze, dense.haze) == pytest.approx((0, 0.6, 0.85), abs=0.17)
