"""A conversation with an autopilot as a state machine: messages and the time go in, messages come out.

A script is a generator, so that its steps read in order. Each `yield` waits for the next message from the
autopilot, or for None when only time has passed.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeVar

from sweep_core.errors import SkysweepError
from sweep_core.link.autopilot import AutopilotState, is_autopilot_heartbeat
from sweep_core.link.codec import Identity, Message, mavlink

Result = TypeVar("Result")
Steps: TypeAlias = Generator[None, Message | None, Result]


class VehicleError(SkysweepError):
    """The autopilot refused, did not answer, or was taken over by its pilot."""


@dataclass
class Line:
    """What a script sees and says."""

    autopilot: AutopilotState
    now_s: float
    outgoing: list[Message] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    """The autopilot's warnings since the script began, in which it gives its reasons for a refusal."""

    def send(self, message: Message) -> None:
        self.outgoing.append(message)

    def wait_for(self, seconds: float, *types: str) -> Steps[Message | None]:
        """The next message of one of these types, or None when the time is up."""
        until_s = self.now_s + seconds
        while self.now_s < until_s:
            message = yield
            if message is not None and message.get_type() in types:
                return message
        return None

    def refusal(self, what: str) -> Steps[VehicleError]:
        yield from self.wait_for(0.5)  # The reason may follow the refusal.
        reasons = "; ".join(dict.fromkeys(self.complaints[-3:]))
        return VehicleError(f"{what}: {reasons}" if reasons else what)


Script: TypeAlias = Callable[[Line], Steps[Result]]


class Dialogue(Generic[Result]):
    """Call `step` with each message that arrives, and every 50 ms or so, until `is_over`."""

    result: Result
    """Set when the script has succeeded."""

    def __init__(
        self, script: Script[Result], own: Identity, autopilot: AutopilotState, now_s: float
    ) -> None:
        self.is_over = False
        self._own = own
        self._line = Line(autopilot, now_s)
        self._steps = script(self._line)
        self._started = False

    def step(self, now_s: float, message: Message | None = None) -> list[Message]:
        """What to send. Raises the script's VehicleError."""
        line = self._line
        line.now_s = now_s
        if message is not None and not self._is_ours(message):
            message = None
        if message is not None:
            if is_autopilot_heartbeat(message):
                line.autopilot = AutopilotState.of(message)
            elif message.get_type() == "STATUSTEXT" and message.severity <= mavlink.MAV_SEVERITY_WARNING:
                line.complaints.append(" ".join(message.text.split()))
        try:
            self._steps.send(message if self._started else None)
        except StopIteration as end:
            self.is_over, self.result = True, end.value
        except VehicleError:
            self.is_over = True
            raise
        self._started = True
        outgoing, line.outgoing = line.outgoing, []
        return outgoing

    def _is_ours(self, message: Message) -> bool:
        """Another vehicle, a gimbal, or an answer to the pilot's ground station may share the link."""
        sender = message.get_srcSystem(), message.get_srcComponent()
        return sender == self._line.autopilot.target and self._own.is_target_of(message)
