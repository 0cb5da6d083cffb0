"""Flies a simulated aircraft with the real agent on board.

Simulated time stands still until the agent has heard every message and searched the frame, so a slow
machine takes longer and finds the same.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

from edge_agent.delivery.outbox import Backlog
from edge_agent.live.agent import Agent
from edge_agent.live.cameras.shot import Shot
from skysweep.simulator.autopilot import COMPANION, STEP_S
from skysweep.simulator.flight import Exposure, SimulatedFlight
from skysweep.simulator.radio import RadioChannel, RadioSettings
from skysweep.simulator.udp import UdpPorts
from sweep_core.errors import SkysweepError
from sweep_core.link import flight_commands, missions
from sweep_core.link.autopilot import AutopilotState
from sweep_core.link.codec import STATION, Codec, mavlink
from sweep_core.link.dialogue import Dialogue, Script

FRAMES_PER_S = 4
_PATIENCE_S = 120
_CATCH_UP_S = 2
_OPERATOR = "operator"


class Lockstep:
    def __init__(self, flight: SimulatedFlight, ports: UdpPorts, agent: Agent) -> None:
        self.flight, self._autopilot, self._ports, self._agent = flight, flight.autopilot, ports, agent
        self._pings = 0
        self._wait_for("start", self._agent_has_spoken)
        self._autopilot.send(COMPANION, self._autopilot.telemetry.heartbeat())
        self._advance(0)

    def take_off(self) -> None:
        """Uploads the sweep over the radio, reads it back, launches, and climbs, all as fast as it can."""
        self._converse(partial(missions.upload, items=self.flight.sweep().items))
        self._converse(flight_commands.launch)
        while self.flight.is_taking_off:
            self._advance(self._autopilot.time_s + 0.2)

    def exposures(self, speed: float, gps_time_is_now: bool = False) -> Iterator[Exposure]:
        """Without end, at up to `speed` times real time, and on the ground at up to real time.

        The dashboard shows ages by the wall clock, so GPS time can be made to keep to that.
        """
        autopilot, due_s = self._autopilot, time.monotonic()
        if gps_time_is_now:
            self._set_gps_time_to_now()
        for exposure in self.flight.exposures(FRAMES_PER_S, self._advance):
            yield exposure
            pace = speed if autopilot.navigator.armed else min(speed, 1)
            due_s = max(due_s + 1 / FRAMES_PER_S / pace, time.monotonic() - _CATCH_UP_S)
            time.sleep(max(due_s - time.monotonic(), 0))
            if gps_time_is_now:
                self._set_gps_time_to_now()

    def show(self, exposure: Exposure) -> None:
        """Gives the agent the pixels, and returns when it has searched them."""
        shot = Shot(exposure.image, exposure.arrived_s)
        shot.id = exposure.id
        self._agent.step(shot)

    def wait_for_sightings_to_land(self) -> None:
        """The station merges sightings as they come, so their order must not depend on the machine."""
        self._wait_for("deliver its sightings", lambda: not self._agent.outbox.backlog().sightings)

    def backlog(self) -> Backlog:
        return self._agent.outbox.backlog()

    def deliver_the_rest(self) -> None:
        self._agent.finish()
        with self._ports.running():  # The radio's packets pass through the autopilot.
            left = self._agent.drain(_PATIENCE_S)
        if left.sightings_unreported:
            raise SkysweepError(f"the station never received {left}")

    def _set_gps_time_to_now(self) -> None:
        telemetry = self._autopilot.telemetry
        telemetry.start_unix_s = time.time() - telemetry.time_s
        self._autopilot.send(COMPANION, telemetry.system_time())

    def _agent_has_spoken(self) -> bool:
        self._ports.exchange()
        return self._autopilot.has_heard(COMPANION)

    def _advance(self, until_s: float) -> None:
        self._autopilot.advance(until_s)
        for _ in range(2):  # The second round carries the answers to what the first made the agent ask.
            self._ports.exchange()
            self._pings += 1
            self._autopilot.send(COMPANION, mavlink.MAVLink_ping_message(0, self._pings, 0, 0))
            self._ports.exchange()
            self._wait_for("hear the autopilot", self._agent_has_heard_all)

    def _agent_has_heard_all(self) -> bool:
        telemetry = self._agent.telemetry
        return telemetry is not None and telemetry.received["PING"] >= self._pings

    def _converse(self, script: Script[None]) -> None:
        autopilot, codec = self._autopilot, Codec(STATION)
        uplink, downlink = RadioChannel(RadioSettings()), RadioChannel(RadioSettings())
        (heartbeat,) = codec.decode(Codec(autopilot.identity).encode(autopilot.telemetry.heartbeat()))
        dialogue = Dialogue(script, STATION, AutopilotState.of(heartbeat), autopilot.time_s)
        while not dialogue.is_over:
            self._advance(autopilot.time_s + 3 * STEP_S)
            now_s = autopilot.time_s
            for packet in uplink.receive(now_s):
                autopilot.receive(_OPERATOR, packet)
            for packet in autopilot.drain(_OPERATOR):
                downlink.send(packet, now_s)
            for message in codec.decode(b"".join(downlink.receive(now_s))) or [None]:
                for reply in [] if dialogue.is_over else dialogue.step(now_s, message):
                    uplink.send(codec.encode(reply), now_s)

    @staticmethod
    def _wait_for(what: str, condition: Callable[[], bool]) -> None:
        deadline_s, pause_s = time.monotonic() + _PATIENCE_S, 0.0002
        while not condition():
            if time.monotonic() > deadline_s:
                raise SkysweepError(f"the agent did not {what} within {_PATIENCE_S} s")
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, 0.02)
