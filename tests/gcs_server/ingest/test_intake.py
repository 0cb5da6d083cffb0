import random

import pytest
from sqlalchemy import event
from support.sightings import BLUE, GREY, RED, pictures, revised, sighting

from gcs_server.access.roles import CONSOLE
from gcs_server.errors import NotSignedIn
from gcs_server.incidents import incidents
from gcs_server.ingest import intake
from sweep_core.records.delivery import Delivery


def together(station, deliveries):
    """They all wait while another writer has the database."""
    with station.database.write():
        return [station.intake.submit(*pair) for pair in deliveries]


def test_deliveries_that_wait_together_share_a_commit_and_give_the_same_hits(station, incident_id, aircraft):
    chance, deliveries = random.Random(2), []
    for person in range(12):
        colour = chance.choice([RED, BLUE, GREY])
        for _ in range(3):
            first = sighting(60 * person + chance.gauss(0, 1), colour=colour, score=chance.random())
            last = revised(first, 60 * person, colour=colour, score=chance.random())
            deliveries += [
                Delivery(sightings=[one], pictures=pictures(one, colour, one.revision))
                for one in (first, last, last)
            ]
    chance.shuffle(deliveries)
    before = station.database.latest_change()
    for receipt, delivery in zip(
        together(station, [(aircraft.aircraft_id, one) for one in deliveries]), deliveries, strict=True
    ):
        assert receipt.result().sightings[delivery.sightings[0].id] >= delivery.sightings[0].revision
    assert station.database.latest_change() - before <= 3

    second_id = station.incidents.open("One by one")
    other_id = station.fleet.add("Other", None, second_id).aircraft_id
    for delivery in deliveries:
        station.ingest(other_id, delivery)
    first, second = (
        [(hit.sightings, hit.lat, hit.lon, hit.rank, hit.seen_at) for hit in station.hits.ranked(either)]
        for either in (incident_id, second_id)
    )
    assert first == second
    assert [hit[0] for hit in first] == [3] * 12


def test_one_refused_delivery_keeps_out_no_other(station, incident_id, aircraft):
    revoked_id = station.fleet.add("Lost", None).aircraft_id
    station.fleet.revoke(revoked_id)
    senders = aircraft.aircraft_id, aircraft.aircraft_id, revoked_id, aircraft.aircraft_id
    receipts = together(
        station, [(one, Delivery(sightings=[sighting(100 * n)])) for n, one in enumerate(senders)]
    )
    with pytest.raises(NotSignedIn):
        receipts.pop(2).result()
    assert [len(one.result().sightings) for one in receipts] == [1, 1, 1]
    assert len(station.hits.ranked(incident_id)) == 3


@pytest.mark.parametrize("radius_m", [1e-300, 1e300])
def test_absurd_radii_merge_like_any_other(deliver, radius_m):
    deliver(sighting(0, radius_m=radius_m))
    assert [hit.sightings for hit in deliver(sighting(0, radius_m=radius_m))] == [2]


def test_a_sender_that_waits_for_each_receipt_is_not_held_for_a_crowd(station, incident_id, monkeypatch):
    """As the radio does, for a whole fleet."""
    monkeypatch.setattr(intake, "GATHER_S", 1000)
    fleet = [station.fleet.add(f"Hawk {n}", None).aircraft_id for n in range(2 * intake.CROWD)]
    for number, aircraft_id in enumerate(fleet):
        station.ingest(aircraft_id, Delivery(sightings=[sighting(100 * number)]))
    assert len(station.hits.ranked(incident_id)) == len(fleet)


@pytest.mark.databases("sqlite")
def test_no_query_of_ingest_list_or_feed_reads_a_table_that_grows(station, incident_id, deliver):
    seen = sighting(0)
    deliver(seen)
    since, steps = station.database.latest_change(), []

    def explain(_, cursor, statement, parameters, context, many):
        if statement.startswith(("SELECT", "UPDATE")) and not many:
            plan = cursor.connection.execute(f"EXPLAIN QUERY PLAN {statement}", parameters)
            steps.extend((step[3], statement) for step in plan)

    for engine in (station.database.kind.reading, station.database.kind.writing):
        event.listen(engine, "before_cursor_execute", explain)
    delivery = Delivery(sightings=[revised(seen, 1), sighting(2)], pictures=pictures(seen))
    station.ingest(station.fleet.all()[0].id, delivery)
    station.feed.changes(incident_id, since, CONSOLE)
    station.hits.ranked(incident_id, 10, (0.9, "f" * 16))
    growing = {"hits", "sightings", "looks", "apart", "pictures", "footprints"}
    reads = [step for step in steps if step[0].split()[1] in growing]
    assert len(reads) > 10
    assert [step for step in reads if step[0].startswith("SCAN") or step[0].endswith("(incident_id=?)")] == []


def test_the_hit_list_comes_in_pages_that_miss_nothing(station, incident_id, api, deliver):
    hits = deliver(*(sighting(100 * n, score=(0.3, 0.7)[n % 2]) for n in range(7)))
    page = api.client.get(f"/incidents/{incident_id}/hits", params={"limit": 2})
    pages = [page.json()]
    while "next" in page.links:
        page = api.client.get(api.url + page.links["next"]["url"])
        pages.append(page.json())
    assert [len(one) for one in pages] == [2, 2, 2, 1]
    assert [hit["id"] for one in pages for hit in one] == [hit.id for hit in hits]


def test_only_a_long_queue_is_counted_less_often(station, deliver, monkeypatch):
    monkeypatch.setattr(incidents, "LONG_QUEUE", 2)
    monkeypatch.setattr(incidents, "STALE_S_A_LONG_QUEUE", 1000)
    counts = [deliver(sighting(100 * n)) and station.incidents.all()[0].waiting for n in range(3)]
    assert counts == [1, 2, 2]
