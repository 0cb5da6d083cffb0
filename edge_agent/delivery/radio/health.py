"""The agent's status on the radio: numbers every few seconds, texts only when they change."""

import math
import secrets

from edge_agent.delivery.outbox import Outbox
from edge_agent.delivery.radio.attempts import Offer, Turn
from edge_agent.delivery.radio.parcels import Parcel
from sweep_core.link.abridged import pack_status, pack_status_texts
from sweep_core.link.sealing import SALT_BYTES
from sweep_core.link.wire import Report, Topic
from sweep_core.records.status import AgentStatus

STATUS_SPACING_S = 2.0
TEXTS_SPACING_S = 8.0
OVERDUE_S = 10.0


class Health:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._sent: AgentStatus | None = None
        self._texts = b""
        self._parcel: Parcel | None = None
        self._station_has_texts = False
        self._numbers_at_s = self._texts_at_s = self._spoke_at_s = -math.inf

    def overdue(self, turn: Turn) -> Offer | None:
        """A flood of sightings must not make the aircraft look dead."""
        if self._spoke_at_s == -math.inf:
            self._spoke_at_s = turn.now_s
        return self.next_report(turn) if turn.now_s - self._spoke_at_s > OVERDUE_S else None

    def next_report(self, turn: Turn) -> Offer | None:
        status = self._outbox.status
        offer = (self._numbers(status, turn) or self._next_texts(status, turn)) if status else None
        if offer:
            self._spoke_at_s = turn.now_s
        return offer

    def on_news(self, parcels: dict[bytes, int]) -> None:
        if self._parcel:
            self._parcel.on_news(parcels)
            if self._parcel.is_stored:
                self._parcel, self._station_has_texts = None, True

    def on_new_session(self) -> None:
        self._texts, self._parcel, self._station_has_texts, self._sent = b"", None, False, None
        self._texts_at_s = -math.inf

    def _numbers(self, status: AgentStatus, turn: Turn) -> Offer | None:
        # Each goes once: the next is along soon, and a stalled agent must not seem to be reporting.
        if (
            not self._station_has_texts
            or status is self._sent
            or turn.now_s - self._numbers_at_s < STATUS_SPACING_S
        ):
            return None
        self._sent, self._numbers_at_s = status, turn.now_s
        return Offer(Report(Topic.STATUS, pack_status(status), self._outbox.incident_id))

    def _next_texts(self, status: AgentStatus, turn: Turn) -> Offer | None:
        if self._parcel is None and turn.now_s - self._texts_at_s >= TEXTS_SPACING_S:
            texts = pack_status_texts(status)
            if texts != self._texts:
                self._texts, self._texts_at_s = texts, turn.now_s
                # The salt keeps texts that come back from being taken for a parcel already stored.
                self._parcel = Parcel(Report(Topic.STATUS_TEXTS, secrets.token_bytes(SALT_BYTES) + texts))
        return self._parcel.next_piece(turn) if self._parcel else None
