import asyncio
import json
from contextlib import closing

import pytest
from support.sightings import footprint_of, keyframe, sighting, square

from gcs_server.access.roles import CONSOLE
from gcs_server.incidents import feed
from gcs_server.incidents.zones import NewZone
from gcs_server.web import live_feed

pytestmark = pytest.mark.timeout(120)


def first_with(name, lines):
    return next(line for line in lines if line[name])


def test_a_page_is_sent_only_what_has_changed(station, incident_id, api, deliver):
    deliver(sighting(0))
    with api.following(incident_id) as lines:
        first = next(lines)
        assert (first["complete"], first["more"], len(first["hits"]), first["teams"]) == (True, False, 1, [])
        deliver(sighting(100))
        second = first_with("hits", lines)
        assert ([hit["name"] for hit in second["hits"]], second["complete"]) == (["Birch 2"], False)
        assert second["zones"] is None
        assert next(line for line in lines if line["teams"] is None)["maps"] is None
        station.zoning.add(incident_id, NewZone(name="Area", kind="search", outline=square(50)), CONSOLE)
        assert len(first_with("zones", lines)["zones"]) == 1
        station.feed.alarms.append(lambda: "The radio is down")
        assert first_with("alarms", lines)["alarms"] == ["The radio is down"]


def test_a_page_from_another_history_starts_again_with_the_best_hits(api, incident_id, deliver, monkeypatch):
    monkeypatch.setattr(feed, "FIRST_HITS", 2)
    deliver(*(sighting(100 * n, score=n / 10) for n in range(1, 4)))
    with api.following(incident_id, since=10**9) as lines:
        first = next(lines)
    assert (first["complete"], first["more"]) == (True, True)
    assert [hit["score"] for hit in first["hits"]] == [0.3, 0.2]
    assert api.client.get(f"/incidents/{'0' * 16}/changes", params={"follow_s": 5}).status_code == 404


def test_a_page_that_has_missed_too_much_starts_again(station, incident_id, deliver, monkeypatch):
    monkeypatch.setattr(feed, "MOST_CHANGED", 2)
    since = station.database.latest_change()
    deliver(sighting(0), sighting(100))
    assert not station.feed.changes(incident_id, since, CONSOLE).complete
    deliver(sighting(200))
    assert station.feed.changes(incident_id, since, CONSOLE).complete


def test_a_team_is_told_of_its_own_hits_alone(station, incident_id, api, deliver):
    own, _ = deliver(sighting(0, score=0.9), sighting(100))
    team = station.dispatch.add_team(incident_id, "One", CONSOLE)
    code = station.accounts.invite_team(team.id, CONSOLE).code
    with closing(api.new_client(code)) as phone, api.following(incident_id, client=phone) as lines:
        assert next(lines)["hits"] == []
        deliver(sighting(200))
        station.dispatch.assign(own.id, team.id, CONSOLE)
        assert [hit["id"] for hit in first_with("hits", lines)["hits"]] == [own.id]
        deliver(sighting(0), sighting(300))
        line = next(line for line in lines if line["hits"][0]["sightings"] == 2)
        assert (len(line["hits"]), line["aircraft"], line["viewers"]) == (1, None, None)


async def test_an_incident_is_read_once_for_all_its_pages(station, incident_id, deliver, monkeypatch):
    own_readings, changes = [], station.feed.changes
    monkeypatch.setattr(
        station.feed, "changes", lambda *given, **lag: own_readings.append(not lag) or changes(*given, **lag)
    )
    live, since = live_feed.LiveFeed(station.feed), station.database.latest_change()
    pages = [live.lines(incident_id, since, 1000, CONSOLE) for _ in range(20)]
    await asyncio.gather(*map(anext, pages))

    async def names(lines, wanted):
        told = []
        while len(told) < wanted:
            told += [hit["name"] for hit in json.loads(await anext(lines))["hits"]]
        return told

    # The last page reads nothing until the others have had both.
    for place, name in ((0, "Amber 1"), (100, "Birch 2")):
        await asyncio.to_thread(deliver, sighting(place))
        assert [await names(page, 1) for page in pages[:-1]] == [[name]] * 19
    assert await names(pages[-1], 2) == ["Amber 1", "Birch 2"]
    assert not any(own_readings)
    live.close()
    assert not any([json.loads(line)["hits"] async for line in pages[0]])


def test_footprints_come_in_pages_of_whole_deliveries(station, incident_id, deliver, monkeypatch):
    monkeypatch.setattr(feed, "FOOTPRINTS_A_PAGE", 2)
    for _ in range(3):
        deliver(footprints=[footprint_of(keyframe()) for _ in range(2)])
    page = station.feed.footprints(incident_id, 0)
    assert (len(page.footprints), len(station.feed.footprints(incident_id, page.change).footprints)) == (4, 2)
