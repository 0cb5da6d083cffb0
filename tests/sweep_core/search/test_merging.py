import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sightings import BLUE, FIGURE_BOX, GREY, RED, figure_image, sighting

from sweep_core.geo.geodesy import distance_m
from sweep_core.search import merging
from sweep_core.search.appearance import describe, difference
from sweep_core.search.matching import cheapest_matching
from sweep_core.search.merging import DIFFERENT_LOOK, SAME_LOOK, Merger


def merged(*batches):
    merger = Merger()
    for batch in batches:
        merger.add(batch if isinstance(batch, list) else [batch])
    return merger


def test_one_person_in_several_photos_is_one_hit_that_ranks_higher_and_claims_no_more_precision():
    looks = [sighting(east, north, colour=RED) for east, north in [(0, 0), (3, 1), (-2, 2), (-1, -3)]]
    (hit,) = merged(*looks, looks[0]).hits.values()
    assert len(hit.members) == 4
    assert hit.rank > hit.score == 0.6
    assert hit.position.radius_m == pytest.approx(5)
    assert distance_m(hit.position.lat, hit.position.lon, looks[0].position.lat, looks[0].position.lon) < 0.1


def test_two_people_side_by_side_keep_their_own_hits_when_the_next_photo_is_shifted_past_them():
    left, right = sighting(0, frame="a"), sighting(1, frame="a")
    left_again, right_again = sighting(3, frame="b"), sighting(4, frame="b")
    merger = merged([left, right], [left_again, right_again])
    assert [hit.members for hit in merger.hits.values()] == [
        {left.id, left_again.id},
        {right.id, right_again.id},
    ]


@pytest.mark.parametrize("reverse", [False, True])
def test_sightings_named_as_apart_stay_apart_in_either_order(reverse):
    first = sighting(0)
    both = [first, sighting(0.5, apart_from=[first.id])]
    assert len(merged(*(both[::-1] if reverse else both)).hits) == 2


def test_the_same_box_from_a_second_search_of_a_photo_adds_no_hit_even_unlocated():
    first = sighting(None, frame="a", box=(10, 10, 20, 40))
    again = sighting(None, frame="a", box=(10.5, 10, 20, 41), model="other")
    assert len(merged(first, again).hits) == 1
    assert len(merged(first, sighting(None, frame="b", box=(10, 10, 20, 40))).hits) == 2


@pytest.mark.parametrize(
    ("later", "hits"),
    [({"colour": GREY}, 1), ({"colour": RED}, 2), ({}, 2), ({"colour": GREY, "score": 0.95}, 2)],
)
def test_a_closed_hit_takes_only_what_looks_the_same(later, hits):
    merger = merged(sighting(0, colour=GREY))
    next(iter(merger.hits.values())).closed = True
    merger.add([sighting(1, **later)])
    assert len(merger.hits) == hits


def test_other_clothes_or_a_long_way_keep_open_hits_apart():
    assert len(merged(sighting(0, colour=RED), sighting(2, colour=BLUE)).hits) == 2
    assert len(merged(sighting(0), sighting(14)).hits) == 2
    assert len(merged(sighting(0, radius_m=200), sighting(45, radius_m=200)).hits) == 2


@given(st.floats(-88, 88), st.floats(-180, 180) | st.sampled_from([-180, 179.9999, 0]), st.floats(0, 7))
def test_a_neighbour_within_reach_is_found_anywhere_on_earth(lat, lon, angle):
    offset = 39 * np.cos(angle), 39 * np.sin(angle)
    place = {"origin": (lat, lon), "radius_m": 30}
    assert len(merged(sighting(0, **place), sighting(*offset, **place)).hits) == 1


def test_the_work_for_a_sighting_does_not_grow_with_what_is_stored(monkeypatch):
    merger = merged([sighting(100 * (n % 30), 100 * (n // 30)) for n in range(900)])
    merger.add([sighting(0) for _ in range(100)])
    weighed, cost = [], merging._cost
    monkeypatch.setattr(merging, "_cost", lambda one, hit: weighed.append(hit) or cost(one, hit))
    merger.add([sighting(0)])
    assert [(len(hit.members), len(hit.evidence)) for hit in weighed] == [(102, merging.MAX_EVIDENCE)]


@given(st.integers(0, 10_000), st.integers(1, 4), st.integers(0, 4))
def test_matching_is_as_cheap_as_trying_everything(seed, rows, columns):
    costs = np.random.default_rng(seed).uniform(-2, 10, (rows, columns))
    costs[costs > 8] = np.inf
    matched = cheapest_matching(costs, 6)
    every = itertools.permutations([*range(columns), *[None] * rows], rows)
    best = min(sum(6 if c is None else costs[r, c] for r, c in enumerate(choice)) for choice in every)
    assert sum(costs[r, matched[r]] if r in matched else 6 for r in range(rows)) == pytest.approx(best)


def test_appearance_survives_turning_and_exposure_but_not_a_change_of_clothes():
    red = describe(figure_image(RED), FIGURE_BOX)
    turned = (np.rot90(figure_image(RED, seed=1)) * 0.85).astype(np.uint8)
    assert difference(red, describe(turned, (27, 35, 42, 25))) < SAME_LOOK
    assert difference(red, describe(figure_image(BLUE), FIGURE_BOX)) > DIFFERENT_LOOK


def test_thermal_and_boxes_outside_the_image_have_no_appearance():
    assert describe(np.full((96, 96, 3), 90, np.uint8), FIGURE_BOX) == b""
    assert describe(figure_image(RED), (200, 200, 5, 5)) == b""
    assert difference(b"", describe(figure_image(RED), FIGURE_BOX)) is None
