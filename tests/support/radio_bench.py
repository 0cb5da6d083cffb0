"""Both ends of the radio protocol, joined by the simulator's radio on a fake clock."""

from contextlib import suppress

from support.deliveries import MemoryStation, credentials

from edge_agent.delivery.outbox import Outbox
from edge_agent.delivery.radio.air_end import AirEnd
from gcs_server.radio.ground_end import GroundEnd
from skysweep.simulator.radio import RadioChannel, RadioSettings
from sweep_core.link.codec import STATION, Codec, companion

STEP_S = 0.05
STEPS_PER_HEARTBEAT = 20


class Aircraft:
    """`sent` and `heard` hold (time, message) for all that it put on the air and took from it."""

    def __init__(self, path, credentials, settings, seed, budget):
        self.path, self.credentials, self.budget = path, credentials, budget
        self.down, self.up = RadioChannel(settings, 2 * seed), RadioChannel(settings, 2 * seed + 1)
        self.codec, self.ground_codec = Codec(companion(1)), Codec(STATION)
        self.sent, self.heard, self.outbox = [], [], None
        self.reboot()

    def reboot(self):
        if self.outbox:
            self.outbox.close()
        self.outbox = Outbox(self.path, incident_id=self.credentials.incident_id, reserve_bytes=0)
        self.end = AirEnd(self.outbox, self.credentials, self.budget)
        self.outbox.watch(self.end.notices.note)


class RadioBench:
    """Every aircraft has system id 1 and hears all that the station says. Heartbeats take air time too."""

    def __init__(self, folder, seed=0, budget=500, aircraft=1, **radio):
        self.now_s, self.steps = 0.0, 0
        self.station = MemoryStation(lambda: self.now_s)
        self.fleet = [
            Aircraft(folder / f"{n}.sqlite", credentials(n), RadioSettings(**radio), seed * 10 + n, budget)
            for n in range(aircraft)
        ]
        self.air = self.fleet[0]
        for one in self.fleet:
            self.station.enrol(one.credentials)
        self.restart_station()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for one in self.fleet:
            one.outbox.close()

    def restart_station(self):
        self.ground = GroundEnd(self.station.keys.get, self.station.ingest)

    def step(self):
        self.steps += 1
        self.now_s = now_s = self.steps * STEP_S
        beat = self.steps % STEPS_PER_HEARTBEAT == 0
        for one in self.fleet:
            for message in one.codec.decode(b"".join(one.up.receive(now_s))):
                if message.get_type() == "TUNNEL":
                    one.heard.append((now_s, message))
                    one.end.receive(message, now_s)
            for message in [*one.end.poll(now_s), *[one.codec.identity.heartbeat()] * beat]:
                one.down.send(one.codec.encode(message), now_s)
                one.sent.append((now_s, message))
            for message in one.ground_codec.decode(b"".join(one.down.receive(now_s))):
                if message.get_type() == "TUNNEL":
                    with suppress(OSError):
                        self.ground.receive(message, now_s)
        for message in [*self.ground.poll(now_s), *[STATION.heartbeat()] * beat]:
            for one in self.fleet:
                one.up.send(one.ground_codec.encode(message), now_s)

    def wait(self, seconds):
        for _ in range(round(seconds / STEP_S)):
            self.step()

    def until(self, condition, limit_s=120):
        """Returns how long it took."""
        start_s = self.now_s
        while not condition():
            assert self.now_s - start_s < limit_s, f"not within {limit_s} s"
            self.step()
        return self.now_s - start_s

    def bytes_per_s(self, seconds):
        """What the first aircraft offers to the radio over the next `seconds`."""
        before = self.air.down.offered_bytes
        self.wait(seconds)
        return (self.air.down.offered_bytes - before) / seconds
