import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from support.deliveries import picture
from support.mavlink_peers import HOME
from support.sightings import RED, sighting
from support.waiting import until

from edge_agent.delivery.http import HttpSender
from edge_agent.delivery.outbox import Outbox
from edge_agent.delivery.radio import RadioSender
from gcs_server.radio.service import RadioService
from gcs_server.storage import tables
from gcs_server.web.server import StationServer
from skysweep.simulator.autopilot import Autopilot
from skysweep.simulator.udp import UdpAutopilot
from sweep_core.link.codec import STATION, Identity, companion, mavlink
from sweep_core.link.transport import MavlinkLink
from sweep_core.link.wire import packet_in

PILOT = Identity(255, 190, mavlink.MAV_TYPE_GCS)


@pytest.fixture
def outbox(tmp_path):
    with Outbox(tmp_path / "outbox.sqlite", reserve_bytes=0) as outbox:
        yield outbox


@contextmanager
def flying(outbox, credentials, radio_peer_port=None):
    """An agent behind the simulated autopilot, which routes as ArduPilot does."""
    with (
        UdpAutopilot(Autopilot(*HOME), radio_peer_port=radio_peer_port) as autopilot,
        MavlinkLink(f"udpout:127.0.0.1:{autopilot.companion_port}", companion(1)) as link,
        RadioSender(outbox, credentials, link, 2000) as sender,
    ):
        yield autopilot, link, sender


def is_radioed(outbox):
    return lambda: not any(outbox.waiting_for_radio(kind, "best", 1) for kind in ("sighting", "thumbnail"))


def test_neighbours_come_by_radio_as_two_hits_and_http_then_completes_them(
    station, incident_id, aircraft, outbox
):
    def abridged():
        with station.database.read() as session:
            return [
                row.abridged for table in (tables.Sighting, tables.Picture) for row in session.query(table)
            ]

    seen = [sighting(n, frame="one", colour=RED, box=(30 * n, 0, 24, 40)) for n in range(2)]
    with (
        flying(outbox, aircraft) as (autopilot, _, radio),
        RadioService(f"udpout:127.0.0.1:{autopilot.radio_port}", station.fleet.link_key, station.ingest),
    ):
        outbox.add(seen, [picture(seen[0])])
        until(is_radioed(outbox))
        assert radio.connected and radio.problem is None
        assert len(station.hits.ranked(incident_id)) == 2 and abridged() == [True] * 3
        with (
            StationServer(station) as server,
            HttpSender(outbox, aircraft.model_copy(update={"url": server.url})) as http,
        ):
            outbox.add([sighting(900)])
            assert not http.drain(patience_s=60)
    assert len(station.hits.ranked(incident_id)) == 3 and abridged() == [False] * 4


def test_hits_pass_through_mavproxy_unchanged_beside_the_pilots_ground_station(
    station, incident_id, aircraft, outbox, tmp_path
):
    if not (mavproxy := os.environ.get("SKYSWEEP_MAVPROXY") or shutil.which("mavproxy.py")):
        pytest.skip("MAVProxy is not installed: put mavproxy.py on PATH, or name it in SKYSWEEP_MAVPROXY")
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        master_port = probe.getsockname()[1]
    with ExitStack() as stack:
        service = RadioService("udpin:127.0.0.1:0", station.fleet.link_key, station.ingest)
        stack.enter_context(service)
        pilot = stack.enter_context(MavlinkLink("udpin:127.0.0.1:0", PILOT))
        options = [f"--master=udpin:127.0.0.1:{master_port}", "--non-interactive", "--default-modules=log,wp"]
        options += [f"--out=udp:127.0.0.1:{link.port}" for link in (service.link, pilot)]
        process = stack.enter_context(
            subprocess.Popen([mavproxy, "--mav20", "--heartbeat-rate=0", *options], cwd=tmp_path)
        )
        stack.callback(process.kill)
        _, agent, _ = stack.enter_context(flying(outbox, aircraft, master_port))

        sent, arrived, told, at_aircraft, send = [], [], [], [], agent.send
        agent.send = lambda message: (sent.append(message), send(message))[1]
        agent.subscribe(at_aircraft.append)
        service.link.subscribe(arrived.append, "TUNNEL")
        pilot.subscribe(lambda message: told.append(message.text), "STATUSTEXT")
        until(lambda: arrived and outbox.incident_id)
        arrived.clear()
        outbox.add([seen := sighting(120, 80, score=0.87)], [picture(seen)])
        until(is_radioed(outbox))
        until(lambda: any(text.startswith("Person? 87% 46.50072,8.00156") for text in told))

    [hit] = station.hits.ranked(incident_id)
    assert (hit.lat, hit.lon, hit.score) == pytest.approx(
        (seen.position.lat, seen.position.lon, 0.87), abs=1e-7
    )
    assert len(arrived) > 5
    assert set(map(packet_in, arrived)) <= {packet_in(m) for m in sent if m.get_type() == "TUNNEL"}
    # What a failsafe counts: ArduPilot, heartbeats from system 255; PX4, heartbeats of type GCS.
    from_station = [message for message in at_aircraft if message.get_srcSystem() == STATION.system]
    assert {message.get_type() for message in from_station} == {"HEARTBEAT", "TUNNEL"}
    heartbeats = {(m.get_srcSystem(), m.type) for m in at_aircraft if m.get_type() == "HEARTBEAT"}
    assert {system for system, kind in heartbeats if kind == mavlink.MAV_TYPE_GCS} == {PILOT.system}
