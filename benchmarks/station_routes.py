"""The station's main routes over HTTP, with few sightings stored and with many."""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

from sqlalchemy import select
from support.crowd import place_of, tracked_sighting
from support.deliveries import textured_jpeg
from support.postgres import own_server
from support.station import StationApi

from gcs_server.station import Station
from gcs_server.storage import tables
from gcs_server.storage.backup import as_stored
from gcs_server.web.server import StationServer
from gcs_server.web.worker import tune_interpreter
from sweep_core.records.delivery import Delivery
from sweep_core.records.sighting import Picture, Position
from sweep_core.search.merging import cell_of

USUAL_SIGHTINGS = 10_000
SIGHTINGS_A_HIT = 10
COLOURS = bytes(range(16))


def place(hit):
    """Hits lie 23 m by 33 m apart, however many there are."""
    return place_of(hit % 25, hit // 25)


def fill(station, aircraft_id, incident_id, hits):
    """Stores one hit as any other is, then copies its rows in bulk to the other places, under other ids."""
    chance = random.Random(0)
    seen = [tracked_sighting(chance, *place(0), COLOURS) for _ in range(SIGHTINGS_A_HIT)]
    small = textured_jpeg(side_px=16)
    pictures = [Picture(sighting_id=one.id, kind="thumbnail", jpeg=small) for one in seen]
    station.ingest(aircraft_id, Delivery(sightings=seen, pictures=pictures))
    with station.database.write() as session:
        (first,) = station.hits.ranked(incident_id)
        for table in (kind.__table__ for kind in (tables.Hit, tables.Sighting, tables.Look, tables.Picture)):
            originals = [
                dict(zip(table.c.keys(), row, strict=True))
                for row in session.execute(select(*map(as_stored, table.c)))
            ]
            station.database.kind.load(session.connection(), table, copies(originals, first, hits))
        session.find(tables.Incident, incident_id).hits_named = hits


def copies(originals, first, hits):
    names = list(originals[0])
    ids = [at for at, name in enumerate(names) if name in ("id", "hit_id", "sighting_id", "frame_id")]
    rows = [list(row.values()) for row in originals]
    for hit in range(1, hits):
        scramble, (lat, lon) = hit * 0x9E3779B97F4A7C15 % 2**64, place(hit)
        moved = {}
        if "cell" in names:
            evidence = json.loads(originals[0]["evidence"])
            for one in evidence:
                one[3].update(lat=one[3]["lat"] + lat - first.lat, lon=one[3]["lon"] + lon - first.lon)
            cell = cell_of(Position(lat=lat, lon=lon, radius_m=4))
            moved = {
                "lat": lat,
                "lon": lon,
                "cell": cell,
                "rank": scramble / 2**64,
                "evidence": json.dumps(evidence),
            }
        for original in rows:
            row = original.copy()
            for at in ids:
                row[at] = f"{hit * (2**40 // hits):010x}{row[at][:6]}"  # In order, which loads quickest.
            for name, value in moved.items():
                row[names.index(name)] = value
            yield row


def mean_times(stations):
    """Milliseconds by route, for each station. They take turns, so that other work slows them alike.

    A median would hide the calls that pay for emptying the journal. The first call only warms up.
    """
    tune_interpreter()  # As `skysweep station` does.
    means = [{} for _ in stations]
    for routes in zip(*(station.routes() for station in stations), strict=True):
        name, tries, _ = routes[0]
        times = [[] for _ in stations]
        for _ in range(tries):
            for own, (*_, call) in zip(times, routes, strict=True):
                started = time.perf_counter()
                call().raise_for_status()
                own.append(1000 * (time.perf_counter() - started))
        for own, found in zip(times, means, strict=True):
            found[name] = round(statistics.mean(own[1:]), 1)
    return means


class Filled:
    def __init__(self, running, scale, url=None):
        self.hits = scale * USUAL_SIGHTINGS // SIGHTINGS_A_HIT
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        # With prepared terrain, the station would start by moving every hit.
        running.enter_context(patch.dict(os.environ, SKYSWEEP_HOME=str(folder / "home")))
        self.station = running.enter_context(Station(folder, url))
        self.incident_id = self.station.incidents.open("Earthquake")
        self.aircraft = self.station.fleet.add("Hawk", None)
        fill(self.station, self.aircraft.aircraft_id, self.incident_id, self.hits)
        self.client = StationApi(running.enter_context(StationServer(self.station)).sign_in_link()).client
        running.callback(self.client.close)

    def routes(self):
        """The name of each, how often to try it, and the call."""
        client, chance, jpeg = self.client, random.Random(1), textured_jpeg()
        incident, bearer = (
            f"/incidents/{self.incident_id}",
            f"Bearer {self.aircraft.token.get_secret_value()}",
        )
        ids = [hit["id"] for hit in client.get(f"{incident}/hits").json()]

        def deliveries(sightings, tries):
            bodies = []
            for _ in range(tries):
                seen = [
                    tracked_sighting(chance, *place(chance.randrange(self.hits)), COLOURS)
                    for _ in range(sightings)
                ]
                pictures = [Picture(sighting_id=one.id, kind="thumbnail", jpeg=jpeg) for one in seen]
                bodies.append(Delivery(sightings=seen, pictures=pictures).model_dump_json())
            headers = {"authorization": bearer}
            return tries, lambda: client.post("/deliveries", content=bodies.pop(), headers=headers)

        def verdict():
            return client.post("/verdicts", json={"verdict": "person", "hits": [{"id": ids.pop()}]})

        yield "Deliver a sighting", *deliveries(1, 201)
        yield "Deliver 100 sightings", *deliveries(100, 31)
        since = self.station.database.latest_change()
        yield "Give a verdict", 21, verdict
        for name, path, tries in (
            ("List the best 1,000 hits", f"{incident}/hits", 11),
            ("Feed: 21 changed hits", f"{incident}/changes?since={since}", 21),
            ("Open a hit", f"/hits/{ids[0]}", 21),
            ("Get a picture", f"/hits/{ids[0]}/pictures/crop", 21),
            ("Feed: as a page opens", f"{incident}/changes", 11),
        ):
            yield name, tries, partial(client.get, path)


def route_times(scale: int) -> dict[str, float]:
    """Mean milliseconds by route, on SQLite, with `scale` times 10,000 sightings."""
    with ExitStack() as running:
        return mean_times([Filled(running, scale)])[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=int, default=100, help="The larger size, in ten thousands of sightings."
    )
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with ExitStack() as running:
        server = options.postgres and running.enter_context(own_server(durable=True))
        stations = [
            Filled(running, scale, running.enter_context(server.database()) if server else None)
            for scale in (1, options.scale)
        ]
        few, many = mean_times(stations)
    print(f"| Milliseconds | {USUAL_SIGHTINGS:,} | {options.scale * USUAL_SIGHTINGS:,} |\n|---|---|---|")
    for name in few:
        print(f"| {name} | {few[name]} | {many[name]} |")


if __name__ == "__main__":
    main()
