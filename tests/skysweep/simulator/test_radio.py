import socket

import pytest

from skysweep.simulator.radio import RadioChannel, RadioSettings
from skysweep.simulator.udp import UdpRadio


def test_packets_queue_for_air_time_and_then_take_the_delay():
    channel = RadioChannel(RadioSettings(bytes_per_s=100, delay_s=0.3))
    channel.send(b"a" * 50, 0)
    channel.send(b"b" * 100, 0)
    assert [len(channel.receive(now_s)) for now_s in (0.79, 0.81, 1.79, 1.81)] == [0, 1, 0, 1]


def test_a_full_buffer_drops_packets_and_says_so():
    channel = RadioChannel(RadioSettings(bytes_per_s=100, buffer_bytes=250))
    for _ in range(4):
        channel.send(bytes(100), 0)
    assert (channel.overflowed_packets, channel.buffer_free_percent(0), channel.buffer_free_percent(2)) == (
        2,
        20,
        100,
    )
    assert len(channel.receive(10)) == 2


def test_loss_repeats_and_outages():
    channel = RadioChannel(RadioSettings(loss=0.3, repeat=0.1, outages=((1000, 2000),)), seed=1)
    for second in range(5000):
        channel.send(b"%d" % second, second + 0.5)
    arrived = [int(packet) for packet in channel.receive(6000)]
    assert not any(1000 <= second < 2000 for second in arrived)
    assert len(set(arrived)) / 4000 == pytest.approx(0.7, abs=0.03)
    assert len(arrived) / len(set(arrived)) == pytest.approx(1.1, abs=0.02)


def test_over_sockets_both_ways():
    with socket.socket(type=socket.SOCK_DGRAM) as air, socket.socket(type=socket.SOCK_DGRAM) as ground:
        ground.bind(("127.0.0.1", 0))
        air.settimeout(60)
        ground.settimeout(60)
        with UdpRadio(RadioSettings(), ground_peer_port=ground.getsockname()[1]) as radio:
            air.sendto(b"down", ("127.0.0.1", radio.air_port))
            assert ground.recv(99) == b"down"
            ground.sendto(b"up", ("127.0.0.1", radio.ground_port))
            assert air.recv(99) == b"up"
