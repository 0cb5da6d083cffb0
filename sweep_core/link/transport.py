"""A MAVLink link that stays up: one reader, heartbeats, and reconnection without being asked."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from sweep_core.errors import InputError
from sweep_core.link.address import NetworkAddress, parse_address
from sweep_core.link.codec import Codec, Identity, Message
from sweep_core.link.ports import Port, describe, open_port

HEARTBEAT_PERIOD_S = 1.0
RECONNECT_S = 0.5
LOST_AFTER_S = 5.0

log = logging.getLogger(__name__)

Subscriber = Callable[[Message], None]


class MavlinkLink:
    """Runs between `start` and `close`, or inside `with`. Any thread may send and subscribe."""

    def __init__(self, address: str, identity: Identity) -> None:
        self.address = parse_address(address)
        self._codec = Codec(identity)
        self._port: Port | None = None
        self._error: str | None = None
        self._heard_at_s = time.monotonic()
        self._subscribers: dict[object, tuple[Subscriber, tuple[str, ...]]] = {}
        self._sending = threading.RLock()
        self._stopping = threading.Event()
        self._reader = threading.Thread(target=self._run, name=f"mavlink {self.address}", daemon=True)

    def __enter__(self) -> "MavlinkLink":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """A device or peer that is missing may yet appear. A port that cannot be listened on is an error."""
        self._open()
        if self._error and isinstance(self.address, NetworkAddress) and self.address.listens:
            raise InputError(self._error)
        self._heard_at_s = time.monotonic()
        self._reader.start()

    def close(self) -> None:
        self._stopping.set()
        if self._reader.is_alive():
            self._reader.join()

    @property
    def identity(self) -> Identity:
        return self._codec.identity

    @identity.setter
    def identity(self, identity: Identity) -> None:
        self._codec.identity = identity

    @property
    def port(self) -> int | None:
        port = self._port
        return port.number if port else None

    @property
    def problem(self) -> str | None:
        if self._error is None and time.monotonic() - self._heard_at_s > LOST_AFTER_S:
            return f"no MAVLink is arriving on {self.address}"
        return self._error

    def subscribe(self, subscriber: Subscriber, *types: str) -> Callable[[], None]:
        """Calls back on the reader's thread, for these message types or else all. Returns the undoing."""
        key = object()
        self._subscribers[key] = (subscriber, types)

        def unsubscribe() -> None:
            self._subscribers.pop(key, None)

        return unsubscribe

    def send(self, message: Message) -> bool:
        """False where the frame could not leave. Nothing is kept for later."""
        with self._sending:
            return self.send_frame(self._codec.encode(message), getattr(message, "target_system", 0))

    def send_frame(self, frame: bytes, target_system: int = 0) -> bool:
        with self._sending:
            try:
                return self._port is not None and self._port.write(frame, target_system)
            except OSError:
                return False

    def _run(self) -> None:
        heartbeat_at_s = 0.0
        while not self._stopping.is_set():
            if self._port is None:
                if not self._stopping.wait(RECONNECT_S):
                    self._open()
                continue
            # Autopilots forward only to those that they have heard, so the heartbeat comes first.
            if self.identity.mav_type is not None and time.monotonic() >= heartbeat_at_s:
                sent = self.send(self.identity.heartbeat())
                heartbeat_at_s = time.monotonic() + (HEARTBEAT_PERIOD_S if sent else HEARTBEAT_PERIOD_S / 10)
            try:
                messages = self._port.read()
            except OSError as error:
                self._error = f"lost {self.address}: {describe(error)}"
                self._shut()
                continue
            for message in messages:
                self._dispatch(message)
        self._shut()

    def _dispatch(self, message: Message) -> None:
        self._heard_at_s = time.monotonic()
        for subscriber, types in list(self._subscribers.values()):
            if not types or message.get_type() in types:
                try:
                    subscriber(message)
                except Exception:  # The other subscribers still need the link.
                    log.exception("a %s message could not be handled", message.get_type())

    def _open(self) -> None:
        try:
            self._port, self._error = open_port(self.address), None
        except OSError as error:
            self._error = f"cannot open {self.address}: {describe(error)}"
        except UnicodeError:
            self._error = f"cannot open {self.address}: that is not a host name"

    def _shut(self) -> None:
        with self._sending, suppress(OSError):
            port, self._port = self._port, None
            if port:
                port.close()
