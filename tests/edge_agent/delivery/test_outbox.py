import os
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from support.deliveries import footprint, keyframe, picture
from support.sightings import RED, sighting

from edge_agent.delivery import outbox as outbox_module
from edge_agent.delivery import store
from edge_agent.delivery.outbox import Backlog, Outbox, keyframe_folder
from edge_agent.delivery.salvage import copy_of
from sweep_core.errors import InputError

FIRST, SECOND, THIRD = "1" * 16, "2" * 16, "3" * 16


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Höhe 수색" / "outbox.sqlite"


def opened(path, **options):
    return Outbox(path, **{"reserve_bytes": 0, **options})


def contents(outbox, kind, order="oldest"):
    return [outbox.load(item) for item in outbox.waiting(kind, order, 10_000)]


def limit_pages(outbox, more):
    """SQLite then fails with its own "database or disk is full"."""
    db = outbox._store._db
    db.execute(f"PRAGMA max_page_count = {db.execute('PRAGMA page_count').fetchone()[0] + more}")


def test_everything_comes_back_unchanged_after_a_restart(path):
    seen, ground, frame = sighting(colour=RED), footprint(), keyframe()
    with opened(path) as outbox:
        assert outbox.add([seen], [picture(seen, "crop")], [ground], [frame])
    with opened(path) as outbox:
        assert contents(outbox, "sighting") == [seen]
        assert contents(outbox, "crop") == [picture(seen, "crop")]
        assert contents(outbox, "footprint") == [ground]
        assert contents(outbox, "keyframe") == [frame]
        assert str(outbox.backlog()) == "1 sighting, 1 picture, 1 footprint, 1 keyframe"


def test_the_highest_revision_stands_and_outlives_the_receipt_for_a_lower_one(path):
    first = sighting()
    third = first.model_copy(update={"revision": 3})
    with opened(path) as outbox:
        outbox.add([first])
        in_flight = outbox.waiting("sighting", "best", 1)
        outbox.add([third, first.model_copy(update={"revision": 2})])
        outbox.delivered(in_flight)
        assert contents(outbox, "sighting") == [third]
        outbox.delivered(outbox.waiting("sighting", "best", 1))
        assert not outbox.backlog()


def test_the_radios_receipt_keeps_the_full_record_and_puts_revisions_after_first_reports(path):
    strong, faint = sighting(score=0.9), sighting(score=0.2)
    with opened(path) as outbox:
        outbox.add([faint, strong])
        outbox.radioed(outbox.waiting_for_radio("sighting", "best", 1))
        assert outbox.backlog() == Backlog(sightings=2, sightings_unreported=1)
        outbox.add([strong.model_copy(update={"revision": 2})])
        assert [item.id for item in outbox.waiting_for_radio("sighting", "best", 9)] == [faint.id, strong.id]
        assert [item.id for item in outbox.waiting("sighting", "best", 9)] == [strong.id, faint.id]


def test_a_sighting_keeps_the_incident_that_it_was_first_seen_for(path):
    early, late = sighting(), sighting()
    with opened(path, incident_id=FIRST) as outbox:
        outbox.add([early])
        outbox.incident_id = SECOND
    with opened(path, incident_id=FIRST) as outbox:
        outbox.add([late, early.model_copy(update={"revision": 2})])
        assert [item.incident_id for item in outbox.waiting("sighting", "oldest", 9)] == [FIRST, SECOND]
    with opened(path, incident_id=THIRD) as outbox:
        assert outbox.incident_id == THIRD, "a new config is newer than what the station last said"


def test_over_its_limit_the_oldest_keyframes_go_first(path):
    frames, seen = [keyframe(os.urandom(100_000)) for _ in range(10)], sighting()
    with opened(path, max_bytes=500_000) as outbox:
        outbox.add([seen], [picture(seen, "context")], [footprint()])
        for frame in frames:
            outbox.add(keyframes=[frame])
        assert contents(outbox, "keyframe") == frames[-4:]
        assert outbox.backlog() == Backlog(1, 1, 1, 4, sightings_unreported=1)
        assert outbox.alerts() == ("Dropped for lack of room: 6 keyframes",)
    assert sum(file.stat().st_size for file in path.parent.rglob("*") if file.is_file()) <= 500_000


def test_sightings_thumbnails_and_crops_stay_however_small_the_limit(path):
    seen = [sighting() for _ in range(20)]
    with opened(path, max_bytes=1) as outbox:
        for one in seen:
            pictures = [picture(one, kind) for kind in ("thumbnail", "crop", "context")]
            outbox.add([one], pictures, [footprint()], [keyframe()])
        assert contents(outbox, "sighting") == seen
        assert [len(contents(outbox, kind)) for kind in ("thumbnail", "crop", "context")] == [20, 20, 0]
        assert "20 keyframes, 20 context pictures, 20 footprints" in outbox.alerts()[0]


def test_a_nearly_full_disk_costs_keyframes_and_raises_an_alert(path, monkeypatch):
    with opened(path, reserve_bytes=2**20) as outbox:
        outbox.add(keyframes=[keyframe()])
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
        assert outbox.add([sighting()], keyframes=[keyframe()])
        assert outbox.backlog() == Backlog(sightings=1, sightings_unreported=1)
        assert "nearly full" in outbox.alerts()[0]
        assert not list(keyframe_folder(path).iterdir())


def test_on_a_full_disk_sightings_take_the_last_room_and_the_rest_waits_in_memory(path, monkeypatch):
    seen = sighting()
    crop = picture(seen, "crop", os.urandom(50_000))
    with opened(path) as outbox:
        limit_pages(outbox, 2)
        assert not outbox.add([seen], [crop])
        assert contents(outbox, "crop") == [crop]
        assert "disk is full): new pictures and footprints are in memory only" in outbox.alerts()[0]
        with copy_of(path) as on_disk:
            assert on_disk.backlog() == Backlog(sightings=1, sightings_unreported=1)
        limit_pages(outbox, 1000)
        outbox._store._retry_whole_at_s = 0
        assert outbox.alerts() == ()
        with copy_of(path) as on_disk:
            assert contents(on_disk, "crop") == [crop]


def test_with_no_room_at_all_sightings_are_still_offered_and_receipts_still_count(path):
    seen = [sighting() for _ in range(40)]
    with opened(path) as outbox:
        outbox.add(seen[:1])
        limit_pages(outbox, 0)
        assert not outbox.add(seen[1:])
        assert contents(outbox, "sighting") == seen
        assert "39 sightings are in memory only" in outbox.alerts()[0]
        outbox.delivered(outbox.waiting("sighting", "oldest", 5))
        assert contents(outbox, "sighting") == seen[5:]
        limit_pages(outbox, 1000)
    with opened(path) as outbox:
        assert contents(outbox, "sighting") == seen[5:]


def test_what_waits_in_memory_is_bounded(path, monkeypatch):
    monkeypatch.setattr(outbox_module, "MAX_HELD_BYTES", 300_000)
    with opened(path) as outbox:
        limit_pages(outbox, 0)
        for score in range(20):
            seen = sighting(score=score / 20)
            outbox.add([seen], [picture(seen, "context", os.urandom(50_000))])
        assert outbox.backlog().sightings == 20
        assert len(contents(outbox, "context")) == 5


def test_a_keyframe_file_left_by_a_power_cut_is_cleared_and_a_missing_one_is_counted(path):
    frame = keyframe()
    with opened(path) as outbox:
        outbox.add(keyframes=[frame])
    (keyframe_folder(path) / f"{frame.frame_id}.jpg").rename(keyframe_folder(path) / "0.part")
    with opened(path) as outbox:
        assert contents(outbox, "keyframe") == [None]
        assert not outbox.backlog() and outbox.dropped == 1
    assert not list(keyframe_folder(path).iterdir())


@pytest.mark.parametrize("damage", ["a page overwritten", "cut short"])
def test_a_damaged_file_is_set_aside_and_most_of_it_is_rescued(path, damage):
    seen = [sighting() for _ in range(300)]
    with opened(path) as outbox:
        outbox.add(seen)
    data = path.read_bytes()
    at = data.index(seen[250].model_dump_json().encode()) // 4096 * 4096
    path.write_bytes(data[:at] if damage == "cut short" else data[:at] + b"\xff" * 4096 + data[at + 4096 :])
    with opened(path) as outbox:
        outbox.add([new := sighting()])
        rescued = list(filter(None, contents(outbox, "sighting")))
        assert new in rescued and len(rescued) > (200 if damage == "cut short" else 280)
        assert all(one in seen for one in rescued if one != new)
        assert next(path.parent.glob("damaged-*.sqlite")).name in outbox.alerts()[0]


def test_a_second_process_a_foreign_file_and_a_later_format_are_refused_untouched(path):
    with opened(path):
        pass
    with opened(path), pytest.raises(InputError, match="in use by another"):
        opened(path)
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {store.FORMAT_VERSION + 1}")
    with pytest.raises(InputError, match="format 2"):
        opened(path)
    with closing(sqlite3.connect(other := path.with_name("other.sqlite"))) as db:
        db.execute("CREATE TABLE notes (text)")
    path.write_text("not a database " * 20)
    for file in (path, other):
        before = file.read_bytes()
        with pytest.raises(InputError, match="not a Skysweep outbox"):
            opened(file)
        assert file.read_bytes() == before


def test_a_record_with_a_flipped_bit_is_passed_over_with_an_alert(path):
    seen = [sighting(score=0.9, model="spoilt"), sighting()]
    with opened(path) as outbox:
        outbox.add(seen)
    path.write_bytes(path.read_bytes().replace(b'"spoilt"', b'\xa2spoilt"'))
    with opened(path) as outbox:
        assert contents(outbox, "sighting") == [None, seen[1]]
        assert [item.id for item in outbox.waiting_for_radio("sighting", "best", 1)] == [seen[1].id]
        assert outbox.alerts() == ("Damaged items in the outbox, which cannot be sent: 1",)
