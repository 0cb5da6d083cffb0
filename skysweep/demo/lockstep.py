"""Flies a simulated aircraft with the real agent on board.

Simulated time stands still until the agent has heard every message and searched the frame, so a slow
machine takes longer and finds the same.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

from edge_agent.live.agent import Agent
from edge_agent.live.cameras.shot import Shot
from skysweep.simulator.autopilot import COMPANION, STEP_S, UdpPorts
from skysweep.simulator.flight import SimulatedFlight
from skysweep.simulator.radio import RadioChannel, RadioSettings
from sweep_core.errors import SkysweepError
from sweep_core.link import flight_commands, missions
from sweep_core.link.autopilot import AutopilotState
from sweep_core.link.codec import STATION, Codec, mavlink
from sweep_core.link.dialogue import Dialogue, Script
from sweep_core.records.base import derived_id

FRAMES_PER_S = 4
_PATIENCE_S = 120
_OPERATOR = "operator"


class Lockstep:
    def __init__(self, flight: SimulatedFlight, ports: UdpPorts, agent: Agent) -> None:
        self._flight, self._autopilot, self._ports, self._agent = flight, flight.autopilot, ports, agent
        self._pings = 0

    def take_off(self) -> None:
        """Uploads the sweep over the radio, reads it back, launches, and climbs."""
        autopilot = self._autopilot
        self._wait_for("start", self._agent_has_spoken)
        autopilot.send(COMPANION, autopilot.telemetry.heartbeat())
        self._advance(0)
        self._converse(partial(missions.upload, items=self._flight.sweep().items))
        self._converse(flight_commands.launch)
        self.fly_while(lambda: self._flight.is_taking_off)

    def search(self) -> Iterator[None]:
        """Gives the agent the next frame each time, without end."""
        for index, exposure in enumerate(self._flight.exposures(FRAMES_PER_S, self._advance)):
            shot = Shot(exposure.image, exposure.arrived_s)
            shot.id = derived_id("demo", self._flight.site.seed, index)
            self._agent.step(shot)
            yield

    def fly_while(self, condition: Callable[[], bool]) -> None:
        while condition():
            self._advance(self._autopilot.time_s + 0.2)

    def wait_for_sightings_to_land(self) -> None:
        """The station merges sightings as they come, so their order must not depend on the machine."""
        self._wait_for("deliver its sightings", lambda: not self._agent.outbox.backlog().sightings)

    def deliver_the_rest(self) -> None:
        with self._ports.running():  # The radio's packets pass through the autopilot.
            left = self._agent.drain(_PATIENCE_S)
        if left.sightings_unreported:
            raise SkysweepError(f"the station never received {left}")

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
