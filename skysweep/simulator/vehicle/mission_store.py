"""The vehicle's side of the mission protocol, for missions, fences and rally points."""

from collections.abc import Callable
from dataclasses import dataclass, field

from skysweep.simulator.vehicle.navigator import Navigator
from sweep_core.link.codec import Message, mavlink
from sweep_core.link.mission_items import item_message, item_of
from sweep_core.records.mission import AltitudeFrame, Command, MissionItem

MAX_ITEMS = 700
MISSION, FENCE, RALLY = 0, 1, 2
_ANY_HEADING = (Command.WAYPOINT, Command.LAND, Command.TAKEOFF)

Reply = Callable[[Message], None]


@dataclass
class _Upload:
    reply: Reply
    sender: tuple[int, int]
    kind: int
    count: int
    progressed_s: float
    requested_s: float = 0
    items: list[MissionItem] = field(default_factory=list)


class MissionStore:
    def __init__(self, navigator: Navigator) -> None:
        self.lists: dict[int, list[MissionItem]] = {MISSION: [], FENCE: [], RALLY: []}
        self._navigator = navigator
        self._firmware = navigator.firmware
        self._upload: _Upload | None = None
        self._finished: _Upload | None = None

    def store(self, kind: int, items: list[MissionItem]) -> None:
        self.lists[kind] = items
        if kind == MISSION:
            self._navigator.load(items)

    def handle(self, message: Message, reply: Reply, now_s: float) -> None:
        name, kind = message.get_type(), getattr(message, "mission_type", MISSION)
        sender = (message.get_srcSystem(), message.get_srcComponent())
        verdict = None
        if name == "MISSION_ACK":
            if self._upload and message.type == mavlink.MAV_MISSION_OPERATION_CANCELLED:
                self._upload = None
        elif kind not in self.lists:
            verdict = mavlink.MAV_MISSION_UNSUPPORTED
        elif name == "MISSION_COUNT":
            verdict = self._begin(_Upload(reply, sender, kind, message.count, now_s), now_s)
        elif name == "MISSION_ITEM_INT":
            verdict = self._take(message, sender, now_s)
        elif name == "MISSION_CLEAR_ALL":
            self.store(kind, [])
            verdict = mavlink.MAV_MISSION_ACCEPTED
        elif self._upload:
            verdict = mavlink.MAV_MISSION_DENIED
        elif name == "MISSION_REQUEST_LIST":
            reply(mavlink.MAVLink_mission_count_message(*sender, len(self.lists[kind]), kind))
        elif name in ("MISSION_REQUEST_INT", "MISSION_REQUEST"):
            if message.seq < len(self.lists[kind]):
                is_home = self._firmware.is_ardupilot and (kind, message.seq) == (MISSION, 0)
                item = self._navigator.home if is_home else self.lists[kind][message.seq]
                reply(item_message(item, message.seq, sender, kind))
            else:
                verdict = mavlink.MAV_MISSION_INVALID_SEQUENCE
        if verdict is not None:
            reply(mavlink.MAVLink_mission_ack_message(*sender, verdict, kind))

    def advance(self, now_s: float) -> None:
        if not (upload := self._upload):
            return
        if now_s - upload.progressed_s > self._firmware.upload_timeout_s:
            self._upload = None
            cancelled = mavlink.MAV_MISSION_OPERATION_CANCELLED
            upload.reply(mavlink.MAVLink_mission_ack_message(*upload.sender, cancelled, upload.kind))
        elif now_s - upload.requested_s >= self._firmware.request_again_s:
            self._request(upload, now_s)

    def _begin(self, upload: _Upload, now_s: float) -> int | None:
        if self._upload and self._upload.sender != upload.sender:
            return int(mavlink.MAV_MISSION_DENIED)
        if upload.count > MAX_ITEMS:
            return int(mavlink.MAV_MISSION_NO_SPACE)
        self._upload = upload
        return self._continue(upload, now_s)

    def _take(self, message: Message, sender: tuple[int, int], now_s: float) -> int | None:
        upload, ardupilot = self._upload, self._firmware.is_ardupilot
        if upload is None:
            # Only PX4 repeats the acknowledgement when it hears the last item again.
            repeated = not ardupilot and self._finished and message.seq == self._finished.count - 1
            return int(mavlink.MAV_MISSION_ACCEPTED if repeated else mavlink.MAV_MISSION_ERROR)
        if (sender, message.mission_type) != (upload.sender, upload.kind):
            return int(mavlink.MAV_MISSION_DENIED)
        if message.seq != len(upload.items):
            return int(mavlink.MAV_MISSION_INVALID_SEQUENCE) if ardupilot else None
        item = item_of(message)
        if ardupilot and upload.kind == MISSION:
            checked = item.params[: 3 if item.command in _ANY_HEADING else 4]
            if None in checked:
                self._upload = None
                return int(mavlink.MAV_MISSION_INVALID_PARAM1 + checked.index(None))
            item = _as_ardupilot_keeps(item)
        upload.items.append(item)
        upload.progressed_s = now_s
        return self._continue(upload, now_s)

    def _continue(self, upload: _Upload, now_s: float) -> int | None:
        if len(upload.items) == upload.count:
            self.store(upload.kind, upload.items)
            self._upload, self._finished = None, upload
            return int(mavlink.MAV_MISSION_ACCEPTED)
        self._finished = None
        if self._firmware.is_ardupilot and upload.kind == MISSION:
            # It writes items as they come, so an upload that fails leaves old and new mixed.
            self.store(MISSION, upload.items + self.lists[MISSION][len(upload.items) : upload.count])
        self._request(upload, now_s)
        return None

    def _request(self, upload: _Upload, now_s: float) -> None:
        upload.requested_s = now_s
        ardupilot = self._firmware.is_ardupilot
        request = (
            mavlink.MAVLink_mission_request_message
            if ardupilot
            else mavlink.MAVLink_mission_request_int_message
        )
        upload.reply(request(*upload.sender, len(upload.items), upload.kind))


def _as_ardupilot_keeps(item: MissionItem) -> MissionItem:
    """It packs items: heights to the centimetre, a waypoint's first parameter only, no frame for actions."""
    kept: dict[str, object] = {"alt_m": round(item.alt_m, 2)}
    if item.command in _ANY_HEADING:
        kept["params"] = (float(int(item.params[0] or 0)), 0.0, 0.0, 0.0)
    if item.frame == AltitudeFrame.NO_POSITION and (item.lat, item.lon) == (0, 0):
        kept["frame"] = AltitudeFrame.SEA_LEVEL
    return item.model_copy(update=kept)
