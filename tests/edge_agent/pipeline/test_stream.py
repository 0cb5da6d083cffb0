from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from support.detectors import red_blob_detector
from support.flyovers import HEIGHT, ORIGIN, PERSON_PX, WIDTH, Person, error_m, frame, pose
from support.flyovers import picture as picture_at

from edge_agent.pipeline.search import FrameSearch
from edge_agent.pipeline.stream import StreamSearch
from sweep_core.geo.geodesy import to_local
from sweep_core.geo.terrain import Terrain
from sweep_core.search.merging import Merger

# With a threshold of 0.5: a faint box, a weak detection, and (the default red) a strong one.
FAINT, WEAK = 120, 160


class Run:
    def __init__(self, frames, terrain=None, **options):
        self.revisions, self.pictures, self.footprints, self.sent_at, self.problems = [], [], [], {}, set()
        self.looked_at = []
        with red_blob_detector(person_px=PERSON_PX, threshold=0.5) as detector:
            stream = StreamSearch(FrameSearch(detector, terrain), **options)
            shapes = detector.backend.shapes
            for each in frames:
                tiles_before = len(shapes)
                self._keep(stream.search(each), each.index)
                self.problems.add(stream.problem)
                if len(shapes) > tiles_before:
                    self.looked_at.append(each.index)
            self._keep(stream.finish(), None)
        self.pixels = sum(height * width for height, width in shapes)
        self.sightings = list({sighting.id: sighting for sighting in self.revisions}.values())
        self.searched = [round(seen.time.timestamp() % 3600 * 30) for seen in self.footprints]

    def _keep(self, findings, index):
        self.revisions += findings.sightings
        self.pictures += findings.pictures
        self.footprints += findings.footprints
        for sighting in findings.sightings:
            self.sent_at.setdefault(sighting.id, index)


def northward(people, count=200, **options):
    """The ground takes 120 frames to pass through the picture."""
    return (frame(index, 0, 0.4 * index, people, **options) for index in range(count))


def hover(people_at, count):
    return (frame(index, 0, 0, people_at(index)) for index in range(count))


def assert_each_found_once(run, people, within_m=0.5):
    assert len(run.sightings) == len(people)
    for person in people:
        assert min(error_m(sighting.position, person) for sighting in run.sightings) < within_m


def test_a_pass_finds_everybody_once_for_under_a_tenth_of_the_work():
    people = [Person(-20, 30), Person(3, 45), Person(28, 52, WEAK)]
    run = Run(northward(people))
    assert_each_found_once(run, people)
    assert run.pixels < 200 * WIDTH * HEIGHT / 10


def test_each_patch_gets_several_looks_from_different_angles():
    run = Run(northward([Person(0, 40)]))
    patch = shapely.Point(pose(0, 40).lon, pose(0, 40).lat)
    seen_from = [seen.pose.lat for seen in run.footprints if shapely.Polygon(seen.outline).contains(patch)]
    assert len(seen_from) >= 3
    assert np.diff(to_local(seen_from, ORIGIN[1], *ORIGIN)[1]).min() > 8
    downs = [look.ray.down for look in run.sightings[0].looks]
    assert min(downs) < -0.3 < 0.3 < max(downs)


def test_a_sighting_is_sent_at_first_sight_and_then_improved():
    run = Run(northward([Person(5, 40)]))
    first, last = run.revisions[0], run.revisions[-1]
    assert run.sent_at[first.id] == first.looks[0].frame_index
    assert [sighting.revision for sighting in run.revisions] == list(range(1, len(run.revisions) + 1))
    assert 2 <= len(run.revisions) <= 4
    assert len(last.looks) > 3
    assert last.position.radius_m < first.position.radius_m
    assert {each.kind for each in run.pictures if each.revision == 1} == {"thumbnail", "crop", "context"}


def test_searching_again_gives_the_same_sightings():
    assert Run(northward([Person(5, 10)], 40)).revisions == Run(northward([Person(5, 10)], 40)).revisions


@pytest.mark.parametrize("with_pose", [lambda index: False, lambda index: index // 25 % 2 == 0])
def test_image_motion_stands_in_for_a_pose_that_is_missing_or_comes_and_goes(with_pose):
    people = [Person(-20, 30), Person(3, 45)]
    run = Run(frame(index, 0, 0.4 * index, people, with_pose=with_pose(index)) for index in range(160))
    assert len(run.sightings) == 2
    assert run.pixels < 160 * WIDTH * HEIGHT / 10
    assert all((sighting.position is None) == bool(sighting.unlocated_reason) for sighting in run.sightings)
    assert all(bool(sighting.position) == with_pose(0) for sighting in run.sightings)


def test_a_group_stays_as_many_people_through_a_noisy_pose():
    people = [Person(2 * column, 30 + 2 * row) for column in range(3) for row in range(2)]
    jitter = np.random.default_rng(1).normal(0, 0.4, (160, 3))
    run = Run(
        replace(each, pose=pose(east_m, 0.4 * each.index + north_m, 2 * yaw))
        for each, (east_m, north_m, yaw) in zip(northward(people, 160), jitter, strict=True)
    )
    assert_each_found_once(run, people, within_m=1)
    merger = Merger()
    # As the radio brings them: one at a time, and without their looks.
    for sighting in run.sightings:
        merger.add([sighting.model_copy(update={"looks": ()})])
    assert len(merger.hits) == len(people)


def test_someone_far_below_the_assumed_ground_is_still_one_sighting():
    def believed_lower(each):
        return replace(each, pose=each.pose.model_copy(update={"height_above_takeoff_m": 24}))

    assert len(Run(map(believed_lower, northward([Person(5, 40)]))).sightings) == 1


def test_terrain_is_followed():
    lat, lon = ORIGIN
    terrain = Terrain.from_grid(np.full((8, 8), 900.0), lon - 0.01, lat - 0.01, lon + 0.01, lat + 0.01)
    above_terrain = {"alt_amsl_m": 932, "height_above_takeoff_m": 5}
    people = [Person(20, 20)]
    frames = (
        replace(each, pose=each.pose.model_copy(update=above_terrain)) for each in northward(people, 90)
    )
    run = Run(frames, terrain)
    assert_each_found_once(run, people)
    assert len(run.footprints) <= 4


def test_a_single_strong_look_is_a_sighting():
    run = Run(hover(lambda index: [Person(4, 4)] * (index == 0), 90))
    assert_each_found_once(run, [Person(4, 4)])
    assert list(run.sent_at.values()) == [0]


def test_a_faint_box_is_looked_at_again_at_once():
    run = Run(hover(lambda index: [Person(4, 4, FAINT if index == 0 else 255)], 5))
    assert list(run.sent_at.values()) == [1]
    assert run.searched == [0]


def test_what_stays_faint_is_not_reported():
    assert Run(hover(lambda index: [Person(4, 4, FAINT)], 30)).sightings == []


def test_a_weak_box_is_dropped_only_when_further_looks_refute_it():
    def flicker(index):
        return [Person(4, 4, WEAK)] * (index == 0)

    assert Run(hover(flicker, 30)).sightings == []
    unchecked = Run(hover(flicker, 2))
    assert len(unchecked.sightings) == 1
    assert len(unchecked.pictures) == 3


def test_a_weak_box_becomes_a_sighting_only_if_the_looks_pass_the_threshold_on_average():
    def seen_as(*reds):
        return Run(hover(lambda index: [Person(4, 4, reds[min(index, len(reds) - 1)])], 100))

    assert seen_as(WEAK, 70).sightings == []
    (steady,) = seen_as(WEAK).sent_at.values()
    assert steady is not None


@pytest.mark.parametrize(
    "reds",
    [[FAINT] * 20 + [215] * 3, [FAINT] * 8 + [200, 70, FAINT, 70, 200], [FAINT] * 40 + [185] * 4],
    ids=["clear at the end", "clear through gaps", "fair for a while"],
)
def test_someone_seen_well_in_a_few_looks_and_weakly_in_many_is_found(reds):
    """At two frames a second, each frame is one look."""
    frames = (
        frame(index, 0, 0, [Person(4, 4, red)], rate_hz=2) for index, red in enumerate([*reds, *[FAINT] * 8])
    )
    assert_each_found_once(Run(frames), [Person(4, 4)])


@pytest.mark.parametrize("repeated", [False, True])
def test_someone_who_shows_only_after_the_last_scheduled_search_is_found(repeated):
    frames = list(hover(lambda index: [Person(4, 4)] * (index > 5), 10))
    frames[-1] = replace(frames[-1], image=frames[-2 if repeated else -1].image, is_last=True)
    assert_each_found_once(Run(frames), [Person(4, 4)])


@pytest.mark.parametrize("with_pose", [False, True])
def test_each_frame_of_a_time_lapse_is_searched(with_pose):
    people = [Person(0, 70 * index) for index in range(5)]
    run = Run(frame(index, 0, 70 * index, people, with_pose=with_pose) for index in range(5))
    assert {look.frame_index for sighting in run.sightings for look in sighting.looks} == set(range(5))


def test_a_hover_keeps_revisiting_and_finds_someone_who_comes_out():
    run = Run(hover(lambda index: [Person(-9, 6)] * (index > 70), 200))
    assert run.searched == [0, 60, 120, 180]
    assert list(run.sent_at.values()) == [120]


def test_a_walker_is_one_sighting_that_keeps_up():
    def walker(index):
        return Person(-20 + 1.5 * index / 10, 0)

    run = Run(frame(index, 0, 0, [walker(index)], rate_hz=10) for index in range(200))
    (sighting,) = run.sightings
    assert error_m(sighting.position, walker(199)) < sighting.position.radius_m


def test_a_blurred_frame_waits_for_a_sharp_one():
    def shaken(each):
        return replace(each, image=cv2.blur(each.image, (1, 9))) if 25 <= each.index < 36 else each

    run = Run(map(shaken, northward([], 50)))
    assert run.searched == [0, 36]
    assert [seen.quality for seen in run.footprints] == pytest.approx([1, 1], abs=0.001)


def test_lasting_blur_is_searched_anyway_at_a_lower_quality_and_again_when_sharp():
    def shaken(each):
        return replace(each, image=cv2.blur(each.image, (9, 1))) if 36 <= each.index < 47 else each

    def dazzled(each):
        return replace(each, image=cv2.blur(each.image, (1, 9))) if 26 <= each.index < 36 else each

    run = Run(map(dazzled, map(shaken, northward([], 50))))
    assert run.searched[2] == 47
    assert run.footprints[1].quality < 0.8 < run.footprints[2].quality


def test_someone_who_only_crosses_a_corner_is_found():
    """Crabwise, they come in at the top after one search and leave by the side before the next."""
    person = Person(-27, 26)
    run = Run(frame(index, 0.25 * index, 0.4 * index, [person]) for index in range(60))
    assert_each_found_once(run, [person], within_m=1)
    assert not set(run.sent_at.values()) & set(run.searched)


def test_only_frames_that_the_detector_saw_whole_leave_a_footprint():
    run = Run(northward([Person(0, 10)], 70))
    assert set(run.searched) < set(run.looked_at)
    assert len(run.searched) == 3


@pytest.mark.parametrize(
    ("image", "problem"),
    [
        (picture_at(0, 0), "the picture is frozen"),
        (np.zeros((HEIGHT, WIDTH, 3), np.uint8), "the picture is blank"),
    ],
)
def test_a_dead_camera_covers_no_ground(image, problem):
    run = Run(each if each.index == 0 else replace(each, image=image) for each in northward([], 90))
    assert run.searched == [0]
    assert problem in run.problems


def test_a_detector_too_slow_for_the_speed_is_reported():
    run = Run(frame(index, 0, 60 * index, [Person(0, 0), Person(0, 60)], rate_hz=2) for index in range(2))
    assert len(run.sightings) == 2
    assert "ground is passing unsearched between frames" in run.problems


def test_featureless_ground_with_no_pose_is_searched_often_and_one_person_stays_one():
    def on_snow(index):
        image = np.full((HEIGHT, WIDTH, 3), 230, np.uint8)
        cv2.circle(image, (300, 10 + 4 * index), 8, (0, 0, 255), cv2.FILLED)
        return replace(frame(index, 0, 0, with_pose=False), image=image)

    run = Run(map(on_snow, range(45)))
    assert len(run.sightings) == 1
    assert run.pixels > 5 * WIDTH * HEIGHT


def test_a_change_of_frame_size_starts_afresh():
    first, second = (frame(index, 0, 0, [Person(0, 0)], with_pose=False) for index in range(2))
    run = Run([first, replace(second, image=second.image[100:, 100:].copy())])
    assert run.looked_at == [0, 1]
    assert len(run.sightings) == 2


def test_every_frame_searches_every_frame():
    assert Run(northward([], 5), every_frame=True).searched == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("min_score", "sightings"), [(None, 0), (0.3, 1)])
def test_video_has_the_bundles_own_threshold_unless_a_score_is_given(min_score, sightings):
    with red_blob_detector(person_px=PERSON_PX, threshold=0.3, video_threshold=0.7) as detector:
        search, frames = (
            FrameSearch(detector, min_score=min_score),
            list(hover(lambda _: [Person(4, 4, WEAK)], 4)),
        )
        assert len(search.search(frames[0]).sightings) == 1
        stream = StreamSearch(search)
        assert len({one.id for each in frames for one in stream.search(each).sightings}) == sightings
