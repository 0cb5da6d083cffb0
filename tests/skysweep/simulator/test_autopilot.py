import numpy as np
import pytest
from mavsdk import ComponentType, Configuration, Mavsdk
from mavsdk.plugins.action import Action
from mavsdk.plugins.mission_raw import MissionRaw
from mavsdk.plugins.telemetry import FlightMode, Telemetry
from support.plans import Map
from support.waiting import until

from skysweep.simulator.autopilot import COMPANION, RADIO, Autopilot
from skysweep.simulator.udp import UdpAutopilot
from sweep_core.formats.missions.files import mission_bytes
from sweep_core.geo.geodesy import to_local
from sweep_core.link.codec import STATION, Codec, companion, mavlink
from sweep_core.link.mission_items import item_message
from sweep_core.records.mission import AltitudeFrame, Command, Mission, MissionItem

MAP = Map()
HOME = (MAP.lat, MAP.lon, 1200)


def waypoint(east_m, north_m, command=Command.WAYPOINT):
    lat, lon = MAP.lat_lon(east_m, north_m)
    return MissionItem(command=command, lat=lat, lon=lon, alt_m=30)


TRIP = (
    waypoint(0, 0, Command.TAKEOFF),
    waypoint(200, 0),
    MissionItem(command=Command.RETURN_TO_LAUNCH, frame=AltitudeFrame.NO_POSITION),
)


class Peer:
    def __init__(self, autopilot, port, identity):
        self.autopilot, self.port, self.codec = autopilot, port, Codec(identity)
        autopilot.drain(port)

    def send(self, message):
        self.autopilot.receive(self.port, self.codec.encode(message))

    def heard(self, name):
        messages = self.codec.decode(b"".join(self.autopilot.drain(self.port)))
        return [message for message in messages if message.get_type() == name]

    def command(self, command, *params):
        self.send(mavlink.MAVLink_command_long_message(1, 1, command, 0, *params, *[0] * (7 - len(params))))
        return self.heard("COMMAND_ACK")[0].result


def test_it_forwards_only_to_those_it_has_heard():
    autopilot = Autopilot(*HOME)
    agent, ground = Peer(autopilot, COMPANION, companion(1)), Peer(autopilot, RADIO, STATION)

    def tunnel(system):
        agent.send(mavlink.MAVLink_tunnel_message(system, STATION.component, 40000, 1, [7] * 128))
        return len(ground.heard("TUNNEL"))

    assert (tunnel(STATION.system), tunnel(0)) == (0, 0)
    ground.send(STATION.heartbeat())
    assert (tunnel(STATION.system), tunnel(0), tunnel(77)) == (1, 1, 0)
    ground.send(mavlink.MAVLink_radio_status_message(1, 1, 50, 1, 1, 0, 0))
    assert not agent.heard("RADIO_STATUS")


def test_streams_flow_only_on_the_port_that_asked():
    autopilot = Autopilot(*HOME)
    agent, ground = Peer(autopilot, COMPANION, companion(1)), Peer(autopilot, RADIO, STATION)
    assert agent.command(511, 30, 100_000) == 0
    assert agent.command(511, 9999, 100_000) == mavlink.MAV_RESULT_DENIED
    autopilot.advance(5)
    assert (len(agent.heard("ATTITUDE")), len(ground.heard("ATTITUDE"))) == (50, 0)
    agent.command(511, 30, -1)
    autopilot.advance(10)
    assert not agent.heard("ATTITUDE")


def test_time_sync_answers_with_the_clock_that_stamps_its_messages():
    autopilot = Autopilot(*HOME, start_unix_s=1_800_000_000)
    agent = Peer(autopilot, COMPANION, companion(1))
    autopilot.advance(7)
    agent.send(mavlink.MAVLink_timesync_message(0, 1234))
    (answer,), now = agent.heard("TIMESYNC"), autopilot.telemetry.system_time()
    assert (answer.ts1, round(answer.tc1 / 1e6)) == (1234, now.time_boot_ms)
    assert now.time_unix_usec == 1_800_000_007e6
    assert now.time_boot_ms > 30_000


def test_it_reports_its_sensors_errors_and_not_the_truth():
    errors = []
    for seed in range(200):
        autopilot = Autopilot(*HOME, seed=seed)
        position = autopilot.telemetry.global_position_int()
        east_m, north_m = to_local(position.lat / 1e7, position.lon / 1e7, *HOME[:2])
        errors.append(
            (east_m, north_m, position.alt / 1e3 - HOME[2], np.degrees(autopilot.telemetry.attitude().yaw))
        )
    assert np.std(errors, axis=0) == pytest.approx([1.2, 1.2, 3, 2.3], rel=0.2)


def test_copter_needs_guided_arm_and_start_and_then_flies_the_mission():
    autopilot = Autopilot(*HOME)
    ground, navigator = Peer(autopilot, RADIO, STATION), autopilot.navigator
    autopilot.missions.store(0, [navigator.home, *TRIP])
    assert (ground.command(176, 1, 3), ground.command(400, 1)) == (0, mavlink.MAV_RESULT_FAILED)
    assert (ground.command(176, 1, 4), ground.command(400, 1), ground.command(176, 1, 3)) == (0, 0, 0)
    autopilot.advance(5)
    assert navigator.airframe.landed
    assert (ground.command(300, 1), ground.command(300)) == (mavlink.MAV_RESULT_DENIED, 0)
    farthest_m = 0
    while navigator.armed:
        autopilot.advance(autopilot.time_s + 0.5)
        farthest_m = max(farthest_m, navigator.airframe.place_m.real)
    assert farthest_m == pytest.approx(200, abs=5)
    assert abs(navigator.airframe.place_m) < 5
    assert [message.seq for message in ground.heard("MISSION_ITEM_REACHED")] == [1, 2]


@pytest.mark.parametrize(("stack", "timeout_s", "mixed"), [("ardupilot", 8, True), ("px4", 5, False)])
def test_an_abandoned_upload_times_out_as_the_firmware_does(stack, timeout_s, mixed):
    autopilot = Autopilot(*HOME, stack)
    ground, old = Peer(autopilot, RADIO, STATION), [waypoint(n, 0) for n in range(3)]
    autopilot.missions.store(0, old)
    ground.send(mavlink.MAVLink_mission_count_message(1, 1, 3, 0))
    for seq in range(2):
        ground.send(item_message(waypoint(seq, 500), seq, (1, 1)))
    autopilot.advance(timeout_s - 0.1)
    assert not ground.heard("MISSION_ACK")
    autopilot.advance(timeout_s + 0.1)
    assert ground.heard("MISSION_ACK")[0].type == mavlink.MAV_MISSION_OPERATION_CANCELLED
    assert [new != kept for new, kept in zip(autopilot.missions.lists[0], old, strict=True)] == [
        mixed,
        mixed,
        False,
    ]


@pytest.mark.parametrize("stack", ["ardupilot", "px4"])
def test_mavsdk_reads_it_as_a_vehicle_and_flies_it(stack):
    autopilot = Autopilot(*HOME, stack)
    peer = Mavsdk(Configuration.create_with_component_type(ComponentType.GROUND_STATION))
    try:
        with UdpAutopilot(autopilot, speed=3) as vehicle:
            peer.add_any_connection(f"udpout://127.0.0.1:{vehicle.radio_port}")
            system = peer.first_autopilot(60)
            telemetry, missions, action = Telemetry(system), MissionRaw(system), Action(system)
            telemetry.set_rate_position(5)
            until(lambda: telemetry.position().latitude_deg == pytest.approx(MAP.lat, abs=1e-4))
            plan = mission_bytes(Mission(home=autopilot.navigator.home, items=TRIP), ".plan").decode()
            items = missions.import_qgroundcontrol_mission_from_string(plan).mission_items
            missions.upload_mission(items)
            assert [item.command for item in missions.download_mission()] == [item.command for item in items]
            action.arm()
            missions.start_mission() if stack == "px4" else action.takeoff()
            until(lambda: telemetry.armed() and telemetry.position().relative_altitude_m > 1)
            action.return_to_launch()
            until(lambda: telemetry.flight_mode() == FlightMode.RETURN_TO_LAUNCH)
    finally:
        peer.destroy()
