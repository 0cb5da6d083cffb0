import io
from dataclasses import replace

import pytest
import shapely
from PIL import Image
from support.deliveries import INCIDENT, credentials, footprint, keyframe, picture, status
from support.radio_bench import RadioBench
from support.sightings import RED, sighting

from edge_agent.delivery.radio.air_end import AirEnd
from edge_agent.delivery.radio.coverage import coarsened
from sweep_core.errors import InputError
from sweep_core.link.codec import mavlink
from sweep_core.link.sealing import LAST_NUMBER

POOR = {"bytes_per_s": 500, "loss": 0.3, "delay_s": 0.3}


@pytest.fixture
def bench(tmp_path):
    with RadioBench(tmp_path) as bench:
        yield bench


def see(bench, **fields):
    seen = sighting(colour=RED, **fields)
    bench.air.outbox.add([seen], [picture(seen)])
    return seen


def set_radio(bench, **settings):
    for channel in (bench.air.down, bench.air.up):
        channel.settings = replace(channel.settings, **settings)


def has_thumbnail(bench, seen):
    return lambda: (seen.id, "thumbnail") in bench.station.pictures


def test_positions_cross_a_poor_link_within_two_seconds_with_pictures_queued(tmp_path):
    with RadioBench(tmp_path, seed=1, **POOR) as bench:
        bench.wait(10)
        seen_at_s = {}
        for _ in range(100):
            seen_at_s[see(bench).id] = bench.now_s
            bench.wait(2)
        late = [id for id, at_s in seen_at_s.items() if bench.station.first_at_s.get(id, 1e9) - at_s > 2]
        assert len(late) <= 5 and bench.station.pictures
        assert bench.air.down.offered_bytes / bench.now_s <= 500


def test_a_thumbnail_follows_within_fifteen_seconds_on_an_idle_poor_link(tmp_path):
    with RadioBench(tmp_path, seed=1, **POOR) as bench:
        bench.wait(10)
        seen = see(bench, id="5" * 16)
        assert bench.until(has_thumbnail(bench, seen)) <= 15
        arrived = bench.station.pictures[seen.id, "thumbnail"]
        with Image.open(io.BytesIO(arrived.jpeg), formats=["JPEG"]) as image:
            assert min(image.size) >= 64
            assert arrived.box == pytest.approx([v * image.width / 96 for v in picture(seen).box], abs=0.5)


def test_positions_go_by_score_then_thumbnails_and_large_pictures_wait_for_http(bench):
    seen = [see(bench, score=score) for score in (0.3, 0.9, 0.6)]
    bench.air.outbox.add(pictures=[picture(seen[0], "crop")], keyframes=[keyframe()])
    bench.wait(30)
    order = list(bench.station.first_at_s)
    assert order[:3] == [seen[1].id, seen[2].id, seen[0].id]
    assert sorted(order[3:]) == sorted((one.id, "thumbnail") for one in seen)
    assert all(delivery.abridged for delivery in bench.station.deliveries)
    backlog = bench.air.outbox.backlog()
    assert str(backlog) == "3 sightings, 4 pictures, 1 keyframe" and backlog.sightings_unreported == 0
    assert bench.air.outbox.incident_id == INCIDENT
    assert bench.bytes_per_s(30) < 40, "with nothing to say it leaves the air free"


def test_a_clue_arrives_as_a_clue_and_after_a_fainter_person(bench):
    bench.air.outbox.add([sighting(kind="clue", score=0.9), sighting(score=0.2)])
    bench.wait(3)
    assert [seen.kind for seen in bench.station.sightings.values()] == ["person", "clue"]


def test_a_crowd_of_strong_hits_cannot_starve_a_faint_ones_thumbnail(bench):
    faint = see(bench, score=0.1)
    for _ in range(3):
        crowd = [see(bench, score=0.9) for _ in range(5)]
        bench.wait(3)
        bench.air.outbox.add(one.model_copy(update={"revision": 2}) for one in crowd)
        bench.wait(3)
    assert has_thumbnail(bench, faint)() and len(bench.station.pictures) < 8


def test_constant_revisions_neither_restart_a_thumbnail_nor_lose_the_last_one(bench):
    seen = see(bench)
    for revision in range(2, 40):
        seen = seen.model_copy(update={"revision": revision})
        bench.air.outbox.add([seen], [picture(seen)])
        bench.wait(0.25)
    assert has_thumbnail(bench, seen)()
    bench.wait(20)
    assert (
        bench.station.sightings[seen.id].revision
        == bench.station.pictures[seen.id, "thumbnail"].revision
        == 39
    )


def test_a_thumbnail_resumes_after_the_aircraft_reboots(bench):
    def long_packets():
        return sum(getattr(message, "payload_length", 0) == 128 for _, message in bench.air.sent)

    bench.until(has_thumbnail(bench, see(bench, id="1" * 16)))
    bench.wait(2)
    whole = long_packets()
    seen = sighting()
    bench.air.outbox.add([seen], [picture(seen, jpeg=picture(sighting(id="1" * 16)).jpeg)])
    bench.until(lambda: long_packets() == 2 * whole - 1)
    bench.air.reboot()
    bench.until(has_thumbnail(bench, seen))
    assert whole >= 7 and long_packets() <= 2 * whole + 3


@pytest.mark.parametrize("fault", ["outage", "station restart", "station's disk full", "numbers used up"])
def test_everything_arrives_after(tmp_path, fault):
    with RadioBench(tmp_path, **POOR) as bench:
        seen = [see(bench)]
        bench.wait(5)
        if fault == "station restart":
            bench.restart_station()
        elif fault == "numbers used up":
            bench.air.end._session.last_sent = LAST_NUMBER - 2**16
        else:
            bench.station.broken = fault != "outage"
            set_radio(bench, loss=1 if fault == "outage" else 0.3)
            seen += [see(bench) for _ in range(3)]
            assert bench.bytes_per_s(60) < (260 if fault == "outage" else 500)
            assert bench.air.end.is_lost(bench.now_s)
            assert bench.air.outbox.backlog().sightings_unreported >= 3
            bench.station.broken = False
            set_radio(bench, loss=0.3)
        seen.append(see(bench))
        bench.until(lambda: not bench.air.outbox.backlog().sightings_unreported, limit_s=20)
        bench.until(lambda: len(bench.station.pictures) == len(seen))
        assert set(bench.station.sightings) == {one.id for one in seen}
        assert bench.air.end.is_connected(bench.now_s)


def test_what_http_has_delivered_is_not_sent_on_by_radio(bench):
    seen = see(bench)
    bench.until(lambda: bench.station.sightings)
    bench.air.outbox.delivered(bench.air.outbox.waiting("thumbnail", "best", 1))
    bench.wait(20)
    assert not has_thumbnail(bench, seen)()


def test_a_picture_that_is_no_jpeg_holds_up_no_other(bench):
    bad = sighting(score=0.9)
    bench.air.outbox.add([bad], [picture(bad, jpeg=b"nonsense")])
    bench.until(has_thumbnail(bench, see(bench)))


@pytest.mark.parametrize("budget", [100, 500, 2000])
def test_it_fills_its_budget_and_no_more(tmp_path, budget):
    with RadioBench(tmp_path, budget=budget) as bench:
        for _ in range(budget // 30):
            see(bench)
        assert 0.75 * budget < bench.bytes_per_s(20) <= budget + 300 / 20


def test_it_backs_off_when_answers_slow_and_recovers(bench):
    for _ in range(60):
        see(bench)
    bench.wait(20)
    set_radio(bench, bytes_per_s=250)
    bench.wait(15)
    assert bench.bytes_per_s(90) < 260
    assert bench.air.down.overflowed_packets == 0 and bench.air.down.buffer_free_percent(bench.now_s) > 80
    set_radio(bench, bytes_per_s=2800)
    bench.wait(20)
    assert bench.bytes_per_s(5) > 400


def test_it_backs_off_when_the_radio_says_that_its_buffer_is_filling(bench):
    for _ in range(20):
        see(bench)
    assert bench.bytes_per_s(10) > 450
    for _ in range(3):
        bench.air.end.receive(mavlink.MAVLink_radio_status_message(200, 200, 15, 0, 0, 0, 0), bench.now_s)
        bench.wait(1)
    assert bench.bytes_per_s(3) < 200


def test_the_status_arrives_with_its_alerts_and_stops_when_the_agent_stalls(tmp_path):
    alerts = ("Camera: no frame for 5 s", "The disk is nearly full: keyframes are not kept")
    with RadioBench(tmp_path, **POOR) as bench:
        for current in (alerts, (), alerts):
            for _ in range(30):
                bench.air.outbox.status = status(alerts=current, frames_per_s=9.5, sightings_aboard=3)
                bench.wait(1)
            assert bench.station.statuses[-1].alerts == current
        first = bench.station.statuses[0]
        assert (first.alerts, first.model, first.frames_per_s) == (alerts, "starter@1a2b3c4d", 9.5)
        bench.wait(5)
        count = len(bench.station.statuses)
        bench.wait(20)
        assert len(bench.station.statuses) == count


def test_a_few_coarse_footprints_show_nearly_all_the_ground_seen_and_no_more(tmp_path):
    with RadioBench(tmp_path, **POOR) as bench:
        flown = [footprint(north_m=2 * n) for n in range(240)]
        for ground in flown:
            bench.air.outbox.add(footprints=[ground])
            bench.wait(0.25)
        bench.wait(15)
        seen, shown = (
            shapely.union_all([shapely.Polygon(ground.outline) for ground in footprints])
            for footprints in (flown, bench.station.footprints.values())
        )
        assert shown.intersection(seen).area > 0.96 * seen.area > 1000 * shown.difference(seen).area
        assert len(bench.station.footprints) < 45 and bench.air.outbox.backlog().footprints == 240


def test_a_clear_second_look_at_hazy_ground_is_sent_too(bench):
    bench.air.outbox.add(footprints=[footprint(quality=quality) for quality in (0.2, 0.2, 1, 1)])
    bench.wait(5)
    assert [ground.quality for ground in bench.station.footprints.values()] == [0.2, 1]


@pytest.mark.parametrize(
    "corners_m",
    [
        [(0, 0), (50, 0), (0, 40)],
        [(-30, -20), (0, -16), (30, -20), (26, 0), (30, 20), (0, 16), (-30, 20), (-26, 0)],
        [(-20, 10), (20, 10), (900, 9000), (-900, 9000)],
    ],
)
def test_a_coarse_outline_lies_inside_the_true_one(corners_m):
    true = footprint(corners_m=corners_m)
    coarse = coarsened(true)
    inside, outside = shapely.Polygon(coarse.outline), shapely.Polygon(true.outline)
    assert len(coarse.outline) == 4 and inside.difference(outside).area < inside.area / 100


def test_the_pilot_is_told_of_each_sighting_once_with_no_station_and_even_after_http(bench):
    bench.station.keys.clear()
    far = sighting(origin=(-45.123456, -170.123456), score=1, kind="movement")
    bench.air.outbox.add([sighting(None, score=0.4), far])
    bench.air.outbox.delivered(bench.air.outbox.waiting("sighting", "best", 9))
    bench.wait(20)
    bench.air.outbox.add([far.model_copy(update={"revision": 2})])
    bench.wait(20)
    assert [message.text for _, message in bench.air.sent if message.get_type() == "STATUSTEXT"] == [
        "Person? 40% no position +1 more",
        "Movement? 100% -45.12346,-170.12346",
    ]
    assert bench.air.end.is_lost(bench.now_s) and not bench.air.end.is_connected(bench.now_s)


def test_an_unusable_key_or_budget_is_refused(bench):
    with pytest.raises(InputError, match="64 hex digits"):
        AirEnd(bench.air.outbox, credentials(link_key="abc"))
    with pytest.raises(InputError, match="at least 100"):
        AirEnd(bench.air.outbox, credentials(), 20)
