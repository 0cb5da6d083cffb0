import json
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.deliveries import INCIDENT, MemoryStation, credentials, footprint, keyframe, picture, status
from support.sightings import sighting
from support.waiting import until

from edge_agent.delivery.client import StationUnreachable
from edge_agent.delivery.http import HttpSender
from edge_agent.delivery.outbox import Backlog, Outbox
from sweep_core.errors import InputError
from sweep_core.records.delivery import Delivery


@pytest.fixture
def outbox(tmp_path):
    with Outbox(tmp_path / "outbox.sqlite", reserve_bytes=0) as outbox:
        yield outbox


@contextmanager
def serving(answer=lambda delivery: None, tls=None):
    """A station in memory. `answer` may return a status code and a body, in place of storing."""
    station = MemoryStation()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            delivery = Delivery.model_validate_json(self.rfile.read(int(self.headers["Content-Length"])))
            if self.headers["Authorization"] != "Bearer secret":
                code, body = 401, "{}"
            else:
                code, body = answer(delivery) or (200, station.ingest("one", delivery).model_dump_json())
            with suppress(ConnectionError):
                self.send_response(code)
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        station.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield station
        finally:
            server.shutdown()


def certificate(folder):
    """For another name, and not yet valid: as a good one looks to an aircraft that thinks it is 1970."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=elsewhere")
    dates = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (2090, 2091))
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, *(d.replace(tzinfo=None) for d in dates))
    pem = made.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "tls.pem").write_bytes(pem + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "tls.pem")
    return pem.decode(), context


def test_draining_sends_everything_with_the_best_sightings_first_and_keyframes_apart(outbox):
    seen = [sighting(score=n / 700) for n in range(700)]
    outbox.add(seen, [picture(seen[0], "crop"), picture(seen[0])], [footprint()], [keyframe()])
    outbox.status = status()
    with serving() as station, HttpSender(outbox, credentials(url=station.url)) as sender:
        assert not sender.drain() and sender.problem is None
    assert [one for delivery in station.deliveries for one in delivery.sightings] == seen[::-1]
    assert (len(station.pictures), len(station.footprints), len(station.keyframes)) == (2, 1, 1)
    assert not any(delivery.keyframes and delivery.pictures for delivery in station.deliveries)
    assert station.statuses == [outbox.status] and outbox.incident_id == INCIDENT


def test_each_item_is_sent_for_its_own_incident(outbox):
    incidents = {}
    for incident_id in ("a" * 16, "b" * 16, "a" * 16):
        outbox.incident_id = incident_id
        outbox.add([seen := sighting()])
        incidents[seen.id] = incident_id
    with serving() as station, HttpSender(outbox, credentials(url=station.url)) as sender:
        sender.drain()
    assert station.incident_of == incidents


def test_a_position_does_not_wait_behind_a_stalled_keyframe_nor_does_closing(outbox):
    uploading, released = threading.Event(), threading.Event()

    def stall(delivery):
        if delivery.keyframes:
            uploading.set()
            released.wait()

    with serving(stall) as station:
        with HttpSender(outbox, credentials(url=station.url)) as sender:
            sender.start()
            outbox.add(keyframes=[keyframe()])
            until(uploading.is_set)
            outbox.add([sighting()])
            until(lambda: outbox.backlog() == Backlog(keyframes=1))
        released.set()
    assert len(station.sightings) == 1


def test_it_keeps_trying_through_a_failing_station(outbox):
    failures = [(503, ""), (507, ""), (200, "<html>Sign in to the hotel's network</html>")]
    outbox.add([sighting()])
    with (
        serving(lambda _: failures and failures.pop()) as station,
        HttpSender(outbox, credentials(url=station.url)) as sender,
    ):
        sender.start()
        until(lambda: not outbox.backlog())
        assert len(station.sightings) == 1 and sender.problem is None


def test_an_item_that_the_station_refuses_stays_and_holds_up_nothing(outbox):
    seen = [sighting() for _ in range(20)]
    outbox.add(seen, keyframes=[keyframe()])
    with (
        serving(lambda delivery: seen[7] in delivery.sightings and (422, "no such place")) as station,
        HttpSender(outbox, credentials(url=station.url)) as sender,
    ):
        assert sender.drain() == Backlog(sightings=1, sightings_unreported=1)
        assert "no such place" in sender.problem
    assert len(station.sightings) == 19 and station.keyframes


def test_a_sighting_is_kept_unless_the_receipt_names_its_revision(outbox):
    outbox.add([seen := sighting(revision=2)])
    receipt = json.dumps({"sightings": {seen.id: 1}, "incident_id": INCIDENT})
    with (
        serving(lambda _: (200, receipt)) as station,
        HttpSender(outbox, credentials(url=station.url)) as sender,
    ):
        assert sender.drain().sightings == 1


def test_with_no_station_draining_says_what_is_left_and_why(outbox):
    outbox.add([sighting(), sighting()])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with HttpSender(outbox, credentials(url=f"http://127.0.0.1:{closed.getsockname()[1]}")) as sender:
            with pytest.raises(StationUnreachable, match="cannot reach the station"):
                sender.check()
            assert str(sender.drain(patience_s=0.1)) == "2 sightings"
            assert "cannot reach the station" in sender.problem


def test_a_wrong_token_ends_a_drain_at_once(outbox):
    outbox.add([sighting()])
    with serving() as station, HttpSender(outbox, credentials(url=station.url, token="wrong")) as sender:
        assert sender.drain(patience_s=1e6) and "refuses this token" in sender.problem


def test_only_the_pinned_certificate_is_trusted_whatever_the_address_and_date(outbox, tmp_path):
    other_pem, _ = certificate(tmp_path)
    pem, tls = certificate(tmp_path)
    with serving(tls=tls) as station:
        with (
            HttpSender(outbox, credentials(url=station.url, certificate=other_pem)) as sender,
            pytest.raises(InputError, match="another certificate"),
        ):
            sender.check()
        assert not station.deliveries
        with HttpSender(outbox, credentials(url=station.url, certificate=pem)) as sender:
            sender.check()
    assert outbox.incident_id == INCIDENT


def test_another_kind_of_server_is_named_as_such(outbox):
    with (
        serving(lambda _: (404, "Not found")) as station,
        HttpSender(outbox, credentials(url=station.url)) as sender,
        pytest.raises(InputError, match="not a Skysweep station"),
    ):
        sender.check()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"url": "http://127.0.0.1", "token": "two\nlines"}, "not a token"),
        ({"url": None}, "no station address"),
        ({"url": "127.0.0.1:8420"}, "not a station"),
        ({"url": "http://127.0.0.1:port"}, "not a station"),
        ({"url": "https://127.0.0.1", "certificate": "oops"}, "not a certificate"),
    ],
)
def test_an_unusable_config_is_refused(outbox, fields, message):
    with pytest.raises(InputError, match=message):
        HttpSender(outbox, credentials(**fields))
