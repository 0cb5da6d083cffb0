"""A multirotor's autopilot as its MAVLink ports see it. The caller owns the clock and the sockets."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from skysweep.simulator.vehicle import commands
from skysweep.simulator.vehicle.firmware import FIRMWARES, Mode, Stack
from skysweep.simulator.vehicle.mission_store import MISSION, MissionStore
from skysweep.simulator.vehicle.navigator import Navigator
from skysweep.simulator.vehicle.telemetry import DATA_STREAMS, Telemetry, message_id
from sweep_core.link.codec import Codec, Identity, Message, mavlink
from sweep_core.records.mission import MissionItem

STEP_S = 0.02
COMPANION, RADIO = "companion", "radio"
_PORT_QUEUE_PACKETS = 4096


@dataclass
class _Port:
    codec: Codec
    queue: deque[bytes] = field(default_factory=lambda: deque(maxlen=_PORT_QUEUE_PACKETS))
    heard: set[tuple[int, int]] = field(default_factory=set)
    # As on ArduPilot, nothing but the heartbeat flows until it is asked for.
    interval_steps: dict[int, int] = field(
        default_factory=lambda: {message_id("HEARTBEAT"): round(1 / STEP_S)}
    )

    def send(self, message: Message) -> None:
        self.queue.append(self.codec.encode(message))

    def set_interval(self, identifier: int, interval_s: float) -> None:
        if interval_s > 0:
            self.interval_steps[identifier] = max(round(interval_s / STEP_S), 1)
        else:
            self.interval_steps.pop(identifier, None)


class Autopilot:
    """Its clock starts at 0. A port of any name exists from its first use.

    `ground_m` gives the ground's height above take-off at a place east + 1j * north of it.
    """

    def __init__(
        self,
        home_lat: float,
        home_lon: float,
        home_alt_amsl_m: float,
        stack: Stack = "ardupilot",
        seed: int = 0,
        *,
        system: int = 1,
        ground_m: Callable[[complex], float] = lambda _: 0.0,
        start_unix_s: float | None = None,
    ) -> None:
        self.identity = Identity(system, mavlink.MAV_COMP_ID_AUTOPILOT1)
        self.navigator = Navigator(FIRMWARES[stack], (home_lat, home_lon, home_alt_amsl_m), ground_m, seed)
        self.missions = MissionStore(self.navigator)
        self.telemetry = Telemetry(self.navigator, time.time() if start_unix_s is None else start_unix_s)
        self._ports: dict[str, _Port] = defaultdict(lambda: _Port(Codec(self.identity)))
        self._steps = 0

    @property
    def time_s(self) -> float:
        return self._steps * STEP_S

    def receive(self, port: str, data: bytes) -> None:
        source = self._ports[port]
        for message in source.codec.decode(data):
            if message.get_type() == "RADIO_STATUS":
                continue  # ArduPilot keeps it to itself.
            source.heard.add((message.get_srcSystem(), message.get_srcComponent()))
            self._forward(message, source)
            if self.identity.is_target_of(message):
                self._handle(message, source)

    def advance(self, now_s: float) -> None:
        while self.time_s + STEP_S <= now_s + 1e-9:
            self._steps += 1
            self.telemetry.time_s = self.time_s
            self.navigator.step(self.time_s, STEP_S)
            self.missions.advance(self.time_s)
            self._announce()
            for port in self._ports.values():
                for identifier, steps in port.interval_steps.items():
                    if (self._steps - 1) % steps == 0:
                        port.send(self.telemetry.builders[identifier]())

    def drain(self, port: str) -> list[bytes]:
        queue = self._ports[port].queue
        return [queue.popleft() for _ in range(len(queue))]

    def send(self, port: str, message: Message) -> None:
        self._ports[port].send(message)

    def has_heard(self, port: str) -> bool:
        return bool(self._ports[port].heard)

    def stream(self, port: str, rates_hz: dict[str, float]) -> None:
        """Sends messages unasked, as an autopilot does whose stream rates have been configured."""
        for name, rate_hz in rates_hz.items():
            self._ports[port].set_interval(message_id(name), 1 / rate_hz)

    def launch(self, items: Sequence[MissionItem]) -> None:
        """Starts a mission as a pilot with a ground station of their own would."""
        navigator = self.navigator
        self.missions.store(MISSION, [*[navigator.home] * navigator.first_flown, *items])
        navigator.set_mode(Mode.HOLD)
        navigator.arm()
        navigator.start_mission()

    def _forward(self, message: Message, source: _Port) -> None:
        """Only to ports where the target has been heard; for a broadcast, where anyone has."""
        system, component = getattr(message, "target_system", 0), getattr(message, "target_component", 0)
        any_component = component == 0 or system != self.identity.system
        for port in self._ports.values():
            if port is not source and any(
                system == 0 or (system == heard[0] and (any_component or component == heard[1]))
                for heard in port.heard
            ):
                port.queue.append(bytes(message.get_msgbuf()))

    def _handle(self, message: Message, port: _Port) -> None:
        name, navigator = message.get_type(), self.navigator
        if name in ("COMMAND_LONG", "COMMAND_INT"):
            self._command(message, port)
        elif name == "MISSION_SET_CURRENT":
            navigator.current = min(max(message.seq, navigator.first_flown), len(navigator.items))
            navigator.pause_mission(paused=False)
            port.send(self.telemetry.mission_current())
        elif name.startswith("MISSION_") and hasattr(message, "target_system"):
            self.missions.handle(message, port.send, self.time_s)
        elif name == "TIMESYNC" and message.tc1 == 0:
            now_ns = round(navigator.sensors.since_boot_s(self.time_s) * 1e9)
            port.send(mavlink.MAVLink_timesync_message(now_ns, message.ts1))
        elif name == "SET_MODE" and (mode := navigator.firmware.mode_of(message.custom_mode)):
            navigator.set_mode(mode)
        elif name == "REQUEST_DATA_STREAM":
            interval_s = (
                1 / message.req_message_rate if message.start_stop and message.req_message_rate else 0
            )
            for stream, members in DATA_STREAMS.items():
                if message.req_stream_id in (stream, mavlink.MAV_DATA_STREAM_ALL):
                    for member in members:
                        port.set_interval(message_id(member), interval_s)
        elif name in ("PARAM_REQUEST_LIST", "PARAM_REQUEST_READ"):
            parameters = navigator.firmware.parameters
            for index, (key, value) in enumerate(parameters.items()):
                if name == "PARAM_REQUEST_LIST" or key == message.param_id or index == message.param_index:
                    kind = mavlink.MAV_PARAM_TYPE_REAL32
                    port.send(
                        mavlink.MAVLink_param_value_message(key.encode(), value, kind, len(parameters), index)
                    )

    def _command(self, message: Message, port: _Port) -> None:
        order = commands.as_item(message)
        acknowledge = partial(
            mavlink.MAVLink_command_ack_message,
            order.command,
            target_system=message.get_srcSystem(),
            target_component=message.get_srcComponent(),
        )
        identifier = {
            mavlink.MAV_CMD_REQUEST_MESSAGE: int(order.params[0] or 0),
            mavlink.MAV_CMD_SET_MESSAGE_INTERVAL: int(order.params[0] or 0),
            mavlink.MAV_CMD_REQUEST_AUTOPILOT_CAPABILITIES: message_id("AUTOPILOT_VERSION"),
            mavlink.MAV_CMD_GET_HOME_POSITION: message_id("HOME_POSITION"),
        }.get(order.command)
        if identifier is None:
            result = commands.obey(self.navigator, order)
            self._announce()
            port.send(acknowledge(result))
        elif identifier not in self.telemetry.builders:
            port.send(acknowledge(mavlink.MAV_RESULT_DENIED))
        else:
            port.send(acknowledge(mavlink.MAV_RESULT_ACCEPTED))
            if order.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
                port.set_interval(identifier, (order.params[1] or 1e6) / 1e6)
            else:
                port.send(self.telemetry.builders[identifier]())

    def _announce(self) -> None:
        navigator = self.navigator
        critical = mavlink.MAV_SEVERITY_CRITICAL
        news = [
            mavlink.MAVLink_statustext_message(critical, text.encode()) for text in navigator.announcements
        ]
        news += map(mavlink.MAVLink_mission_item_reached_message, navigator.reached)
        navigator.announcements.clear()
        navigator.reached.clear()
        for message in news:
            for port in self._ports.values():
                port.send(message)
