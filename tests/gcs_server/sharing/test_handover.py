import gc
import io
import os
import zipfile

import pytest
from lxml import html
from support.sightings import footprint_of, keyframe, pictures, sighting, square
from support.waiting import until

from gcs_server.access.roles import CONSOLE
from gcs_server.errors import Conflict
from gcs_server.incidents.zones import NewZone
from gcs_server.missions.plans import PlanSettings
from gcs_server.sharing.archive import archive_chunks, open_archive
from gcs_server.sharing.exports import export_of
from gcs_server.sharing.report import handover_report
from gcs_server.station import Station
from gcs_server.storage.tables import now
from sweep_core.errors import InputError
from sweep_core.records.delivery import Delivery
from sweep_core.records.status import AgentStatus

MARKUP = "<script>alert(1)</script> \"'&"


@pytest.fixture
def day(station, incident_id, deliver):
    """A person with a team and a note, a dismissed hit, and an unlocated one that waits."""
    seen, frame = sighting(0, score=0.9), keyframe()
    status = AgentStatus(time=now(), model="m", sightings_aboard=7, alerts=[MARKUP])
    others = sighting(100, score=0.5, apart_from=[seen.id]), sighting(None, score=0.3)
    hits = deliver(
        seen,
        *others,
        pictures=pictures(seen),
        keyframes=[frame],
        footprints=[footprint_of(frame)],
        status=status,
    )
    station.reviews.judge({hits[0].id: 0}, "person", CONSOLE)
    station.reviews.judge({hits[1].id: 0}, "not_person", CONSOLE)
    station.dispatch.assign(hits[0].id, station.dispatch.add_team(incident_id, MARKUP, CONSOLE).id, CONSOLE)
    station.dispatch.note(hits[0].id, MARKUP, CONSOLE)
    station.incidents.edit(incident_id, MARKUP, None, CONSOLE)
    area = station.zoning.add(
        incident_id, NewZone(name=MARKUP, kind="search", outline=square(50), holes=[square(5, 20)]), CONSOLE
    )
    station.plans.make(
        area.id,
        PlanSettings(width_px=640, height_px=480, horizontal_fov_deg=65, person_px=20, obstacle_height_m=5),
        CONSOLE,
    )
    return deliver()


def test_the_report_says_what_is_left_and_keeps_text_as_text(station, incident_id, aircraft, day):
    station.fleet.assign(aircraft.aircraft_id, station.incidents.open("Next"), CONSOLE)
    page = html.fromstring(handover_report(station, incident_id, CONSOLE))
    headings = [heading.text for heading in page.iter("h2")]
    assert headings == ["Areas", "Aircraft", "People not yet dealt with (1)", "Not yet reviewed (1)", "Log"]
    assert "still aboard, as last reported: 7" in page.text_content()
    assert (page.findall(".//script"), len(page.findall(".//img"))) == ([], 1)
    assert page.text_content().count(MARKUP) >= 6


def test_exports_choose_hits_and_mark_an_exercise(station, incident_id, day):
    drill_id = station.incidents.open("Drill", exercise=True)
    station.ingest(station.fleet.add("Sim", None, drill_id).aircraft_id, Delivery(sightings=[sighting(0)]))
    with station.database.read() as session:
        assert [
            len(export_of(session, incident_id, which).hits) for which in ("people", "not_dismissed", "all")
        ] == [1, 2, 3]
        assert export_of(session, drill_id, "all").hits[0].name == "EXERCISE Amber 1"


def test_an_archive_opens_whole_on_another_station_and_work_goes_on(
    station, incident_id, aircraft, day, tmp_path
):
    path = tmp_path / "day.zip"
    path.write_bytes(b"".join(archive_chunks(station.keyframes, incident_id, CONSOLE)))
    with zipfile.ZipFile(path) as archive:
        everything = b"".join(map(archive.read, archive.namelist()))
    assert aircraft.link_key.get_secret_value().encode() not in everything

    with Station(tmp_path / "other") as other:
        assert open_archive(other.keyframes, path, CONSOLE) == incident_id
        views = [
            (
                [
                    one.hits.detail(hit.id, CONSOLE).model_dump(exclude={"history": {"__all__": {"id"}}})
                    for hit in day
                ],
                one.hits.picture(day[0].id, "context", CONSOLE),
                one.plans.newest(incident_id),
                one.coverages.report(incident_id),
                one.feed.footprints(incident_id, 0),
                [
                    one.keyframes.path(frame.frame_id).read_bytes()
                    for frame in one.keyframes.in_order(incident_id)
                ],
            )
            for one in (station, other)
        ]
        assert views[0] == views[1]
        with pytest.raises(Conflict, match="already has"):
            open_archive(other.keyframes, path, CONSOLE)
        (changed,) = other.reviews.judge({day[0].id: day[0].review_change}, "rescuer", CONSOLE)
        assert (changed.verdict, changed.change > day[0].change) == ("rescuer", True)
        other.ingest(
            other.fleet.add("Hawk", None).aircraft_id, Delivery(sightings=[sighting(500, score=0.1)])
        )
        assert other.hits.ranked(incident_id)[-1].name == "Dolphin 4"


def test_a_frame_whose_file_is_gone_does_not_stop_a_handover(station, incident_id, day, api, tmp_path):
    (frame,) = station.keyframes.in_order(incident_id)
    station.keyframes.path(frame.frame_id).unlink()
    assert api.client.get(f"/incidents/{incident_id}/frames/{frame.frame_id}").status_code == 404
    (path := tmp_path / "day.zip").write_bytes(api.client.get(f"/incidents/{incident_id}/archive").content)
    with Station(tmp_path / "other") as other:
        assert len(other.hits.ranked(open_archive(other.keyframes, path, CONSOLE))) == len(day)


@pytest.mark.databases("postgres")
def test_a_download_that_is_broken_off_gives_its_database_connection_back(station, incident_id, deliver, api):
    seen = [sighting(100 * n) for n in range(8)]
    big = {"jpeg": os.urandom(4 * 2**20)}
    deliver(*seen, pictures=[pictures(one)[0].model_copy(update=big) for one in seen])
    gc.disable()  # A serving station collects so seldom that nothing may wait for it.
    try:
        with api.client.stream("GET", f"/incidents/{incident_id}/archive") as download:
            assert next(download.iter_raw())
        until(lambda: not station.database.kind.reading.pool.checkedout())
    finally:
        gc.enable()


def test_a_damaged_archive_is_refused_and_leaves_nothing(station, incident_id, day, tmp_path):
    whole = b"".join(archive_chunks(station.keyframes, incident_id, CONSOLE))

    def edited(name, old, new):
        out = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(whole)) as source, zipfile.ZipFile(out, "w") as copy:
            assert old in source.read(name)
            for member in source.namelist():
                copy.writestr(
                    member, source.read(member).replace(old, new) if member == name else source.read(member)
                )
        return out.getvalue()

    damaged = [
        whole[: len(whole) // 2],
        edited("manifest.json", b'archive":1', b'archive":2'),
        edited("keyframes.jsonl", b'"frame_id":"', b'"frame_id":"../../'),
        edited("hits.jsonl", b'"not_person"', b'"maybe"'),
        edited("sightings.jsonl", day[0].id.encode(), b"0" * 16),
        edited("footprints.jsonl", b"outline", b"other"),
    ]
    with Station(tmp_path / "other") as other:
        for data in damaged:
            (tmp_path / "bad.zip").write_bytes(data)
            with pytest.raises(InputError, match="archive"):
                open_archive(other.keyframes, tmp_path / "bad.zip", CONSOLE)
        assert (other.incidents.all(), list(other.keyframes.folder.rglob("*.jpg"))) == ([], [])
