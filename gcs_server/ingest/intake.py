"""Stores the deliveries that arrive together in one transaction, which lets a fleet report at once."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from pydantic import ValidationError
from sqlalchemy import select

from gcs_server.errors import NotSignedIn
from gcs_server.imagery.keyframes import Keyframes
from gcs_server.ingest.attribution import Attribution
from gcs_server.ingest.deliveries import (
    Arrival,
    SentPicture,
    store_footprints,
    store_pictures,
    store_sightings,
    store_status,
)
from gcs_server.ingest.terrain import LateTerrain
from gcs_server.storage.database import UNAVAILABLE, Database, Writing
from gcs_server.storage.lists import one_of
from gcs_server.storage.tables import Aircraft, now
from sweep_core.errors import InputError
from sweep_core.records.delivery import MAX_DELIVERY_ITEMS, Delivery, Receipt

GATHER_S = 0.125
"""The least time from one transaction's start to the next, while several aircraft are delivering."""
CROWD = 3
"""Senders among the last few deliveries. One or two, such as a scan, are never made to wait."""
_AIRCRAFT = select(Aircraft).where(one_of(Aircraft.id))


class _Waiting(NamedTuple):
    aircraft_id: str
    delivery: Delivery
    frame_sizes: list[tuple[int, int]]
    receipt: Future[Receipt]

    @property
    def items(self) -> int:
        parts = self.delivery
        return max(1, *map(len, (parts.sightings, parts.pictures, parts.footprints, parts.keyframes)))


class Intake:
    def __init__(self, database: Database, keyframes: Keyframes, terrain: LateTerrain) -> None:
        self._database, self._keyframes, self._terrain = database, keyframes, terrain
        self._waiting: deque[_Waiting] = deque()
        self._senders: deque[str] = deque(maxlen=2 * CROWD)
        self._started_s, self._hurry = 0.0, threading.Event()
        self._writer = ThreadPoolExecutor(1, "intake")

    def submit(self, aircraft_id: str, delivery: Delivery) -> Future[Receipt]:
        """The receipt comes once the delivery is on disk. The call itself waits only to save keyframes."""
        sizes = [self._keyframes.save_file(frame.frame_id, frame.jpeg) for frame in delivery.keyframes]
        receipt: Future[Receipt] = Future()
        receipt.set_running_or_notify_cancel()  # It is stored even if its sender stops waiting.
        self._waiting.append(_Waiting(aircraft_id, delivery, sizes, receipt))
        self._writer.submit(self._store_next)
        return receipt

    def store(self, aircraft_id: str, delivery: Delivery) -> Receipt:
        """For a sender such as the radio, which can send no more until this returns."""
        receipt = self.submit(aircraft_id, delivery)
        self._hurry.set()
        return receipt.result()

    def close(self) -> None:
        self._hurry.set()
        self._writer.shutdown()

    def _store_next(self) -> None:
        if not self._waiting:
            return
        if len(set(self._senders)) >= CROWD:
            self._hurry.wait(self._started_s + GATHER_S - time.monotonic())
        self._hurry.clear()
        batch: list[_Waiting] = []
        room, self._started_s = MAX_DELIVERY_ITEMS, time.monotonic()
        while self._waiting and self._waiting[0].items <= room:
            batch.append(self._waiting.popleft())
            room -= batch[-1].items
        self._settle(batch)
        self._senders.extend(one.aircraft_id for one in batch)

    def _settle(self, batch: Sequence[_Waiting]) -> None:
        try:
            receipts = self._store(batch)
        except Exception as error:
            for one in batch:
                if len(batch) == 1 and isinstance(error, ValidationError):
                    # Absurd numbers that merge into nonsense. An agent sets aside only what is refused.
                    one.receipt.set_exception(InputError.invalid("the delivery cannot be merged", error))
                elif len(batch) == 1 or isinstance(error, UNAVAILABLE):
                    one.receipt.set_exception(error)
                else:  # One aircraft's bad delivery must not keep out the others'.
                    self._settle([one])
        else:
            for one, receipt in zip(batch, receipts, strict=True):
                one.receipt.set_result(receipt)

    def _store(self, batch: Sequence[_Waiting]) -> list[Receipt]:
        with self._database.write() as session:
            deliveries = self._terrain.applied_to([(one.aircraft_id, one.delivery) for one in batch])
            arrivals = _attributed(session, [one.aircraft_id for one in batch], deliveries)
            with session.no_autoflush:
                revisions = store_sightings(session, arrivals)
                store_pictures(
                    session,
                    [
                        SentPicture(picture, aircraft.id, attribution.incident_id(now()), delivery.abridged)
                        for aircraft, delivery, attribution in arrivals
                        for picture in delivery.pictures
                    ],
                )
                store_footprints(session, arrivals)
            for (aircraft, delivery, attribution), one in zip(arrivals, batch, strict=True):
                for frame, size in zip(delivery.keyframes, one.frame_sizes, strict=True):
                    incident_id = attribution.incident_id(frame.time if frame.time_trusted else None)
                    self._keyframes.store(session, incident_id, aircraft.id, frame, size)
                store_status(aircraft, delivery.status)
            session.save({arrival.aircraft for arrival in arrivals})
        return [
            Receipt(sightings=held, incident_id=arrival.attribution.current.id)
            for held, arrival in zip(revisions, arrivals, strict=True)
        ]


def _attributed(session: Writing, aircraft_ids: list[str], deliveries: list[Delivery]) -> list[Arrival]:
    fleet = {row.id: row for (row,) in session.among(_AIRCRAFT, set(aircraft_ids))}
    arrivals = []
    for aircraft_id, delivery in zip(aircraft_ids, deliveries, strict=True):
        aircraft = fleet.get(aircraft_id)
        if aircraft is None or aircraft.revoked_at:
            raise NotSignedIn("this station does not know the aircraft, or has revoked it")
        arrivals.append(Arrival(aircraft, delivery, Attribution(session, aircraft, delivery.incident_id)))
    return arrivals
