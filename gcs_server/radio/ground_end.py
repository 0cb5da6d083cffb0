"""The station's end of the radio protocol, for any number of aircraft. The caller owns clock and socket."""

import hmac
import logging
import math
import secrets
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

from gcs_server.recent import Recent
from sweep_core.link import abridged
from sweep_core.link.codec import Message
from sweep_core.link.sealing import LAST_NUMBER, SALT_BYTES, Hello, Session, Window
from sweep_core.link.thumbnails import unpack_thumbnail
from sweep_core.link.wire import MAX_ACKED_PARCELS, Ack, Piece, Report, Topic, packet_in, parcel_key, tunnel
from sweep_core.records.delivery import Delivery, Receipt

ACK_SPACING_S = 0.4
"""Answers share the air with the pilot's commands, so they are gathered up."""
WELCOME_SPACING_S = 0.25
PARCEL_NEWS_S = 2.0
MAX_OFFERS = 8
MAX_PARCELS = 32

log = logging.getLogger(__name__)

LinkKeys = Callable[[str], bytes | None]
Ingest = Callable[[str, Delivery], Receipt]


@dataclass
class _Parcel:
    pieces: dict[int, bytes] = field(default_factory=dict)
    touched_at_s: float = 0


@dataclass
class _Conversation:
    """One session, and what has been said in it."""

    session: Session
    link_key: bytes
    welcome: bytes
    stored: Window = field(default_factory=Window)
    highest_at_s: float = 0
    status_texts: bytes | None = None
    status_number: int = 0


@dataclass
class _Aircraft:
    id: str
    offers: Recent[bytes, _Conversation] = field(default_factory=lambda: Recent(MAX_OFFERS))
    """Sessions offered in answer to a hello. A hello may be a recording, so it ends no session."""
    current: _Conversation | None = None
    parcels: Recent[bytes, _Parcel] = field(default_factory=lambda: Recent(MAX_PARCELS))
    sender: tuple[int, int] = (0, 0)
    incident_id: str | None = None
    acks_owed: int = 0
    acked_at_s: float = -math.inf
    welcomed_at_s: float = -math.inf


class GroundEnd:
    """Aircraft are told apart by their keys, so two with the same MAVLink system id do not clash."""

    def __init__(self, link_key: LinkKeys, ingest: Ingest) -> None:
        self._link_key, self._ingest = link_key, ingest
        self._aircraft: dict[str, _Aircraft] = {}
        self._welcomes: list[Message] = []
        self._strangers: set[str] = set()

    def receive(self, message: Message, now_s: float) -> None:
        """Takes a TUNNEL message. If the ingest raises, the packet goes unacknowledged and comes again."""
        packet, sender = packet_in(message), (message.get_srcSystem(), message.get_srcComponent())
        if hello := Hello.claimed_by(packet):
            self._greet(hello, packet, sender, now_s)
            return
        for aircraft in self._aircraft.values():
            for conversation in (aircraft.current, *aircraft.offers.values()):
                if conversation and (opened := conversation.session.open(packet)):
                    if self._link_key(aircraft.id) != conversation.link_key:  # Revoked since the hello.
                        del self._aircraft[aircraft.id]
                        return
                    if conversation is not aircraft.current:
                        aircraft.current = conversation
                        aircraft.offers.clear()
                    aircraft.sender = sender
                    self._take(aircraft, conversation, *opened, now_s)
                    return

    def poll(self, now_s: float) -> list[Message]:
        """What to send now."""
        messages, self._welcomes = self._welcomes, []
        for aircraft in self._aircraft.values():
            conversation = aircraft.current
            due = aircraft.acks_owed and now_s - aircraft.acked_at_s >= ACK_SPACING_S
            if due and conversation and aircraft.incident_id and conversation.session.last_sent < LAST_NUMBER:
                news = {
                    key: sum(1 << index for index in parcel.pieces)
                    for key, parcel in list(aircraft.parcels.items())[-MAX_ACKED_PARCELS:]
                    if now_s - parcel.touched_at_s < PARCEL_NEWS_S
                }
                ack = Ack(conversation.stored, now_s - conversation.highest_at_s, aircraft.incident_id, news)
                messages.append(tunnel(conversation.session.seal(ack.pack()), *aircraft.sender))
                aircraft.acks_owed, aircraft.acked_at_s = aircraft.acks_owed - 1, now_s
        return messages

    def _greet(self, hello: Hello, packet: bytes, sender: tuple[int, int], now_s: float) -> None:
        link_key = self._link_key(hello.aircraft_id)
        if link_key is None or not hmac.compare_digest(packet, hello.sealed(link_key)):
            if hello.aircraft_id not in self._strangers and len(self._strangers) < 16:
                self._strangers.add(hello.aircraft_id)
                log.warning(
                    "MAVLink system %d calls with a key that this station does not know:"
                    " if it is yours, give it a config from `skysweep aircraft add`",
                    sender[0],
                )
            return
        aircraft = self._aircraft.setdefault(hello.aircraft_id, _Aircraft(hello.aircraft_id))
        if now_s - aircraft.welcomed_at_s < WELCOME_SPACING_S:
            return
        offer = aircraft.offers.get(hello.air_salt)
        if offer is None or offer.link_key != link_key:
            salt = secrets.token_bytes(SALT_BYTES)
            session = Session(link_key, hello, salt, in_air=False)
            offer = _Conversation(session, link_key, hello.welcome(link_key, salt))
        aircraft.offers.keep(hello.air_salt, offer)
        aircraft.welcomed_at_s = now_s
        self._welcomes.append(tunnel(offer.welcome, *sender))

    def _take(self, aircraft: _Aircraft, talk: _Conversation, number: int, body: bytes, now_s: float) -> None:
        report = Report.unpack(body)
        if report.topic is Topic.PIECE:
            self._take_piece(aircraft, talk, number, Piece.unpack(report.content), now_s)
        else:
            self._store(aircraft, talk, number, report)
        if aircraft.incident_id is None:
            self._store(aircraft, talk, number, Report(Topic.PING))
        if number > talk.stored.highest:
            talk.highest_at_s = now_s
        talk.stored.mark(number)
        # A second answer is cheaper than the repeat that losing the first would cause.
        aircraft.acks_owed = 2

    def _take_piece(
        self, aircraft: _Aircraft, talk: _Conversation, number: int, piece: Piece, now_s: float
    ) -> None:
        parcel = aircraft.parcels.get(piece.key) or _Parcel()
        parcel.touched_at_s = now_s
        aircraft.parcels.keep(piece.key, parcel)
        if piece.index in parcel.pieces:
            return
        pieces = {**parcel.pieces, piece.index: piece.data}
        if len(pieces) == piece.count:
            whole = b"".join(pieces[index] for index in sorted(pieces))
            if parcel_key(whole) == piece.key:
                self._store(aircraft, talk, number, Report.unpack(whole))
            else:
                pieces = {}
        parcel.pieces = pieces

    def _store(self, aircraft: _Aircraft, talk: _Conversation, number: int, report: Report) -> None:
        try:
            parts = _parts_of(report, talk, number)
        except (ValueError, OSError, struct.error, zlib.error) as error:
            raise ValueError(
                f"aircraft {aircraft.id} sent an unreadable {report.topic.name}: {error}"
            ) from error
        delivery = Delivery.model_validate({"incident_id": report.incident_id, "abridged": True, **parts})
        receipt = self._ingest(aircraft.id, delivery)
        for sighting in delivery.sightings:
            if receipt.sightings.get(sighting.id, 0) < sighting.revision:
                raise ValueError(f"sighting {sighting.id} of aircraft {aircraft.id} was not stored")
        aircraft.incident_id = receipt.incident_id


def _parts_of(report: Report, talk: _Conversation, number: int) -> dict[str, object]:
    if report.topic is Topic.SIGHTING:
        return {"sightings": (abridged.unpack_sighting(report.content),)}
    if report.topic is Topic.FOOTPRINTS:
        return {"footprints": abridged.unpack_footprints(report.content)}
    if report.topic is Topic.THUMBNAIL:
        return {"pictures": (unpack_thumbnail(report.content),)}
    if report.topic is Topic.STATUS_TEXTS:
        talk.status_texts = report.content[SALT_BYTES:]
    # Numbers without the texts would show an aircraft as free of alerts.
    if report.topic is Topic.STATUS and talk.status_texts and number > talk.status_number:
        talk.status_number = number
        return {"status": abridged.unpack_status(report.content, talk.status_texts)}
    return {}
