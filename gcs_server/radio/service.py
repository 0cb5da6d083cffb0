"""Runs the station's end of the radio on a MAVLink link."""

import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gcs_server.radio.ground_end import GroundEnd, Ingest, LinkKeys
from gcs_server.station import Station
from sweep_core.link.codec import STATION, Message
from sweep_core.link.transport import MavlinkLink

TICK_S = 0.05
MAX_QUEUED_PACKETS = 256
COMPLAINT_SPACING_S = 30.0

log = logging.getLogger(__name__)


class RadioService:
    """Runs inside `with`. Commits happen on its own thread, so a slow disk never holds up the link."""

    def __init__(self, address: str, link_key: LinkKeys, ingest: Ingest) -> None:
        self.link = MavlinkLink(address, STATION)
        self._end = GroundEnd(link_key, ingest)
        self._arrived: queue.Queue[tuple[Message, float]] = queue.Queue(MAX_QUEUED_PACKETS)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="radio", daemon=True)
        self.link.subscribe(self._enqueue, "TUNNEL")

    def __enter__(self) -> "RadioService":
        self.link.start()
        if self.link.problem:
            log.warning("%s (still trying)", self.link.problem)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        self.link.close()

    def _enqueue(self, message: Message) -> None:
        if self.link.identity.is_target_of(message):
            with suppress(queue.Full):  # Unacknowledged, it will come again.
                self._arrived.put_nowait((message, time.monotonic()))

    def _run(self) -> None:
        complain_at_s = 0.0
        while not self._stopping.is_set():
            try:
                self._end.receive(*self._arrived.get(timeout=TICK_S))
            except queue.Empty:
                pass
            except Exception as error:  # A full disk or a busy database: the aircraft tries again.
                if time.monotonic() >= complain_at_s:
                    complain_at_s = time.monotonic() + COMPLAINT_SPACING_S
                    log.error("A delivery by radio could not be stored: %s", str(error).partition("\n")[0])
            for message in self._end.poll(time.monotonic()):
                self.link.send(message)


@contextmanager
def radio_of(station: Station, address: str) -> Iterator[None]:
    """Meanwhile the station takes deliveries by this radio, and its operators can fly through it."""
    with RadioService(address, station.fleet.link_key, station.ingest) as radio:
        station.flights.attach(radio.link)
        station.feed.alarms.append(lambda: radio.link.problem and f"The radio is down: {radio.link.problem}")
        yield
