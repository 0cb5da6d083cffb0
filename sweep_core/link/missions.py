"""The mission protocol, for missions and fences. An upload succeeds only once it has been read back.

The protocol's usual five retries finish few long missions on a poor link, so steps are retried to a deadline.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from sweep_core.link.codec import Message, mavlink
from sweep_core.link.dialogue import Line, Steps, VehicleError
from sweep_core.link.mission_comparison import first_difference
from sweep_core.link.mission_items import item_message, item_of
from sweep_core.records.mission import AltitudeFrame, Command, MissionItem

ListName = Literal["mission", "fence"]
Progress = Callable[[int, int], None]

SILENCE_S = 20.0
"""With no step forward for this long, the link counts as gone."""
DEADLINE_S, DEADLINE_PER_ITEM_S = 60.0, 6.0
LEAST_RESEND_S = 0.25
OPENING_RESEND_S = 1.0
STALLED_S = 9.0
"""Longer than ArduPilot (8 s) and PX4 (5 s) wait for an item, so that the autopilot has surely given up."""
LAST_ITEM_S = 3.0
MAX_SAME_FAULT = 3

_MISSION_TYPES = {"mission": mavlink.MAV_MISSION_TYPE_MISSION, "fence": mavlink.MAV_MISSION_TYPE_FENCE}
_FINAL_REFUSALS = range(mavlink.MAV_MISSION_UNSUPPORTED_FRAME, mavlink.MAV_MISSION_INVALID_SEQUENCE)
_NO_COMPLAINT = (mavlink.MAV_MISSION_ACCEPTED, mavlink.MAV_MISSION_INVALID_SEQUENCE)
_REQUESTS = ("MISSION_REQUEST_INT", "MISSION_REQUEST")
_HOME = MissionItem(command=Command.WAYPOINT, frame=AltitudeFrame.SEA_LEVEL)
"""ArduPilot keeps item 0 for home, and puts its own there whatever it is sent."""


def upload(
    line: Line, items: Sequence[MissionItem], name: ListName = "mission", progress: Progress | None = None
) -> Steps[None]:
    """`items` do not include home. `progress` counts each item twice: sent, and read back."""
    transfer = _Transfer(
        line, name, progress, deadline_s=line.now_s + DEADLINE_S + DEADLINE_PER_ITEM_S * len(items)
    )
    home = [_HOME] * transfer.home_count
    if line.autopilot.is_ardupilot:  # It refuses NaN.
        items = [item.model_copy(update={"params": tuple(p or 0 for p in item.params)}) for item in items]
    try:
        for _ in range(MAX_SAME_FAULT):
            yield from transfer.send([*home, *items])
            stored = yield from transfer.fetch(already_done=len(home) + len(items))
            difference = first_difference(items, stored[len(home) :], line.autopilot.firmware)
            if difference is None:
                return
        raise VehicleError(f"the {name} that the autopilot holds is not the one sent: {difference}")
    except VehicleError as error:
        raise VehicleError(
            f"{error}. Do not fly the {name} on board: it may be part old, part new"
        ) from error


def download(
    line: Line, name: ListName = "mission", progress: Progress | None = None
) -> Steps[list[MissionItem]]:
    """The items, without home."""
    transfer = _Transfer(line, name, progress, deadline_s=line.now_s + DEADLINE_S)
    items = yield from transfer.fetch()
    return items[transfer.home_count :]


@dataclass
class _Transfer:
    line: Line
    name: ListName
    progress: Progress | None
    deadline_s: float

    def __post_init__(self) -> None:
        self.home_count = int(self.line.autopilot.is_ardupilot and self.name == "mission")
        self._type, self._target = _MISSION_TYPES[self.name], self.line.autopilot.target
        self._advanced_at_s = self.line.now_s
        self._fastest_answer_s = math.inf
        self._verdict: str | None = None

    def send(self, items: Sequence[MissionItem]) -> Steps[None]:
        """Ends when the autopilot has probably got them all."""
        faults: Counter[int] = Counter()
        while (stopped_at := (yield from self._send_once(items))) is not None:
            faults[stopped_at] += 1
            if self._verdict and faults[stopped_at] >= MAX_SAME_FAULT:
                raise (yield from self._refusal(stopped_at))

    def fetch(self, already_done: int = 0) -> Steps[list[MissionItem]]:
        items: list[MissionItem] = []
        count, longest = None, 0
        while count is None or len(items) < count:
            if count is None:
                opening = mavlink.MAVLink_mission_request_list_message(*self._target, self._type)
                count, items = (yield from self._open(opening, "MISSION_COUNT")).count, []
                if not already_done and count > longest:
                    self.deadline_s += DEADLINE_PER_ITEM_S * (count - longest)
                    longest = count
            elif item := (yield from self._fetch_item(len(items))):
                items.append(item)
                self._report(already_done + len(items), already_done + count)
            else:
                count = None
        self.line.send(
            mavlink.MAVLink_mission_ack_message(*self._target, mavlink.MAV_MISSION_ACCEPTED, self._type)
        )
        return items

    def _send_once(self, items: Sequence[MissionItem]) -> Steps[int | None]:
        """Returns the item at which the autopilot gave up, if it did."""
        line = self.line
        opening = mavlink.MAVLink_mission_count_message(*self._target, len(items), self._type)
        message = yield from self._open(opening, *_REQUESTS if items else ("MISSION_ACK",))
        seq, sent_at_s = -1, -math.inf
        while items:
            is_last, waited_s = seq == len(items) - 1, line.now_s - self._advanced_at_s
            if message is None:
                if waited_s > (LAST_ITEM_S + self._resend_s if is_last else STALLED_S):
                    self._verdict = None
                    return None if is_last else seq
            elif message.get_type() == "MISSION_ACK":
                if message.type in _FINAL_REFUSALS:
                    raise (yield from self._refusal(seq))
                # INVALID_SEQUENCE is ArduPilot's answer to a repeat, after which it carries on.
                if message.type not in _NO_COMPLAINT:
                    return None if is_last else seq  # A repeat of the last item can draw an error too.
                if is_last and message.type == mavlink.MAV_MISSION_ACCEPTED:
                    break
            elif message.seq != seq and message.seq < len(items):
                if message.seq == seq + 1 and seq >= 0:
                    self._fastest_answer_s = min(self._fastest_answer_s, waited_s)
                seq, sent_at_s, self._advanced_at_s = message.seq, -math.inf, line.now_s
                self._report(seq, 2 * len(items))
            asked_again = message is not None and message.get_type() in _REQUESTS
            if seq >= 0 and line.now_s - sent_at_s >= self._resend_s / (4 if asked_again else 1):
                line.send(item_message(items[seq], seq, self._target, self._type))
                sent_at_s = line.now_s
            message = yield from self._answer(
                sent_at_s + self._resend_s if seq >= 0 else line.now_s + 1, *_REQUESTS
            )
        return None

    def _fetch_item(self, seq: int) -> Steps[MissionItem | None]:
        """None where the autopilot has dropped the transfer."""
        line = self.line
        while line.now_s - self._advanced_at_s < STALLED_S:
            line.send(mavlink.MAVLink_mission_request_int_message(*self._target, seq, self._type))
            resend_at_s = line.now_s + self._resend_s
            while message := (yield from self._answer(resend_at_s, "MISSION_ITEM_INT")):
                if message.get_type() == "MISSION_ITEM_INT" and message.seq == seq:
                    self._fastest_answer_s = min(self._fastest_answer_s, line.now_s - self._advanced_at_s)
                    self._advanced_at_s = line.now_s
                    return item_of(message)
                if message.get_type() == "MISSION_ACK" and message.type != mavlink.MAV_MISSION_ACCEPTED:
                    return None
        return None

    def _open(self, opening: Message, *expected: str) -> Steps[Message]:
        """Repeats the opening until it is answered. Errors may be left over from an earlier try, or pass."""
        line = self.line
        while True:
            line.send(opening)
            resend_at_s = line.now_s + max(OPENING_RESEND_S, self._resend_s)
            while message := (yield from self._answer(resend_at_s, *expected)):
                verdict = (
                    message.type if message.get_type() == "MISSION_ACK" else mavlink.MAV_MISSION_ACCEPTED
                )
                if verdict in _FINAL_REFUSALS:
                    raise (yield from self._refusal(-1))
                if message.get_type() in expected and verdict == mavlink.MAV_MISSION_ACCEPTED:
                    self._advanced_at_s, self._verdict = line.now_s, None
                    return message

    def _answer(self, until_s: float, *types: str) -> Steps[Message | None]:
        """The next of these messages, or an acknowledgement, that is about this list."""
        line = self.line
        if line.now_s - self._advanced_at_s > SILENCE_S:
            if self._verdict:
                raise (yield from self._refusal(-1))
            raise VehicleError(f"the autopilot has not answered about its {self.name} for {SILENCE_S:.0f} s")
        if line.now_s > self.deadline_s:
            raise VehicleError(f"the link is too poor to carry the {self.name} in time")
        # Always yields once, so that no rounding of the time can make a caller's loop spin.
        while message := (yield from line.wait_for(max(until_s - line.now_s, 1e-3), "MISSION_ACK", *types)):
            if message.mission_type == self._type:
                if message.get_type() == "MISSION_ACK" and message.type not in _NO_COMPLAINT:
                    known = mavlink.enums["MAV_MISSION_RESULT"].get(message.type)
                    name = known.name.removeprefix("MAV_MISSION_") if known else f"result {message.type}"
                    self._verdict = name.lower().replace("_", " ")
                return message
        return None

    @property
    def _resend_s(self) -> float:
        if self._fastest_answer_s == math.inf:
            return OPENING_RESEND_S
        return min(2.0, max(LEAST_RESEND_S, 1.5 * self._fastest_answer_s))

    def _refusal(self, seq: int) -> Steps[VehicleError]:
        number = seq + 1 - self.home_count
        what = f"item {number} of the {self.name}" if number > 0 else f"the {self.name}"
        return (yield from self.line.refusal(f"the autopilot refused {what} ({self._verdict})"))

    def _report(self, done: int, total: int) -> None:
        if self.progress:
            self.progress(done, total)
