"""The simulated autopilot behind a lossy radio, on a fake clock."""

import random

from skysweep.simulator.autopilot import RADIO, Autopilot
from skysweep.simulator.radio import RadioChannel, RadioSettings
from sweep_core.link.autopilot import AutopilotState, is_autopilot_heartbeat
from sweep_core.link.codec import STATION, Codec
from sweep_core.link.dialogue import Dialogue
from sweep_core.records.mission import AltitudeFrame, Command, MissionItem

HOME = (46.5, 8.0, 1200.0)
STEP_S = 0.05


def survey(count, seed=0):
    """A mission of `count` items with values that autopilots round."""
    rng = random.Random(seed)
    return [
        MissionItem(command=Command.TAKEOFF, params=(0, 0, 0, None), alt_m=30),
        MissionItem(command=Command.CHANGE_SPEED, frame=AltitudeFrame.NO_POSITION, params=(1, 7.3, -1, 0)),
        *(
            MissionItem(
                command=Command.WAYPOINT,
                params=(0, 2, 0, None),
                lat=HOME[0] + rng.uniform(0.001, 0.01),
                lon=HOME[1] + rng.uniform(-0.01, 0.01),
                alt_m=rng.uniform(30, 60),
            )
            for _ in range(count - 3)
        ),
        MissionItem(command=Command.RETURN_TO_LAUNCH, frame=AltitudeFrame.NO_POSITION),
    ]


class VehicleBench:
    """`sent` is what the ground sent. `each_step(bench)` may interfere, and `alter` edits what is heard."""

    def __init__(self, stack="ardupilot", seed=0, **radio):
        self.autopilot = Autopilot(*HOME, stack, seed)
        self.up = RadioChannel(RadioSettings(**radio), 2 * seed)
        self.down = RadioChannel(RadioSettings(**radio), 2 * seed + 1)
        self.codec = Codec(STATION)
        self.now_s, self.state, self.sent = 0.0, None, []
        self.each_step, self.alter = lambda bench: None, lambda message: [message]
        self.autopilot.drain(RADIO)
        while self.state is None:
            self.step()

    def step(self):
        self.now_s += STEP_S
        self.each_step(self)
        for packet in self.up.receive(self.now_s):
            self.autopilot.receive(RADIO, packet)
        self.autopilot.advance(self.now_s)
        for packet in self.autopilot.drain(RADIO):
            self.down.send(packet, self.now_s)
        heard = [m for packet in self.down.receive(self.now_s) for m in self.codec.decode(packet)]
        for message in filter(is_autopilot_heartbeat, heard):
            self.state = AutopilotState.of(message)
        return [altered for message in heard for altered in self.alter(message)]

    def wait(self, seconds):
        for _ in range(round(seconds / STEP_S)):
            self.step()

    def run(self, script, *arguments, **options):
        dialogue = Dialogue(lambda line: script(line, *arguments, **options), STATION, self.state, self.now_s)
        heard = []
        while True:
            for message in heard or [None]:
                for reply in dialogue.step(self.now_s, message):
                    self.sent.append(reply)
                    self.up.send(self.codec.encode(reply), self.now_s)
                if dialogue.is_over:
                    return dialogue.result
            heard = self.step()

    def holds_exactly(self, items):
        """Judged from the vehicle's own store, without the comparison under test."""
        stored = self.autopilot.missions.lists[0][self.state.is_ardupilot :]
        return len(stored) == len(items) and all(
            ours.command == theirs.command
            and abs(ours.lat - theirs.lat) < 1e-7
            and abs(ours.lon - theirs.lon) < 1e-7
            and abs(ours.alt_m - theirs.alt_m) < 0.01
            for ours, theirs in zip(items, stored, strict=True)
        )
