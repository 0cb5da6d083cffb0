import random

import pytest
from support.deliveries import INCIDENT, credentials, picture, status
from support.radio_bench import RadioBench
from support.sightings import sighting

from sweep_core.link.codec import Codec, companion
from sweep_core.link.wire import packet_in, tunnel


@pytest.fixture
def bench(tmp_path):
    """After a short flight, whose packets have been recorded."""
    with RadioBench(tmp_path) as bench:
        bench.air.outbox.add([seen := sighting()], [picture(seen)])
        bench.air.outbox.status = status()
        bench.until(lambda: bench.station.pictures and bench.station.statuses)
        bench.wait(1)
        yield bench


def packets(log):
    return [packet_in(message) for _, message in log if message.get_type() == "TUNNEL"]


def as_heard(packet):
    codec = Codec(companion(1))
    return codec.decode(codec.encode(tunnel(packet, 0, 0)))[0]


def test_three_aircraft_with_one_system_id_share_a_station(tmp_path):
    with RadioBench(tmp_path, aircraft=3, loss=0.3, repeat=0.2) as bench:
        senders = {}
        for aircraft in bench.fleet:
            aircraft.outbox.add([seen := sighting()], [picture(seen)])
            senders[seen.id] = aircraft.credentials.aircraft_id
        bench.until(lambda: len(bench.station.pictures) == 3)
        assert bench.station.sender_of == senders


@pytest.mark.parametrize("restart", [False, True])
def test_a_recording_played_to_the_station_changes_nothing(bench, restart):
    if restart:
        bench.restart_station()
    count = len(bench.station.deliveries)
    for number, packet in enumerate(packets(bench.air.sent) * 2):
        bench.ground.receive(as_heard(packet), bench.now_s + number)
    assert len(bench.station.deliveries) == count


def test_a_recorded_hello_does_not_end_the_session(bench):
    hello = packets(bench.air.sent)[0]
    bench.ground.receive(as_heard(hello), bench.now_s)
    bench.air.outbox.add([seen := sighting()])
    assert bench.until(lambda: seen.id in bench.station.sightings) < 0.5


@pytest.mark.parametrize("reboot", [False, True])
def test_a_recording_played_to_the_aircraft_settles_nothing_and_moves_it_to_no_old_incident(bench, reboot):
    recorded = packets(bench.air.heard)
    bench.station.incident_id = "2" * 16
    bench.until(lambda: bench.air.outbox.incident_id != INCIDENT)
    if reboot:
        bench.air.reboot()
    bench.air.outbox.add([sighting()])
    for number, packet in enumerate(recorded):
        bench.air.end.poll(bench.now_s + number)
        bench.air.end.receive(as_heard(packet), bench.now_s + number)
    assert bench.air.outbox.backlog().sightings_unreported == 1
    assert bench.air.outbox.incident_id == "2" * 16


def test_altered_cut_and_made_up_packets_change_nothing_and_the_true_one_still_counts(bench):
    bench.air.outbox.add([seen := sighting()])
    true = packet_in(bench.air.end.poll(bench.now_s + 1)[0])
    rng, count = random.Random(1), len(bench.station.deliveries)
    false = [true[:n] + bytes([true[n] ^ 1 << n % 8]) + true[n + 1 :] for n in range(len(true))]
    false += [true[:n] for n in range(len(true))] + [true[:6] + rng.randbytes(n) for n in range(123)]
    for packet in false:
        bench.ground.receive(as_heard(packet), bench.now_s)
    assert len(bench.station.deliveries) == count
    bench.ground.receive(as_heard(true), bench.now_s)
    assert seen.id in bench.station.sightings


def test_nothing_on_the_air_shows_a_sighting_and_no_two_boots_send_the_same_packet(bench):
    seen = sighting()
    for _ in range(5):
        bench.station.broken = True
        bench.air.outbox.add([seen])
        bench.wait(1)
        bench.air.reboot()
    sealed = [packet[6:] for packet in packets(bench.air.sent) if len(packet) > 60]
    assert len(set(sealed)) == len(sealed) > 15
    assert not any(bytes.fromhex(seen.id) in packet for packet in sealed)


@pytest.mark.parametrize("key", ["revoked", "replaced"])
def test_an_aircraft_without_its_key_is_not_heard_and_the_log_says_so_once(bench, caplog, key):
    aircraft_id = bench.air.credentials.aircraft_id
    del bench.station.keys[aircraft_id]
    if key == "replaced":
        bench.station.enrol(credentials("other", aircraft_id=aircraft_id))
    bench.air.outbox.add([seen := sighting()])
    bench.wait(20)
    assert seen.id not in bench.station.sightings and bench.air.outbox.backlog().sightings_unreported == 1
    assert caplog.text.count("skysweep aircraft add") == 1
