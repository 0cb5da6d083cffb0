"""The running agent: frame age on RTSP across a restart of mediamtx, and memory over an hour's flight."""

import argparse
import gc
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
from support import flyovers
from support.agents import agent_config, blob_agent, following
from support.station import running_station
from support.streams import MediaMtx, number_of
from support.waiting import until

from edge_agent.live.agent import Agent
from edge_agent.live.cameras.shot import Shot
from skysweep.simulator.autopilot import Autopilot
from skysweep.simulator.udp import UdpPorts
from sweep_core.records.mission import Command, MissionItem

WATCH_S = 12
OUTAGE_S = 3
FRAMES_PER_S = 1
PEOPLE_SPACING_M = 100


def frame_age(folder, options):
    """The age runs from before the encoder to after the outbox's commit, by a number drawn in each frame."""
    ground, done = np.tile(flyovers.picture(0, 0), (3, 2, 1)), []

    def picture_at(number):
        return ground[-7 * number % 480 :][:720].copy()

    with (
        MediaMtx(folder) as server,
        server.publisher(picture_at) as camera,
        Agent(agent_config(folder, server.url, search={"model": options.model})) as agent,
    ):
        search = agent.search

        def timed_search(frame):
            started_s = time.monotonic()
            search(frame)
            time.sleep(max(0, started_s + options.least_frame_s - time.monotonic()))
            done.append((time.monotonic(), camera.taken_s[number_of(frame.image)]))

        agent.search = timed_search
        with following(agent):
            until(lambda: done)
            time.sleep(WATCH_S)
            server.kill()
            time.sleep(OUTAGE_S)
            print("During the outage:", agent.status().alerts[0])
            server.start()
            restarted_s = time.monotonic()
            time.sleep(WATCH_S)
    done_s, taken_s = np.transpose(done)
    print(f"First frame after the restart: {done_s[done_s > restarted_s][0] - restarted_s:.1f} s")
    for name, chosen in (("Before", done_s < restarted_s), ("After", done_s > restarted_s)):
        ages_s = (done_s - taken_s)[chosen]
        print(
            f"{name}: {len(ages_s)} frames, age median {np.median(ages_s):.2f} s, worst {ages_s.max():.2f} s"
        )


def resident_mb():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20


def lanes(count=30, length_m=1000):
    ends = [(50 * lane, length_m * (lane + end & 1)) for lane in range(count) for end in range(2)]
    poses = [flyovers.pose(*end) for end in ends]
    waypoints = [
        MissionItem(command=Command.WAYPOINT, lat=p.lat, lon=p.lon, alt_m=p.height_above_takeoff_m)
        for p in poses
    ]
    return [MissionItem(command=Command.TAKEOFF, alt_m=flyovers.HEIGHT_M), *waypoints]


def people_near(place_m):
    column, row = round(place_m.real / PEOPLE_SPACING_M), round(place_m.imag / PEOPLE_SPACING_M)
    cells = itertools.product(range(column - 1, column + 2), range(row - 1, row + 2))
    return [flyovers.Person(PEOPLE_SPACING_M * east, PEOPLE_SPACING_M * north) for east, north in cells]


def memory(folder, options):
    """The simulated autopilot flies; the station is a process of its own, reached by network and radio.

    The people are red discs, and a stand-in for the network finds them, so that an hour takes minutes.
    """
    autopilot = Autopilot(*flyovers.ORIGIN, 900)
    ports, navigator = UdpPorts(autopilot), autopilot.navigator
    with running_station(folder / "station", "--mavlink", f"udpout:127.0.0.1:{ports.radio_port}") as station:
        link = {"url": f"udpout:127.0.0.1:{ports.companion_port}", "link_delay_s": 0, "rate_hz": 4}
        config = agent_config(folder, station=station.add_aircraft("One")[1], autopilot=link)
        with blob_agent(config, clock=lambda: autopilot.time_s) as agent:
            autopilot.launch(lanes())
            for tick in range(1, round(options.minutes * 60 * FRAMES_PER_S) + 1):
                autopilot.advance(tick / FRAMES_PER_S - 0.6)
                place_m = navigator.airframe.place_m
                yaw_deg = navigator.gimbal.true_angles_deg(navigator.airframe, autopilot.time_s)[0]
                image = flyovers.picture(place_m.real, place_m.imag, people_near(place_m), yaw_deg, tick)
                taken_s = autopilot.time_s
                ports.exchange()
                autopilot.advance(tick / FRAMES_PER_S)
                ports.exchange()
                agent.step(Shot(image, taken_s))
                agent.backend.shapes.clear()
                if tick % (300 * FRAMES_PER_S) == 0:
                    print(f"{autopilot.time_s / 60:.0f} min: {resident_mb():.0f} MB", flush=True)
            agent.finish()
            print("Left aboard:", agent.drain(30))
        print(f"Still flying: {navigator.armed}; hits at the station: {len(station.hits())}")
    ports.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["frame-age", "memory"])
    parser.add_argument("--model")
    parser.add_argument("--least-frame-s", type=float, default=0, help="slow the search down to this")
    parser.add_argument("--minutes", type=float, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (memory if options.measure == "memory" else frame_age)(Path(folder), options)


if __name__ == "__main__":
    main()
