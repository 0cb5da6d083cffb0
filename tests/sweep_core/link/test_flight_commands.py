from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from support.mavlink_peers import HOME, VehicleBench, survey
from support.waiting import until

from skysweep.simulator.autopilot import Autopilot
from skysweep.simulator.udp import UdpAutopilot
from skysweep.simulator.vehicle.firmware import Mode
from sweep_core.link import flight_commands as commands
from sweep_core.link import missions
from sweep_core.link.codec import STATION, mavlink
from sweep_core.link.dialogue import VehicleError
from sweep_core.link.transport import MavlinkLink
from sweep_core.link.vehicle import Vehicle


def ready(stack="ardupilot", seed=0, **radio):
    bench = VehicleBench(stack, seed, **radio)
    bench.run(missions.upload, survey(6))
    bench.sent.clear()
    return bench


def airborne(**options):
    bench = ready(**options)
    bench.run(commands.launch)
    bench.wait(20)
    bench.sent.clear()
    return bench


def long_commands(bench):
    return [message for message in bench.sent if message.get_type() == "COMMAND_LONG"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("stack", "held", "guided"), [("ardupilot", Mode.BRAKE, Mode.GUIDED), ("px4", Mode.HOLD, Mode.HOLD)]
)
def test_a_whole_sortie_over_a_lossy_link(stack, held, guided, seed):
    bench = airborne(stack=stack, seed=seed, loss=0.3, repeat=0.1)
    navigator = bench.autopilot.navigator
    assert navigator.mode is Mode.AUTO and navigator.airframe.up_m > 20
    bench.run(commands.pause)
    assert navigator.mode is held
    bench.run(commands.resume)
    assert navigator.mode is Mode.AUTO
    bench.run(commands.go_to, HOME[0], HOME[1] + 0.0002, HOME[2] + 45)
    bench.wait(60)
    assert navigator.mode is guided and navigator.airframe.up_m == pytest.approx(45, abs=8)
    bench.run(commands.return_home)
    assert navigator.mode is Mode.RETURN


def test_a_refusal_to_arm_shows_the_autopilots_reason_and_is_not_forced():
    bench = ready()
    bench.autopilot.navigator.prearm_fault = "Compass not calibrated"
    with pytest.raises(VehicleError, match=r"refused to arm \(failed\): .*Compass not calibrated"):
        bench.run(commands.launch)
    last = long_commands(bench)[-1]
    assert (last.command, last.param2) == (mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0)
    assert not bench.autopilot.navigator.armed


def test_an_unanswered_order_is_repeated_briefly_and_never_after_the_link_returns():
    bench = airborne()
    bench.up.settings = replace(bench.up.settings, outages=((bench.now_s, bench.now_s + 15),))
    with pytest.raises(VehicleError, match="did not answer the order to pause"):
        bench.run(commands.pause)
    assert [message.confirmation for message in bench.sent] == list(range(len(bench.sent))) and len(
        bench.sent
    ) > 5
    bench.wait(30)
    assert bench.autopilot.navigator.mode is Mode.AUTO


def test_a_pilots_mode_change_ends_the_repeats():
    bench = airborne()
    bench.run(commands.pause)
    bench.up.settings = replace(bench.up.settings, outages=((bench.now_s, bench.now_s + 3),))
    bench.autopilot.navigator.set_mode(Mode.LAND)
    with pytest.raises(VehicleError, match="changed the mode to Land"):
        bench.run(commands.resume)
    bench.wait(5)
    assert bench.autopilot.navigator.mode is Mode.LAND


def test_a_pilot_who_takes_over_during_a_launch_keeps_the_aircraft():
    bench = ready()
    navigator = bench.autopilot.navigator
    bench.each_step = lambda _: navigator.armed and navigator.set_mode(Mode.MANUAL)
    with pytest.raises(VehicleError, match="changed the mode to Stabilize"):
        bench.run(commands.launch)
    assert mavlink.MAV_CMD_MISSION_START not in [message.command for message in long_commands(bench)]


def test_an_acknowledgement_alone_is_not_success():
    bench = airborne()
    bench.each_step = lambda _: bench.autopilot.navigator.set_mode(Mode.AUTO)
    bench.alter = lambda m: [] if m.get_type() == "HEARTBEAT" and m.custom_mode != 3 else [m]
    with pytest.raises(VehicleError, match="agreed to return but"):
        bench.run(commands.return_home)
    assert len(bench.sent) == 1


def test_a_lost_acknowledgement_is_made_good_by_the_heartbeat():
    bench = airborne()
    bench.alter = lambda message: [] if message.get_type() == "COMMAND_ACK" else [message]
    bench.run(commands.return_home)
    assert bench.state.mode == "Return"


@pytest.mark.parametrize("place", [(0, 0, 100), (91, 8, 100), (46.5, 8, float("nan"))])
def test_no_order_is_sent_for_a_place_that_is_none(place):
    bench = airborne()
    with pytest.raises(VehicleError, match="not a place"):
        bench.run(commands.go_to, *place)
    assert not bench.sent


def test_over_sockets_a_failed_upload_blocks_launch_but_never_return():
    with (
        UdpAutopilot(Autopilot(*HOME), speed=5) as simulated,
        MavlinkLink(f"udpout:127.0.0.1:{simulated.radio_port}", STATION) as link,
    ):
        vehicle = Vehicle(link)
        vehicle.wait_until_heard(60)
        vehicle.upload_mission(survey(6))
        vehicle.launch()
        assert vehicle.state.armed and vehicle.state.mode == "Auto"
        with pytest.raises(VehicleError, match="pause it before"):
            vehicle.upload_mission(survey(6))
        vehicle.pause()
        with pytest.raises(VehicleError, match="no space"):
            vehicle.upload_mission(survey(800))
        with pytest.raises(VehicleError, match="has not been verified"):
            vehicle.launch()
        vehicle.return_home()


class ScriptedLink:
    identity, problem, address = STATION, None, "a test link"

    def __init__(self):
        self.subscribers, self.sent = [], []
        self.send = self.sent.append

    def subscribe(self, subscriber, *_):
        self.subscribers.append(subscriber)
        return lambda: self.subscribers.remove(subscriber)

    def beat(self, system, component, kind, autopilot, mode=0):
        message = mavlink.MAVLink_heartbeat_message(kind, autopilot, 128, mode, 4, 3)
        message.pack(mavlink.MAVLink(None, system, component))
        for subscriber in list(self.subscribers):
            subscriber(message)


def test_other_heartbeats_are_not_taken_for_the_autopilot_and_two_autopilots_need_a_choice():
    link = ScriptedLink()
    either, second = Vehicle(link), Vehicle(link, system=2)
    link.beat(1, 154, mavlink.MAV_TYPE_GIMBAL, 3)
    link.beat(1, 1, mavlink.MAV_TYPE_QUADROTOR, 3, mode=3)
    link.beat(1, 191, mavlink.MAV_TYPE_ONBOARD_CONTROLLER, 8)
    link.beat(255, 1, mavlink.MAV_TYPE_GCS, 0)
    link.beat(2, 1, mavlink.MAV_TYPE_FIXED_WING, 3, mode=12)
    assert (either.state.system, either.state.firmware, either.state.mode) == (1, "copter", "Auto")
    assert (second.state.system, second.state.firmware, second.state.mode) == (2, "plane", "Loiter")
    with pytest.raises(VehicleError, match=r"autopilots \[1, 2\]"):
        either.launch()
    assert not link.sent


def test_return_cancels_an_order_that_is_still_being_repeated():
    link = ScriptedLink()
    vehicle = Vehicle(link)
    link.beat(1, 1, mavlink.MAV_TYPE_QUADROTOR, 3, mode=17)
    with ThreadPoolExecutor() as pool:
        resuming = pool.submit(vehicle.resume)
        until(lambda: link.sent)
        returning = pool.submit(vehicle.return_home)
        with pytest.raises(VehicleError, match="a later order"):
            resuming.result()
        until(lambda: link.sent[-1].command == mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH)
        link.beat(1, 1, mavlink.MAV_TYPE_QUADROTOR, 3, mode=6)
        returning.result()
