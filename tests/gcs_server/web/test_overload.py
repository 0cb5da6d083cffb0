"""A client that misbehaves comes from 127.0.0.2 where the system has it, as another phone would."""

import asyncio
import socket
import ssl
import threading
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest
from support.crowd import Line, enrol
from support.sightings import keyframe, sighting
from support.station import StationApi

from gcs_server.web import connections, fair_shares, handshakes
from gcs_server.web.server import StationServer

pytestmark = [pytest.mark.databases("sqlite"), pytest.mark.timeout(120)]


@pytest.fixture
def connect(api, monkeypatch):
    monkeypatch.setattr(connections, "CHECK_EVERY_S", 0.05)
    with ExitStack() as opened:

        def connect(source="127.0.0.1"):
            connection = opened.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**12)
            connection.bind((source, 0))
            connection.connect(("127.0.0.1", urlsplit(api.url).port))
            return connection

        yield connect


@pytest.fixture
def elsewhere():
    try:
        socket.create_server(("127.0.0.2", 0)).close()
    except OSError:
        pytest.skip("this system has only one loopback address")
    return "127.0.0.2"


def rest_of(connection):
    received = bytearray()
    with suppress(ConnectionError):
        while chunk := connection.recv(2**16):
            received += chunk
    return received


def trickle_until_cut(connection):
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            connection.sendall(b"a")
            time.sleep(0.02)


def test_a_request_that_never_ends_is_cut_off(api, connect, monkeypatch):
    huge = connect()
    with suppress(ConnectionError):
        huge.sendall(b"GET /api/v1/health HTTP/1.1\r\nx: " + b"a" * 2**24)
    assert rest_of(huge)[:12] in (b"HTTP/1.1 400", b"")
    assert api.call("GET", "/health")

    monkeypatch.setattr(connections, "HEAD_S", 0.3)
    monkeypatch.setattr(connections, "IDLE_S", 0.3)
    assert rest_of(connect()) == b""
    for start in (
        b"GET /api/v1/health HTTP/1.1\r\nx: ",
        b"POST /api/v1/session HTTP/1.1\r\ncontent-length: 999999999\r\n\r\n",
    ):
        (slow := connect()).sendall(start)
        trickle_until_cut(slow)


def test_a_reader_that_takes_nothing_is_cut_off_and_a_slow_one_is_not(
    station, incident_id, api, deliver, connect, monkeypatch
):
    jpeg = keyframe().jpeg + bytes(10 * 2**20)
    deliver(keyframes=[frame := keyframe().model_copy(update={"jpeg": jpeg})])
    (cookie,) = enrol(station, 0, 1)[1]
    path = f"/api/v1/incidents/{incident_id}/frames/{frame.frame_id}"
    request = f"GET {path} HTTP/1.1\r\ncookie: {cookie}\r\nconnection: close\r\n\r\n".encode()
    (slow := connect()).sendall(request)
    start = slow.recv(100)
    time.sleep(0.3)
    assert api.call("GET", "/health")["status"] == "ok"
    assert (start + rest_of(slow)).endswith(jpeg)

    monkeypatch.setattr(connections, "STALL_S", 0.1)
    (stalled := connect()).sendall(request)
    stalled.recv(100)
    time.sleep(2)
    assert len(rest_of(stalled)) < len(jpeg) - 100


def test_a_flood_of_connections_costs_only_its_own(api, aircraft, connect, elsewhere, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 20)
    monkeypatch.setattr(connections, "HEAD_S", 1000)
    patient = connect()
    flood = [connect(elsewhere) for _ in range(60)]
    assert [rest_of(one) for one in flood[:20]] == [b""] * 20
    patient.sendall(b"GET /api/v1/health HTTP/1.1\r\nconnection: close\r\n\r\n")
    assert rest_of(patient).startswith(b"HTTP/1.1 200")
    api.client = api.new_client()
    assert api.deliver(aircraft, sightings=[sighting(0)]).sightings


def test_silent_tls_handshakes_are_capped_and_cut_off_while_others_go_on(
    station, aircraft, elsewhere, monkeypatch
):
    monkeypatch.setattr(handshakes, "MAX_HANDSHAKES", 10)
    monkeypatch.setattr(handshakes, "HANDSHAKE_S", 1000)
    with StationServer(station, tls=True) as server, ExitStack() as opened:

        def connect(source):
            return opened.enter_context(socket.create_connection(("127.0.0.1", server.port), 60, (source, 0)))

        patient, flood = connect("127.0.0.1"), [connect(elsewhere) for _ in range(40)]
        assert [rest_of(one) for one in flood[:31]] == [b""] * 31
        trust = ssl.create_default_context(cadata=server.certificate.pem)
        secured = opened.enter_context(trust.wrap_socket(patient, server_hostname="127.0.0.1"))
        secured.sendall(b"GET /api/v1/health HTTP/1.1\r\n\r\n")
        assert secured.recv(100).startswith(b"HTTP/1.1 200")
        api = StationApi(server.sign_in_link(), server.certificate.path)
        assert api.deliver(aircraft, sightings=[sighting(0)]).sightings
        api.client.close()

        monkeypatch.setattr(handshakes, "HANDSHAKE_S", 0.2)
        assert rest_of(connect(elsewhere)) == b""


def test_an_oversized_body_is_refused_before_it_is_sent_while_others_go_on(api, aircraft, connect):
    head = f"authorization: Bearer {aircraft.token.get_secret_value()}\r\nx-skysweep: 1"
    for route, length in (("session", 2**19), ("deliveries", 2**25), ("maps", 2**37)):
        (sender := connect()).sendall(
            f"POST /api/v1/{route} HTTP/1.1\r\n{head}\r\ncontent-length: {length}\r\n\r\n".encode()
        )
        assert sender.recv(100).startswith(b"HTTP/1.1 413")
        sender.sendall(bytes(2**18))
        assert api.deliver(aircraft, sightings=[sighting(0)]).sightings


def test_a_flood_of_made_up_tokens_is_refused_while_known_clients_at_its_address_go_on(
    api, aircraft, elsewhere, monkeypatch
):
    monkeypatch.setattr(fair_shares, "STRANGERS_REQUESTS_PER_S", 0.01)
    monkeypatch.setattr(fair_shares, "BURST_S", 1000)
    port, token = urlsplit(api.url).port, aircraft.token.get_secret_value()

    async def deliver(token, source):
        line = Line(port, f"authorization: Bearer {token}", source)
        status, _ = await line.call("POST", "/deliveries", b"{}")
        line.close()
        return status

    async def flood():
        assert await deliver(token, elsewhere) == 200
        statuses = await asyncio.gather(*(deliver(f"guess{n}", elsewhere) for n in range(40)))
        assert (set(statuses), statuses.count(401) < 12) == ({401, 429}, True)
        assert [await deliver(token, elsewhere), await deliver("guess", "127.0.0.1")] == [200, 401]

    asyncio.run(flood())


def test_one_account_cannot_take_all_the_threads(station, api, aircraft, monkeypatch):
    (cookie,), held, release = enrol(station, 0, 1)[1], [], threading.Event()
    monkeypatch.setattr(
        "gcs_server.fleet.fleet.Fleet.all", lambda _: held.append(1) or (release.wait(100) and [])
    )

    async def flood():
        lines = [
            Line(urlsplit(api.url).port, f"cookie: {cookie}") for _ in range(fair_shares.MAX_UNANSWERED + 1)
        ]
        calls = [asyncio.create_task(line.call("GET", "/aircraft")) for line in lines]
        try:
            assert (await next(asyncio.as_completed(calls)))[0] == 429
            assert api.call("GET", "/incidents") and api.deliver(aircraft, sightings=[sighting(0)]).sightings
            assert len(held) <= fair_shares.AT_ONCE
        finally:
            release.set()
        assert [status for status, _ in await asyncio.gather(*calls)].count(200) == fair_shares.MAX_UNANSWERED
        for line in lines:
            line.close()

    asyncio.run(flood())
