"""The aircraft's end of the radio protocol. The caller owns the clock and the socket."""

import hmac
import math
import secrets
from collections import deque
from dataclasses import dataclass

from edge_agent.delivery.outbox import Item, Outbox
from edge_agent.delivery.radio.attempts import Offer, Source, Turn
from edge_agent.delivery.radio.budget import DEFAULT_BYTES_PER_S, Budget
from edge_agent.delivery.radio.coverage import Coverage
from edge_agent.delivery.radio.health import Health
from edge_agent.delivery.radio.parcels import Thumbnails
from edge_agent.delivery.radio.pilot_notices import PilotNotices
from edge_agent.delivery.radio.positions import Positions
from sweep_core.errors import InputError
from sweep_core.link.codec import STATION, Message
from sweep_core.link.credentials import StationCredentials
from sweep_core.link.sealing import KEY_BYTES, LAST_NUMBER, SALT_BYTES, Hello, Session, ground_salt_in
from sweep_core.link.wire import TUNNEL_OVERHEAD_BYTES, Ack, Report, Topic, packet_in, tunnel

LEAST_BYTES_PER_S = 100
SILENT_AFTER_S = 3.0
LOST_AFTER_S = 10.0
EAGER_HELLO_S = 0.4
PROBE_S = 1.0
IDLE_PING_S = 3.0
ANSWER_DELAY_S = 0.9
"""What the station may add to a round trip by gathering its answers, with one of them lost."""
REMEMBERED_PACKETS = 256
_STATUSTEXT_OVERHEAD_BYTES = 13
_HELLO_FRAME_BYTES = 42


@dataclass(frozen=True)
class _Sent:
    at_s: float
    items: tuple[Item, ...]


class AirEnd:
    """First reports of sightings go before all else. The rest take turns, so that none can starve."""

    def __init__(
        self, outbox: Outbox, credentials: StationCredentials, budget_bytes_per_s: float = DEFAULT_BYTES_PER_S
    ) -> None:
        if not LEAST_BYTES_PER_S <= budget_bytes_per_s < math.inf:
            raise InputError(f"the radio's budget must be at least {LEAST_BYTES_PER_S} bytes a second")
        self.budget = Budget(budget_bytes_per_s)
        self.notices = PilotNotices()
        self._outbox, self._aircraft_id, self._link_key = (
            outbox,
            credentials.aircraft_id,
            _key_of(credentials),
        )
        self._positions, self._coverage = Positions(outbox), Coverage(outbox)
        self._health, self._thumbnails = Health(outbox), Thumbnails(outbox)
        self._in_turn: deque[Source] = deque(
            [
                self._positions.improvement,
                self._health.next_report,
                self._coverage.next_report,
                self._thumbnails.next_piece,
            ]
        )
        self._session: Session | None = None
        self._hello: Hello | None = None
        self._sent: dict[int, _Sent] = {}
        self._answered_number = 0
        self._unanswered_since_s = self._unacknowledged_since_s = math.inf
        self._hello_at_s = self._sent_at_s = -math.inf

    def is_lost(self, now_s: float) -> bool:
        """A station that answers hellos but can store nothing counts as lost too."""
        return now_s - self._unacknowledged_since_s > LOST_AFTER_S

    def is_connected(self, now_s: float) -> bool:
        return self._session is not None and not self.is_lost(now_s)

    def receive(self, message: Message, now_s: float) -> None:
        """Takes TUNNEL and RADIO_STATUS messages."""
        if message.get_type() == "RADIO_STATUS":
            self.budget.on_radio_status(message.txbuf, now_s)
            return
        packet, hello, session = packet_in(message), self._hello, self._session
        if session and (opened := session.open(packet)):
            if opened[0] == session.opened.highest:  # An overtaken answer holds nothing new.
                self._on_ack(Ack.unpack(opened[1]), now_s)
        elif hello and hmac.compare_digest(packet, hello.welcome(self._link_key, ground_salt_in(packet))):
            self._session = Session(self._link_key, hello, ground_salt_in(packet), in_air=True)
            self._hello, self._sent, self._answered_number = None, {}, 0
            self._unanswered_since_s, self._sent_at_s = math.inf, -math.inf
            self._health.on_new_session()
            self._start_afresh()

    def poll(self, now_s: float) -> list[Message]:
        """What to send now. Call it about twenty times a second."""
        if self._session and self._session.last_sent > LAST_NUMBER - 2**16:
            self._session = None
        silent = self._is_silent(now_s)
        self.budget.refill(now_s, silent=silent)
        messages = []
        while self.budget.allows(urgent=True) and (packet := self._next_packet(now_s, silent)):
            self.budget.spend(len(packet) + TUNNEL_OVERHEAD_BYTES)
            self._unanswered_since_s = min(self._unanswered_since_s, now_s)
            self._unacknowledged_since_s = min(self._unacknowledged_since_s, now_s)
            messages.append(tunnel(packet, STATION.system, STATION.component))
        if notice := self.notices.next_message(now_s):
            self.budget.spend(len(notice.text) + _STATUSTEXT_OVERHEAD_BYTES)
            messages.append(notice)
        return messages

    def _is_silent(self, now_s: float) -> bool:
        return now_s - self._unanswered_since_s > SILENT_AFTER_S + self.budget.round_trip_s

    def _next_packet(self, now_s: float, silent: bool) -> bytes | None:
        # Silence may be a station that has restarted. The old session serves until a new one is agreed.
        session = self._session
        if (session is None or silent) and now_s - self._hello_at_s >= self._hello_spacing_s(silent):
            self._hello = self._hello or Hello(self._aircraft_id, secrets.token_bytes(SALT_BYTES))
            self._hello_at_s = now_s
            return self._hello.sealed(self._link_key)
        if session is None:
            return None
        turn = Turn(
            now_s, session.last_sent + 1, self._answered_number, self.budget.round_trip_s + ANSWER_DELAY_S
        )
        offer = self._next_offer(turn, silent)
        if offer is None:
            return None
        self._sent[turn.number], self._sent_at_s = _Sent(now_s, offer.items), now_s
        self._sent.pop(turn.number - REMEMBERED_PACKETS, None)
        return session.seal(offer.report.pack())

    def _hello_spacing_s(self, silent: bool) -> float:
        """Hellos never take more than a quarter of the budget."""
        return max(PROBE_S if silent else EAGER_HELLO_S, 4 * _HELLO_FRAME_BYTES / self.budget.bytes_per_s)

    def _next_offer(self, turn: Turn, silent: bool) -> Offer | None:
        if not silent and (offer := self._health.overdue(turn)):
            return offer
        if offer := self._positions.first_report(turn):
            return offer
        if not self.budget.allows(urgent=False):
            return None
        for _ in range(0 if silent else len(self._in_turn)):
            source = self._in_turn[0]
            self._in_turn.rotate(-1)
            if offer := source(turn):
                return offer
        awaiting_answer = self._unanswered_since_s < math.inf
        if turn.now_s - self._sent_at_s >= (PROBE_S if awaiting_answer else IDLE_PING_S):
            return Offer(Report(Topic.PING))
        return None

    def _on_ack(self, ack: Ack, now_s: float) -> None:
        if self._is_silent(now_s):
            self._start_afresh()
        self._hello, self._unanswered_since_s, self._unacknowledged_since_s = None, math.inf, math.inf
        if newest := self._sent.get(ack.stored.highest):
            self.budget.on_round_trip(newest.at_s, max(0, now_s - newest.at_s - ack.held_s), now_s)
        self._answered_number = ack.stored.highest
        stored = [number for number in self._sent if number in ack.stored]
        items = [item for number in stored for item in self._sent.pop(number).items]
        self._health.on_news(ack.parcels)
        if items := items + self._thumbnails.on_news(ack.parcels):
            self._outbox.radioed(items)
        self._outbox.incident_id = ack.incident_id

    def _start_afresh(self) -> None:
        for source in (self._positions, self._coverage, self._thumbnails):
            source.start_afresh()


def _key_of(credentials: StationCredentials) -> bytes:
    try:
        key = bytes.fromhex(credentials.link_key.get_secret_value())
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise InputError(
            f"`link_key` under [station] must be {2 * KEY_BYTES} hex digits, from `skysweep aircraft add`"
        )
    return key
