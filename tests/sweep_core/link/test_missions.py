from contextlib import ExitStack
from dataclasses import replace

import pytest
from support.mavlink_peers import HOME, VehicleBench, survey
from support.waiting import until

from sweep_core.link import missions
from sweep_core.link.codec import STATION, Codec, Identity, mavlink
from sweep_core.link.dialogue import VehicleError
from sweep_core.link.mission_comparison import first_difference
from sweep_core.link.transport import MavlinkLink
from sweep_core.link.vehicle import Vehicle
from sweep_core.records.mission import AltitudeFrame, Command, MissionItem

STACKS = ["ardupilot", "px4"]
FENCE = [
    MissionItem(
        command=Command.FENCE_INCLUSION_VERTEX,
        frame=AltitudeFrame.SEA_LEVEL,
        params=(3, 0, 0, 0),
        lat=lat,
        lon=lon,
    )
    for lat, lon in ((46.4, 7.9), (46.6, 7.9), (46.5, 8.1))
]


def from_sender(system, component, message):
    codec = Codec(Identity(system, component))
    return codec.decode(codec.encode(message))[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("stack", STACKS)
def test_a_long_mission_crosses_a_link_that_loses_and_repeats(stack, seed):
    bench, items, progress = VehicleBench(stack, seed, loss=0.3, repeat=0.1), survey(150, seed), []
    bench.autopilot.missions.store(0, survey(151, seed=99))
    bench.run(missions.upload, items, progress=lambda done, total: progress.append(done / total))
    assert bench.holds_exactly(items) and progress[-1] == 1


@pytest.mark.parametrize("stack", STACKS)
def test_a_fence_and_a_mission_are_kept_apart_and_either_can_be_cleared(stack):
    bench, items = VehicleBench(stack, loss=0.2), survey(6)
    bench.run(missions.upload, items)
    bench.run(missions.upload, FENCE, "fence")
    assert bench.run(missions.download, "fence") == FENCE
    assert [item.command for item in bench.run(missions.download)] == [item.command for item in items]
    bench.run(missions.upload, [], "fence")
    assert bench.run(missions.download, "fence") == [] and bench.holds_exactly(items)


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize("outage", [(3, 15), (9, 21)])
def test_an_outage_that_makes_the_autopilot_give_up_is_outlasted(stack, outage):
    bench, items = VehicleBench(stack, outages=(outage,)), survey(60)
    bench.run(missions.upload, items)
    assert bench.holds_exactly(items)


def test_a_link_that_stays_down_is_a_stated_failure():
    bench = VehicleBench(outages=((3, 1e9),))
    with pytest.raises(VehicleError, match=r"has not answered.*Do not fly"):
        bench.run(missions.upload, survey(150))
    assert bench.now_s < 30


def test_a_refusal_is_reported_at_once_in_the_autopilots_words():
    bench = VehicleBench()
    with pytest.raises(VehicleError, match=r"refused the mission \(no space\)"):
        bench.run(missions.upload, survey(800))
    assert bench.now_s < 2


def test_an_autopilot_that_accepts_but_keeps_something_else_is_caught():
    def one_metre_off(message):
        if message.get_type() == "MISSION_ITEM_INT" and message.seq == 4:
            message.x += 90
        return [message]

    bench = VehicleBench()
    bench.alter = one_metre_off
    with pytest.raises(VehicleError, match="item 4 has position"):
        bench.run(missions.upload, survey(8))


def test_early_acknowledgements_and_other_peoples_messages_are_not_believed():
    no_space, accepted = mavlink.MAV_MISSION_NO_SPACE, mavlink.MAV_MISSION_ACCEPTED
    strays = [
        from_sender(1, 1, mavlink.MAVLink_mission_ack_message(STATION.system, STATION.component, accepted)),
        from_sender(1, 1, mavlink.MAVLink_mission_ack_message(255, 190, no_space)),
        from_sender(
            1, 1, mavlink.MAVLink_mission_ack_message(STATION.system, STATION.component, no_space, 1)
        ),
        from_sender(2, 1, mavlink.MAVLink_mission_ack_message(0, 0, no_space)),
        from_sender(1, 154, mavlink.MAVLink_mission_ack_message(0, 0, no_space)),
    ]
    bench, items = VehicleBench(), survey(10)
    bench.alter = lambda message: [*strays, message]
    bench.run(missions.upload, items)
    assert bench.holds_exactly(items)


def test_a_slow_link_is_not_flooded_with_repeats():
    bench = VehicleBench()
    bench.up.settings = replace(bench.up.settings, delay_s=0.7)
    bench.run(missions.upload, survey(40))
    assert len(bench.sent) < 90


@pytest.mark.parametrize(
    ("index", "change", "noticed"),
    [
        (2, {"params": (0, 0, 0, 0), "frame": 6}, False),
        (1, {"params": (1, 7.3, 0, 0), "frame": 0}, False),
        (4, {"frame": 0}, False),
        (2, {"frame": AltitudeFrame.SEA_LEVEL}, True),
        (2, {"lon": HOME[1]}, True),
        (2, {"command": Command.LAND}, True),
        (2, {"params": (9, 2, 0, None)}, True),
        (0, {"alt_m": 29.9}, True),
        (1, {"params": (1, 0, -1, 0)}, True),
    ],
)
def test_rounding_is_allowed_for_and_real_changes_are_not(index, change, noticed):
    sent = survey(5)
    stored = [item.model_copy(update=change if n == index else {}) for n, item in enumerate(sent)]
    assert bool(first_difference(sent, stored, "copter")) == noticed


def test_upload_and_download_work_against_mavsdks_vehicle():
    mavsdk = pytest.importorskip("mavsdk")
    from mavsdk.plugins.mission_raw_server import MissionRawServer

    items, plans = survey(30), []
    with ExitStack() as stack:
        link = stack.enter_context(MavlinkLink("udpin:127.0.0.1:0", STATION))
        configuration = mavsdk.Configuration.create_with_component_type(mavsdk.ComponentType.AUTOPILOT)
        peer = stack.enter_context(mavsdk.Mavsdk(configuration))
        server = MissionRawServer(peer.server_component())
        server.subscribe_incoming_mission(lambda result, plan, _: plans.append(plan.mission_items))
        peer.add_any_connection(f"udpout://127.0.0.1:{link.port}")
        vehicle = Vehicle(link)
        home_count = vehicle.wait_until_heard(60).is_ardupilot
        vehicle.upload_mission(items)
        downloaded = vehicle.download_mission()
        until(lambda: plans)
    expected = [(item.command, round(item.lat * 1e7), round(item.lon * 1e7)) for item in items]
    assert [(item.command, item.x, item.y) for item in plans[-1][home_count:]] == expected
    assert [(item.command, round(item.lat * 1e7), round(item.lon * 1e7)) for item in downloaded] == expected
