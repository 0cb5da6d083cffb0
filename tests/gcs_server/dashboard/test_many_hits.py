"""The page among more hits than its first answer holds, and what its map then really draws."""

import re

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from support.sightings import footprint_of, keyframe, sighting, square
from support.station import chromium, signed_in_page
from support.waiting import until

from gcs_server.access.roles import CONSOLE
from gcs_server.incidents import feed

SEEN, TO_REVIEW, PERSON = "c9e0e6", "e8700a", "d91f2c"


@pytest.fixture
def page(api, deliver, monkeypatch):
    monkeypatch.setattr(feed, "FIRST_HITS", 10)
    deliver(*(sighting(n % 20 * 30, n // 20 * 30, score=0.9 - n / 500) for n in range(300)))
    with chromium() as browser, signed_in_page(browser, api.url, api.code(), color_scheme="light") as page:
        page.get_by_role("button", name="300 All").wait_for()
        yield page


def pixels_of(page, colour):
    """Left of the map's buttons, whose compass is red."""
    shot = cv2.imdecode(np.frombuffer(page.locator(".map canvas").screenshot(), np.uint8), cv2.IMREAD_COLOR)
    return (np.abs(shot[:, :-60].astype(int) - list(bytes.fromhex(colour))[::-1]).max(axis=2) <= 2).sum()


def test_every_hit_arrives_though_the_first_answer_holds_only_the_best(page, api, station, deliver):
    held = []
    page.route("**/hits?*", held.append)
    page.reload()
    page.get_by_role("button", name="10+ All").wait_for()
    # The rest are read now, and reach the page only after two of them have become one.
    until(lambda: page.wait_for_timeout(50) or held)
    stale = held[-1].fetch()
    *_, kept, gone = deliver()
    station.regrouping.merge(kept.id, gone.id, CONSOLE)
    page.get_by_role("button", name="11+ All").wait_for()
    held[-1].fulfill(response=stale)
    page.get_by_role("button", name="299 All").wait_for()
    expect(page.locator(".new-hits")).not_to_contain_text("new hits")


def test_a_hit_that_has_moved_never_shows_its_old_coordinates(page, deliver):
    page.get_by_text("32T MS").wait_for()
    page.route(re.compile(r"/hits/\w+$"), lambda _: None)
    moved = deliver(sighting(3, score=0.95))[0]
    page.get_by_text(f"{moved.lat:.6f}, {moved.lon:.6f}").wait_for()
    assert (moved.sightings, page.get_by_text("32T MS").count()) == (2, 0)


def test_the_map_paints_ground_as_it_is_seen_and_hides_no_person_among_dots(page, api, deliver):
    def seen(half_side_m, frame=None, **fields):
        footprint = footprint_of(frame or keyframe(), **fields)
        deliver(footprints=[footprint.model_copy(update={"outline": tuple(square(half_side_m, -3000))})])

    deliver(sighting(-5000), sighting(5000))
    page.reload()
    until(lambda: 100 < pixels_of(page, TO_REVIEW) < 1500)
    assert (pixels_of(page, SEEN), pixels_of(page, PERSON)) == (0, 0)

    seen(500)
    until(lambda: pixels_of(page, SEEN) > 1500)  # A kilometre is 45 px.
    seen(1000, frame := keyframe())
    until(lambda: pixels_of(page, SEEN) > 6000)
    seen(1000, frame, quality=0)
    until(lambda: 1500 < pixels_of(page, SEEN) < 2500)

    api.call("POST", "/verdicts", verdict="person", hits=[{"id": deliver()[279].id}])
    until(lambda: pixels_of(page, PERSON) > 20)
