"""Sends the outbox to the station over HTTP."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

import httpx
from pydantic import ValidationError

from edge_agent.delivery.client import CONNECT_TIMEOUT_S, StationUnreachable, station_client
from edge_agent.delivery.outbox import Backlog, Item, Kind, Order, Outbox, Payload
from sweep_core.errors import InputError, SkysweepError
from sweep_core.link.credentials import StationAccess
from sweep_core.records.delivery import DELIVERY_PATH, MAX_DELIVERY_ITEMS, Delivery, Keyframe, Receipt
from sweep_core.records.footprint import Footprint
from sweep_core.records.sighting import Picture, Sighting
from sweep_core.records.status import AgentStatus

FIRST_RETRY_S = 0.1
LONGEST_RETRY_S = 2.0
IDLE_CALL_S = 5.0
"""With nothing to send, the agent still asks this often which incident it is flying for."""
REFUSED_RETRY_S = 300.0
SMALLEST_BATCH_BYTES = 8 * 2**10


class _Refused(SkysweepError):
    """The station will not take this delivery as it is."""


@dataclass(frozen=True)
class _Lane:
    """Each lane has its own connection, so that no position waits behind a keyframe's upload."""

    kinds: tuple[tuple[Kind, Order], ...]
    batch_bytes: int
    timeout_s: float


_URGENT = _Lane((("sighting", "best"), ("thumbnail", "best"), ("footprint", "oldest")), 256 * 2**10, 10)
_BULK = _Lane((("crop", "best"), ("context", "best"), ("keyframe", "oldest")), 4 * 2**20, 60)


class HttpSender:
    def __init__(self, outbox: Outbox, credentials: StationAccess) -> None:
        self._outbox = outbox
        self._client = station_client(credentials)
        self._url = credentials.url
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._errors: dict[_Lane, SkysweepError] = {}
        self._refused: dict[Item, str] = {}
        self._refused_at_s = self._progress_at_s = self._answered_at_s = float("-inf")
        self._sent_status: AgentStatus | None = None
        self._using_outbox = {lane: threading.Lock() for lane in (_URGENT, _BULK)}

    def __enter__(self) -> "HttpSender":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def problem(self) -> str | None:
        """Why the outbox is not emptying, in one line."""
        if error := self._errors.get(_URGENT) or self._errors.get(_BULK):
            return str(error)
        if refused := list(self._refused.values()):
            return f"the station refused {len(refused)} items, which stay in the outbox: {refused[0]}"
        return None

    def check(self) -> None:
        """Proves the address, certificate and token, and learns the incident."""
        self._outbox.incident_id = self._post(Delivery(), _URGENT).incident_id

    def start(self) -> None:
        if not self._threads:
            self._threads = [
                threading.Thread(target=self._run, args=(lane,), name="http sender", daemon=True)
                for lane in (_URGENT, _BULK)
            ]
            for thread in self._threads:
                thread.start()

    def drain(self, patience_s: float = 10) -> Backlog:
        """Sends until nothing is left, or until tries have failed for `patience_s`. Returns what is left."""
        self._progress_at_s = time.monotonic()
        self.start()
        while True:
            seen = self._outbox.changes
            errors = list(self._errors.values())
            out_of_patience = errors and time.monotonic() - self._progress_at_s > patience_s
            hopeless = any(isinstance(error, InputError) for error in errors)
            if out_of_patience or hopeless or not (self._has_work(_URGENT) or self._has_work(_BULK)):
                return self._outbox.backlog()
            self._outbox.wait_for_change(seen, 0.2)

    def close(self) -> None:
        """Does not wait for a request in flight, whose items stay in the outbox."""
        self._stopping.set()
        self._outbox.wake()
        for lock in self._using_outbox.values():
            with lock:
                pass
        self._client.close()

    def _run(self, lane: _Lane) -> None:
        # Starting small, a link that is only up for moments still gets the best sightings acknowledged.
        batch_bytes, retry_s = SMALLEST_BATCH_BYTES, FIRST_RETRY_S
        while True:
            seen = self._outbox.changes
            try:
                with self._using_outbox[lane]:
                    if self._stopping.is_set():
                        return
                    busy = self._send_next(lane, batch_bytes)
            except Exception as error:  # Whatever went wrong, a sender that died would strand every sighting.
                self._errors[lane] = (
                    error if isinstance(error, SkysweepError) else SkysweepError(f"cannot send: {error!r}")
                )
                # A weak link may carry a small request where a large one times out.
                batch_bytes = max(SMALLEST_BATCH_BYTES, batch_bytes // 4)
                self._stopping.wait(retry_s)
                retry_s = min(LONGEST_RETRY_S, retry_s * 2)
                continue
            self._errors.pop(lane, None)
            retry_s = FIRST_RETRY_S
            if busy:
                batch_bytes = min(lane.batch_bytes, batch_bytes * 2)
            else:
                self._outbox.wait_for_change(seen, 1)

    def _has_work(self, lane: _Lane) -> bool:
        return any(self._outbox.waiting(kind, order, 1, skip=self._refused) for kind, order in lane.kinds)

    def _send_next(self, lane: _Lane, batch_bytes: int) -> bool:
        if self._refused and time.monotonic() - self._refused_at_s > REFUSED_RETRY_S:
            self._refused = {}
        if lane is _BULK and self._outbox.waiting("sighting", "best", 1, skip=self._refused):
            return False
        loaded = [
            (item, load) for item in self._choose(lane, batch_bytes) if (load := self._outbox.load(item))
        ]
        status = self._outbox.status if lane is _URGENT else None
        if status is self._sent_status:
            status = None
        call_is_due = lane is _URGENT and time.monotonic() - self._answered_at_s > IDLE_CALL_S
        if not (loaded or status or call_is_due):
            return False
        self._deliver(lane, loaded, status)
        self._sent_status = status or self._sent_status
        return True

    def _choose(self, lane: _Lane, batch_bytes: int) -> list[Item]:
        """The most urgent items of one incident that fit; always at least one."""
        chosen: list[Item] = []
        for kind, order in lane.kinds:
            for item in self._outbox.waiting(
                kind, order, MAX_DELIVERY_ITEMS - len(chosen), skip=self._refused
            ):
                # A station that is low on disk refuses keyframes, and must still get everything else.
                if chosen and kind == "keyframe" != chosen[0].kind:
                    return chosen
                if chosen and item.incident_id != chosen[0].incident_id:
                    continue
                batch_bytes -= item.size
                if chosen and batch_bytes < 0:
                    return chosen
                chosen.append(item)
        return chosen

    def _deliver(
        self, lane: _Lane, loaded: Sequence[tuple[Item, Payload]], status: AgentStatus | None
    ) -> None:
        payloads = [payload for _, payload in loaded]
        delivery = Delivery(
            incident_id=loaded[0][0].incident_id if loaded else self._outbox.incident_id,
            sightings=tuple(p for p in payloads if isinstance(p, Sighting)),
            pictures=tuple(p for p in payloads if isinstance(p, Picture)),
            footprints=tuple(p for p in payloads if isinstance(p, Footprint)),
            keyframes=tuple(p for p in payloads if isinstance(p, Keyframe)),
            status=status,
        )
        try:
            receipt = self._post_with_outbox_released(delivery, lane)
        except _Refused as refusal:
            # One bad item must not hold up the rest: halve the delivery until it stands alone.
            if len(loaded) > 1 or (loaded and status):
                half = len(loaded) // 2
                self._deliver(lane, loaded[half:], None)
                self._deliver(lane, loaded[:half], status)
            elif loaded:
                self._set_aside(loaded[0][0], str(refusal))
            else:
                self._sent_status = status or self._sent_status
                raise
            return
        for item, _ in loaded:
            if item.kind == "sighting" and receipt.sightings.get(item.id, 0) < item.revision:
                self._set_aside(item, f"it did not acknowledge sighting {item.id}")
        self._outbox.incident_id = receipt.incident_id
        self._errors.pop(lane, None)
        if loaded:
            self._progress_at_s = time.monotonic()
            self._outbox.delivered(item for item, _ in loaded if item not in self._refused)

    def _set_aside(self, item: Item, reason: str) -> None:
        self._refused_at_s = time.monotonic()
        self._refused[item] = reason
        self._outbox.wake()

    def _post_with_outbox_released(self, delivery: Delivery, lane: _Lane) -> Receipt:
        """Lets `close` return, and the outbox be closed, while the network is slow."""
        self._using_outbox[lane].release()
        try:
            return self._post(delivery, lane)
        finally:
            self._using_outbox[lane].acquire()
            if self._stopping.is_set():
                raise StationUnreachable("the sender was closed")

    def _post(self, delivery: Delivery, lane: _Lane) -> Receipt:
        station = f"the station at {self._url}"
        try:
            response = self._client.post(
                DELIVERY_PATH,
                content=delivery.model_dump_json(),
                timeout=httpx.Timeout(lane.timeout_s, connect=CONNECT_TIMEOUT_S),
            )
        except httpx.RequestError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise InputError(
                    f"{station} has another certificate than the one in the config:"
                    " check the address, or make a new config with `skysweep aircraft add`"
                ) from error
            if "WRONG_VERSION_NUMBER" in str(error) or "RECORD_LAYER_FAILURE" in str(error):
                raise InputError(f"{station} does not speak TLS: check the port, or use http://") from error
            raise StationUnreachable(f"cannot reach {station}: {str(error) or 'timed out'}") from error
        code = response.status_code
        if code in (401, 403):
            raise InputError(f"{station} refuses this token: make a new config with `skysweep aircraft add`")
        if code in (413, 422):
            raise _Refused(f"{station} answered {code}: {' '.join(response.text[:200].split())}")
        if code >= 500 or code in (408, 409, 429):
            raise StationUnreachable(
                f"{station} cannot store deliveries now ({code} {response.reason_phrase})"
            )
        try:
            receipt = Receipt.model_validate_json(response.content) if response.is_success else None
        except ValidationError:
            receipt = None
        if receipt is None:
            raise InputError(f"{self._url} is not a Skysweep station (it answered {code} with no receipt)")
        self._answered_at_s = time.monotonic()
        return receipt
