"""Chooses which sighting goes on the air next."""

from edge_agent.delivery.outbox import Item, Outbox
from edge_agent.delivery.radio.attempts import Attempts, Offer, Turn
from sweep_core.link.abridged import pack_sighting
from sweep_core.link.wire import Report, Topic
from sweep_core.records.sighting import Sighting

WINDOW = 128
SPARE_COPIES = 3
SPARE_SPACING_S = 0.35
"""Waiting to learn of each loss would allow two tries in two seconds. Not waiting allows four."""
REVISION_SPACING_S = 3.0


class Positions:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._seen_changes = -1
        self._waiting: list[Item] = []
        self._attempts: dict[str, Attempts] = {}
        self._sent_at_s: dict[str, float] = {}

    def first_report(self, turn: Turn) -> Offer | None:
        """The best of those that the station has never heard of."""
        self._refresh(turn)
        news = [(item, self._attempts[item.id]) for item in self._waiting if not item.radioed]
        for item, attempts in news:
            if attempts.is_due(turn):
                return self._offer(item, turn)
        for item, attempts in sorted(news, key=lambda pair: pair[1].count):
            if attempts.count <= SPARE_COPIES and turn.now_s - attempts.at_s >= SPARE_SPACING_S:
                return self._offer(item, turn)
        return None

    def improvement(self, turn: Turn) -> Offer | None:
        """A later revision. The one that has waited longest goes, so that none is held back for good."""
        self._refresh(turn)
        due = [
            item
            for item in self._waiting
            if item.radioed and item.id not in self._sent_at_s and self._attempts[item.id].is_due(turn)
        ]
        return self._offer(min(due, key=lambda item: self._attempts[item.id].at_s), turn) if due else None

    def start_afresh(self) -> None:
        for attempts in self._attempts.values():
            attempts.forget()

    def _refresh(self, turn: Turn) -> None:
        self._sent_at_s = {
            id: at_s for id, at_s in self._sent_at_s.items() if turn.now_s - at_s < REVISION_SPACING_S
        }
        if self._seen_changes != self._outbox.changes:
            self._seen_changes = self._outbox.changes
            self._waiting = self._outbox.waiting_for_radio("sighting", "best", WINDOW)
            self._attempts = {item.id: self._attempts.get(item.id) or Attempts() for item in self._waiting}

    def _offer(self, item: Item, turn: Turn) -> Offer | None:
        sighting = self._outbox.load(item)
        if not isinstance(sighting, Sighting):
            return None
        self._attempts[item.id].note(turn)
        self._sent_at_s[item.id] = turn.now_s
        return Offer(Report(Topic.SIGHTING, pack_sighting(sighting), item.incident_id), (item,))
