import os
import random
import socket
import sys
from contextlib import ExitStack

import pytest
from support.waiting import until

from sweep_core.errors import InputError
from sweep_core.link.address import parse_address
from sweep_core.link.codec import STATION, Codec, Identity, companion, mavlink
from sweep_core.link.transport import MavlinkLink


def text(words):
    return mavlink.MAVLink_statustext_message(6, words.encode())


def listen(link, *types):
    heard = []
    link.subscribe(heard.append, *types)
    return heard


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("udp:127.0.0.1:14550", "udpin:127.0.0.1:14550"),
        (" UDPOUT://Radio.local:14550/ ", "udpout:radio.local:14550"),
        ("tcp://[::1]:5760", "tcpout:[::1]:5760"),
        ("/dev/ttyACM0", "serial:/dev/ttyACM0:57600"),
        ("/dev/ttyTHS1,921600", "serial:/dev/ttyTHS1:921600"),
        ("serial:///dev/ttyUSB0:115200", "serial:/dev/ttyUSB0:115200"),
        ("/dev/serial/by-path/pci-0:1.0-port0", "serial:/dev/serial/by-path/pci-0:1.0-port0:57600"),
        ("com12:57600", "serial:com12:57600"),
    ],
)
def test_addresses_are_read_as_other_mavlink_tools_write_them(written, meant):
    assert str(parse_address(written)) == meant


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("", "not a MAVLink address"),
        ("14550", "not a MAVLink address"),
        ("/opt/bin/copter.elf", "not a MAVLink address"),
        ("http://127.0.0.1:80", "not a MAVLink address"),
        ("udpin::14550", "names no host"),
        ("udpout:127.0.0.1:0", "not a port"),
        ("tcp:127.0.0.1:99999", "not a port"),
        ("/dev/ttyS0:57", "not a baud rate"),
    ],
)
def test_a_bad_address_is_refused(written, message):
    with pytest.raises(InputError, match=message):
        parse_address(written)


@pytest.mark.parametrize("seed", range(10))
def test_every_whole_frame_is_found_among_noise_and_cut_frames_however_it_is_split(seed):
    rng, sender, receiver, stream = random.Random(seed), Codec(companion(1)), Codec(STATION), b""
    for number in range(50):
        cut = sender.encode(text("lost"))[: rng.randrange(14)]
        stream += rng.randbytes(rng.randrange(30)) + cut + sender.encode(text(str(number)))
    stream, heard = stream + bytes(300), []
    while stream:
        size = rng.randrange(1, 90)
        heard, stream = heard + receiver.decode(stream[:size]), stream[size:]
    assert [message.text for message in heard] == [str(number) for number in range(50)]


def test_mavlink_1_and_signed_frames_are_read():
    packer = mavlink.MAVLink(None, 1, 1)
    old = STATION.heartbeat().pack(packer, force_mavlink1=True)
    packer.signing.secret_key, packer.signing.sign_outgoing = bytes(32), True
    heard = Codec(STATION).decode(old + text("signed").pack(packer) + old)
    assert [message.get_type() for message in heard] == ["HEARTBEAT", "STATUSTEXT", "HEARTBEAT"]


@pytest.mark.parametrize("protocol", ["udp", "tcp"])
def test_a_link_comes_back_by_itself_when_its_peer_restarts(protocol):
    with ExitStack() as stack:
        with MavlinkLink(f"{protocol}in:127.0.0.1:0", STATION) as first:
            port, at_first = first.port, listen(first, "HEARTBEAT")
            client = stack.enter_context(MavlinkLink(f"{protocol}out:127.0.0.1:{port}", companion(7)))
            until(lambda: at_first)
        assert (at_first[0].get_srcSystem(), at_first[0].get_srcComponent(), at_first[0].type) == (7, 191, 18)
        client.subscribe(lambda _: 1 / 0)
        at_client = listen(client, "STATUSTEXT")
        with MavlinkLink(f"{protocol}in:127.0.0.1:{port}", STATION) as second:
            until(lambda: second.send(text("again")) and at_client)
            assert client.problem is None


def test_a_listening_port_sends_an_addressed_message_only_towards_its_target():
    with ExitStack() as stack:
        server = stack.enter_context(MavlinkLink("udpin:127.0.0.1:0", Identity(9, 9)))
        at_server = listen(server)
        links = [
            stack.enter_context(MavlinkLink(f"udpout:127.0.0.1:{server.port}", companion(n))) for n in (1, 2)
        ]
        heard = [listen(link) for link in links]
        until(lambda: len({message.get_srcSystem() for message in at_server}) == 2)
        server.send(mavlink.MAVLink_mission_request_list_message(2, 1))
        server.send(text("all"))
        until(lambda: all(one and one[-1].get_type() == "STATUSTEXT" for one in heard))
        assert [len(one) for one in heard] == [1, 2]


def test_a_port_in_use_is_an_error_at_once():
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot open udpin"):
            MavlinkLink(f"udpin:127.0.0.1:{taken.getsockname()[1]}", STATION).start()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's pseudo-terminals")
def test_a_serial_radio_may_be_plugged_in_late_pulled_out_and_plugged_in_again(tmp_path):
    device = tmp_path / "radio"
    with MavlinkLink(f"serial:{device}:57600", STATION) as link:
        assert "No such file" in link.problem and not link.send(text("nobody"))
        heard = listen(link, "STATUSTEXT")
        for count in (1, 2):
            far, near = os.openpty()
            device.symlink_to(os.ttyname(near))
            assert Codec(STATION).decode(os.read(far, 100))[0].get_type() == "HEARTBEAT"
            os.write(far, Codec(companion(1)).encode(text("hello")))
            until(lambda count=count: len(heard) == count)
            device.unlink()
            os.close(far), os.close(near)
            until(lambda: link.problem)
