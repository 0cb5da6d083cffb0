"""What takes several packets: thumbnails, and the texts of the status."""

import logging
from dataclasses import dataclass, field

from edge_agent.delivery.outbox import Item, Order, Outbox
from edge_agent.delivery.radio.attempts import QUICK_TRIES, Attempts, Offer, Turn
from sweep_core.link.thumbnails import pack_thumbnail
from sweep_core.link.wire import Piece, Report, Topic, pieces_of
from sweep_core.records.sighting import Picture

THUMBNAILS_AT_ONCE = 2
"""The second uses the air while the first waits to hear which pieces were lost."""
SPARE_UNTIL_TRIES = 6
SPARE_SPACING_S = 0.5

log = logging.getLogger(__name__)


class Parcel:
    def __init__(self, report: Report) -> None:
        self._pieces: list[tuple[Piece, Attempts]] = [(piece, Attempts()) for piece in pieces_of(report)]
        self._arrived_bits = 0

    @property
    def is_stored(self) -> bool:
        return bool(self._arrived_bits == 2 ** len(self._pieces) - 1)

    @property
    def most_tries(self) -> int:
        return max(attempts.count for _, attempts in self._pieces)

    def on_news(self, parcels: dict[bytes, int]) -> None:
        """The station's word replaces ours: it may have more than this run sent, or have restarted."""
        self._arrived_bits = parcels.get(self._pieces[0][0].key, self._arrived_bits)

    def next_piece(self, turn: Turn) -> Offer | None:
        for piece, attempts in self._pieces:
            if not self._arrived_bits >> piece.index & 1 and attempts.is_due(turn):
                attempts.note(turn)
                return Offer(Report(Topic.PIECE, piece.pack()))
        return None

    def spare_piece(self, turn: Turn) -> Offer | None:
        """Repeats a piece that may yet arrive, on a link that has shown that it loses them."""
        if self.most_tries > 1:
            for piece, attempts in sorted(self._pieces, key=lambda pair: pair[1].at_s):
                missing = not self._arrived_bits >> piece.index & 1
                if (
                    missing
                    and attempts.count < SPARE_UNTIL_TRIES
                    and turn.now_s - attempts.at_s >= SPARE_SPACING_S
                ):
                    attempts.note(turn)
                    return Offer(Report(Topic.PIECE, piece.pack()))
        return None

    def start_afresh(self) -> None:
        for _, attempts in self._pieces:
            attempts.forget()


@dataclass
class Thumbnails:
    """Takes the best and the longest waiting in turn, so that strong hits cannot starve a faint one.

    A transfer runs to its end even if the picture is improved meanwhile.
    """

    outbox: Outbox
    _moving: dict[Item, Parcel] = field(default_factory=dict)
    _order: Order = "best"
    _idle_at_changes: int = -1

    def next_piece(self, turn: Turn) -> Offer | None:
        for item, parcel in list(self._moving.items()):
            if not self.outbox.holds(item):  # HTTP got there first.
                del self._moving[item]
            elif offer := parcel.next_piece(turn):
                return offer
        # One that the station keeps failing to store goes on trying, but no longer takes up a place.
        healthy = sum(parcel.most_tries <= QUICK_TRIES for parcel in self._moving.values())
        if healthy < THUMBNAILS_AT_ONCE and len(self._moving) < 8 and (started := self._start_another()):
            return started.next_piece(turn)
        return next(filter(None, (parcel.spare_piece(turn) for parcel in self._moving.values())), None)

    def on_news(self, parcels: dict[bytes, int]) -> list[Item]:
        """Returns those that the station has now stored."""
        for parcel in self._moving.values():
            parcel.on_news(parcels)
        stored = [item for item, parcel in self._moving.items() if parcel.is_stored]
        for item in stored:
            del self._moving[item]
        return stored

    def start_afresh(self) -> None:
        for parcel in self._moving.values():
            parcel.start_afresh()

    def _start_another(self) -> Parcel | None:
        changes = self.outbox.changes
        if self._idle_at_changes == changes:
            return None
        busy = {item.id for item in self._moving}
        for item in self.outbox.waiting_for_radio("thumbnail", self._order, len(busy) + 1):
            if item.id not in busy and isinstance(picture := self.outbox.load(item), Picture):
                try:
                    parcel = Parcel(Report(Topic.THUMBNAIL, pack_thumbnail(picture), item.incident_id))
                except (OSError, ValueError) as error:
                    log.warning("The thumbnail of sighting %s must wait for HTTP: %s", item.id, error)
                    self.outbox.radioed([item])
                    return None
                self._moving[item] = parcel
                self._order = "oldest" if self._order == "best" else "best"
                return parcel
        self._idle_at_changes = changes
        return None
