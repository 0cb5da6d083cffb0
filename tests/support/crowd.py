"""A fleet that delivers and pages that follow the feed, over real sockets, at little cost in CPU."""

import asyncio
import gzip
import json
import random
import time
import zlib
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import lru_cache

import psutil
from sqlalchemy import select
from support.deliveries import textured_jpeg
from support.sightings import ORIGIN

from gcs_server.storage import tables
from sweep_core.records.delivery import Delivery
from sweep_core.records.footprint import Footprint
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Look, Picture, Position, Ray, Sighting
from sweep_core.records.status import AgentStatus

SPACING_DEG = 0.0003
"""Between two people: 23 m along a lane."""
PEOPLE_A_LANE = 12
BROKEN = (OSError, EOFError, asyncio.TimeoutError)


class Line:
    """One kept HTTP connection. httpx would take more CPU than the station that it is to load."""

    def __init__(self, port, header, source="127.0.0.1"):
        self._port, self._source, self._streams = port, source, None
        self._headers = f"host: station\r\naccept-encoding: gzip\r\nx-skysweep: 1\r\n{header}\r\n"

    async def call(self, method, path, body=b""):
        """The status and the body. The status is 0 where the connection failed."""
        try:
            return await asyncio.wait_for(self._call(method, path, body), 60)
        except BROKEN:
            self.close()
            return 0, b""

    def close(self):
        if self._streams:
            self._streams[1].close()
        self._streams = None

    async def lines(self, path):
        """Each line of a streamed answer as it comes. Raises one of `BROKEN` where none comes."""
        head = await self._ask("GET", path, b"")
        if not head.startswith(b"HTTP/1.1 200"):
            assert head.startswith(b"HTTP/1.1 503"), head
            raise EOFError
        reader, unpacker, rest = self._streams[0], zlib.decompressobj(16 + zlib.MAX_WBITS), b""
        while size := int(await reader.readuntil(b"\r\n"), 16):
            *whole, rest = (rest + unpacker.decompress((await reader.readexactly(size + 2))[:-2])).split(
                b"\n"
            )
            for line in whole:
                yield line
        await reader.readexactly(2)

    async def _call(self, method, path, body):
        head = await self._ask(method, path, body)
        content = await self._streams[0].readexactly(
            int(head.partition(b"content-length: ")[2].partition(b"\r")[0] or 0)
        )
        return int(head[9:12]), gzip.decompress(content) if b"content-encoding: gzip" in head else content

    async def _ask(self, method, path, body):
        if not self._streams:
            self._streams = await asyncio.open_connection(
                "127.0.0.1", self._port, local_addr=(self._source, 0)
            )
        reader, writer = self._streams
        head = f"{method} /api/v1{path} HTTP/1.1\r\n{self._headers}content-length: {len(body)}\r\n\r\n"
        writer.write(head.encode() + body)
        return await reader.readuntil(b"\r\n\r\n")


def pose_over(lat, lon):
    return Pose(lat=lat, lon=lon, alt_amsl_m=1250, height_above_takeoff_m=50, yaw_deg=90, pitch_deg=-90)


def place_of(aircraft, person):
    """Each aircraft has its own block of lanes."""
    lane, step = divmod(person, PEOPLE_A_LANE)
    return ORIGIN[0] + lane * SPACING_DEG, ORIGIN[1] + (aircraft * (PEOPLE_A_LANE + 2) + step) * SPACING_DEG


def tracked_sighting(chance, lat, lon, appearance):
    """As an agent makes them: three looks, each with its ray."""
    score, pose = chance.uniform(0.2, 0.95), pose_over(lat, lon)
    looks = [
        Look(
            frame_id=f"{chance.getrandbits(64):016x}",
            box=(900, 300 + 200 * number, 24, 40),
            score=score,
            ray=Ray(pose=pose, right=0.01, down=0.1 * number),
        )
        for number in range(3)
    ]
    return Sighting(
        id=f"{chance.getrandbits(64):016x}",
        time=datetime.now(timezone.utc),
        score=score,
        model="starter@1a2b3c4d",
        position=Position(lat=lat + chance.gauss(0, 6e-6), lon=lon + chance.gauss(0, 9e-6), radius_m=4),
        looks=looks,
        appearance=appearance,
    )


@dataclass
class Person:
    seen_s: list = field(default_factory=list)
    """When each sighting of them was made, by `time.time`."""


@dataclass
class Crowd:
    """A person is seen `sightings_a_person` times, so a hit's count tells which sighting has come through."""

    port: int
    incident_id: str
    seconds: float
    seed: int = 0
    sightings_per_s: float = 4
    sightings_a_person: int = 4
    people: dict = field(default_factory=dict)
    acknowledged: set = field(default_factory=set)
    made: int = 0
    failed_calls: int = 0
    flying: bool = True

    def person_at(self, lat, lon):
        lane, column = (round(offset / SPACING_DEG) for offset in (lat - ORIGIN[0], lon - ORIGIN[1]))
        aircraft, step = divmod(column, PEOPLE_A_LANE + 2)
        return self.people.get((aircraft, lane * PEOPLE_A_LANE + step))

    def delays(self, shown):
        """For each sighting, when it was made and how long it took to show. `shown` is in time order."""
        counted, delays = {}, []
        for at_s, hits in shown:
            for lat, lon, sightings, _ in hits:
                if person := self.person_at(lat, lon):
                    before = counted.get(id(person), 0)
                    delays += [(seen_s, at_s - seen_s) for seen_s in person.seen_s[before:sightings]]
                    counted[id(person)] = max(before, sightings)
        return delays

    async def fly(self, number, token):
        """Like an agent, it keeps each sighting until it is acknowledged, and sends all that wait."""
        chance, jpeg = random.Random(f"{self.seed} {number}"), textured_jpeg(number)
        line = Line(self.port, f"authorization: Bearer {token}")
        started_s, total = time.time() + chance.random(), round(self.seconds * self.sightings_per_s)
        waiting, made, status_s, retry_s = [], 0, 0, 0.1
        while made < total or waiting:
            if not waiting:
                await asyncio.sleep(started_s + made / self.sightings_per_s - time.time())
            while made < total and (due_s := started_s + made / self.sightings_per_s) <= time.time():
                key = number, made // self.sightings_a_person
                self.people.setdefault(key, Person()).seen_s.append(due_s)
                appearance = random.Random(str(key)).randbytes(16)
                waiting.append(tracked_sighting(chance, *place_of(*key), appearance))
                made, self.made = made + 1, self.made + 1
            if not (sent := waiting[:50]):
                continue
            each_second = {}
            if time.time() - status_s >= 1:
                status_s, each_second = time.time(), _status_and_footprint(sent[-1])
            pictures = [Picture(sighting_id=one.id, kind="thumbnail", jpeg=jpeg) for one in sent]
            delivery = Delivery(
                incident_id=self.incident_id, sightings=sent, pictures=pictures, **each_second
            )
            status, answer = await line.call("POST", "/deliveries", delivery.model_dump_json().encode())
            if status == 200:
                self.acknowledged.update(json.loads(answer)["sightings"])
                waiting, retry_s = waiting[len(sent) :], 0.1
            else:
                assert status in (0, 429, 503), answer
                self.failed_calls += 1
                await asyncio.sleep(retry_s)
                retry_s = min(2, 2 * retry_s)
        line.close()

    async def follow(self, cookie, shown):
        """As a page does. Adds to `shown` the time of each line, with the place and count of its hits."""
        line, since, viewing = Line(self.port, f"cookie: {cookie}"), 0, ""
        while True:
            last = not self.flying
            path = f"/incidents/{self.incident_id}/changes?since={since}&follow_s=2{viewing}"
            try:
                async for text in line.lines(path):
                    since, hits = _read(text.partition(b',"incidents":')[0])
                    shown.append((time.time(), hits))
                    viewing = viewing or (f"&viewing={random.choice(hits)[3]}" if hits else "")
            except BROKEN:
                line.close()
                await asyncio.sleep(1)
                continue
            if last:
                line.close()
                return

    async def run(self, tokens, cookies):
        """What each page was shown."""
        shown = [[] for _ in cookies]
        pages = asyncio.gather(*map(self.follow, cookies, shown))
        await asyncio.gather(*(self.fly(number, token) for number, token in enumerate(tokens)))
        self.flying = False
        await pages
        return shown


@lru_cache(maxsize=64)
def _read(start_of_line):
    """Real pages each have a computer. These are mostly sent the same lines, and share the reading."""
    changes = json.loads(start_of_line + b"}")
    return changes["change"], [
        (hit["lat"], hit["lon"], hit["sightings"], hit["id"]) for hit in changes["hits"]
    ]


def _status_and_footprint(sighting):
    lat, lon, reach = sighting.position.lat, sighting.position.lon, SPACING_DEG
    pose = pose_over(lat, lon)
    corners = [
        (lon + east * reach, lat + north * reach) for east, north in ((-1, -1), (1, -1), (1, 1), (-1, 1))
    ]
    return {
        "status": AgentStatus(
            time=sighting.time, model=sighting.model, frames_per_s=5, frame_age_s=0.3, pose=pose
        ),
        "footprints": [
            Footprint(
                frame_id=sighting.looks[0].frame_id,
                time=sighting.time,
                pose=pose,
                outline=corners,
                radius_m=3,
                ground_sample_m=0.05,
            )
        ],
    }


def enrol(station, aircraft, pages):
    """Tokens and cookies, from a `Station` on the same data."""
    tokens = [station.fleet.add(f"Hawk {n}", None).token.get_secret_value() for n in range(aircraft)]
    codes = [station.accounts.invite(f"Responder {n}", "responder").code for n in range(pages)]
    return tokens, [f"skysweep-{station.id}={station.accounts.sign_in(code)[1]}" for code in codes]


def stored_with_thumbnails(station):
    pictured = select(tables.Sighting.id).join(
        tables.Picture, tables.Picture.sighting_id == tables.Sighting.id
    )
    with station.database.read() as session:
        return set(session.scalars(pictured.where(tables.Sighting.hit_id.is_not(None))))


def other_workers(running_station):
    children = psutil.Process(running_station.process.pid).children()
    return [one for one in children if "--multiprocessing-fork" in one.cmdline()]
