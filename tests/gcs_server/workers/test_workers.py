import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import psutil
import pytest
from support.cli import refusal
from support.crowd import Crowd, enrol, other_workers, stored_with_thumbnails
from support.sightings import ORIGIN, pictures, sighting
from support.station import StationApi, running_station
from support.waiting import until

from gcs_server.access.roles import CONSOLE
from gcs_server.station import Station
from gcs_server.storage.tables import now
from gcs_server.web import live_feed, remembered
from gcs_server.web.addresses import listen
from gcs_server.web.server import StationServer
from gcs_server.web.worker import Serving, Worker
from skysweep.simulator.autopilot import Autopilot
from skysweep.simulator.udp import UdpAutopilot
from sweep_core.errors import InputError
from sweep_core.link.codec import STATION
from sweep_core.link.transport import MavlinkLink

pytestmark = [pytest.mark.databases("postgres"), pytest.mark.timeout(300)]


@contextmanager
def second_worker(station, owner_url, certificate=None):
    """On a port of its own, so that a test knows which worker it is calling."""
    with Station(station.folder, station.database_url) as second, listen("127.0.0.1", 0) as listener:
        url = f"{'https' if certificate else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        second.feed.alarms.follow_announcements()
        with Worker(second, [listener], Serving(url, certificate, 2), owner_url):
            api = StationApi(
                station.accounts.invite("Ben", "admin").link(url), certificate and certificate.path
            )
            with closing(api.client):
                yield api


def pause_order(incident_id):
    return {"command": "pause", "confirmed_at": now().isoformat(), "incident_id": incident_id}


def test_a_page_on_one_worker_sees_what_happens_on_another(station, incident_id, api, deliver, monkeypatch):
    # With these, only a signal through the database can bring the news.
    monkeypatch.setattr(live_feed, "UNPROMPTED_S", 1000)
    monkeypatch.setattr(live_feed, "FRESH_S", 1000)
    monkeypatch.setattr(remembered, "LIFE_S", 1000)
    path = f"/incidents/{incident_id}/changes"
    with second_worker(station, api.url) as other:
        heard = threading.Event()
        station.database.signals.subscribe("commit", lambda _: heard.set())
        with other.following(incident_id) as lines:
            next(lines)
            (hit,) = deliver(sighting(0))
            assert [one["id"] for one in next(line["hits"] for line in lines if line["hits"])] == [hit.id]
        heard.clear()
        other.call("POST", "/verdicts", verdict="person", hits=[{"id": hit.id}])
        assert heard.wait(60)

        api.client.get(path, params={"viewing": hit.id})
        assert [one["name"] for one in until(lambda: other.call("GET", path)["viewers"])] == ["Admin"]

        station.feed.alarms.append(lambda: "The radio is down")
        station.feed.alarms.announce()
        assert until(lambda: other.call("GET", path)["alarms"]) == ["The radio is down"]

        api.call("DELETE", f"/accounts/{other.call('GET', '/session')['user']['id']}")
        until(lambda: other.client.get(path).status_code == 401)


def test_orders_uploads_and_purges_reach_their_one_owner(station, incident_id, deliver):
    with ExitStack() as running:
        port = running.enter_context(UdpAutopilot(Autopilot(*ORIGIN, 500))).radio_port
        station.flights.attach(running.enter_context(MavlinkLink(f"udpout:127.0.0.1:{port}", STATION)))
        owner = running.enter_context(StationServer(station, tls=True))
        other = running.enter_context(second_worker(station, owner.url, owner.certificate))
        assert [one["system"] for one in until(lambda: other.call("GET", "/vehicles"))] == [1]
        assert other.new_client().post("/vehicles/1/orders", json=pause_order(incident_id)).status_code == 401
        assert other.client.post("/vehicles/1/orders", json=pause_order(incident_id)).status_code in (
            204,
            409,
        )
        orders = [
            one for one in other.call("GET", f"/incidents/{incident_id}/log") if one["action"] == "flight"
        ]
        assert [one["actor"] for one in orders] == ["Ben"]

        upload_id = other.call("POST", f"/incidents/{incident_id}/uploads", name="Card")["id"]
        photo = bytes(range(256)) * 2000
        other.client.post(f"/uploads/{upload_id}/files", params={"name": "Höhe 1.jpg"}, content=photo)
        assert [one.id for one in station.uploads.of(incident_id)] == [upload_id]
        assert next(station.folder.rglob("Höhe 1.jpg")).read_bytes() == photo

        (hit,) = deliver(seen := sighting(0), pictures=pictures(seen))
        other.call("DELETE", f"/incidents/{incident_id}/pictures")
        assert not (station.uploads.of(incident_id) or station.hits.picture(hit.id, "crop", CONSOLE))


def test_an_order_whose_owner_fails_is_neither_repeated_nor_kept(station, incident_id):
    owner = socket.create_server(("127.0.0.1", 0))
    address = owner.getsockname()
    with second_worker(station, f"http://127.0.0.1:{address[1]}") as other, ThreadPoolExecutor(1) as pool:
        with owner:
            answer = pool.submit(other.client.post, "/vehicles/1/orders", json=pause_order(incident_id))
            with owner.accept()[0] as connection:
                assert b"/vehicles/1/orders" in connection.recv(2**16)
            assert (answer.result().status_code, "whether it was done" in answer.result().text) == (504, True)
            owner.settimeout(0.3)
            with pytest.raises(TimeoutError):
                owner.accept()
        assert (
            "nothing was done" in other.client.post("/vehicles/1/orders", json=pause_order(incident_id)).text
        )
        with socket.create_server(address) as back, pytest.raises(TimeoutError):
            back.settimeout(0.3)
            back.accept()


def test_killing_a_worker_and_the_database_loses_nothing(station, database, incident_id, postgres, capfd):
    tokens, cookies = enrol(station, aircraft=8, pages=3)
    with ExitStack() as running:
        tak = running.enter_context(socket.create_server(("127.0.0.1", 0)))
        options = "--db", database, "--workers", 2, "--log-format", "json"
        served = running.enter_context(
            running_station(station.folder, *options, "--tak", f"tcp://127.0.0.1:{tak.getsockname()[1]}")
        )
        said = []
        until(lambda: said.append(capfd.readouterr().err) or "A worker is serving" in "".join(said))
        assert "stop it first" in refusal("station", "--data", station.folder, "--db", database, "--port", 0)
        running.enter_context(tak.accept()[0])
        tak.setblocking(False)
        with pytest.raises(BlockingIOError):
            tak.accept()

        crowd, (first,) = Crowd(served.port, incident_id, seconds=6), other_workers(served)
        following = running.enter_context(ThreadPoolExecutor(1)).submit(
            asyncio.run, crowd.run(tokens, cookies)
        )
        until(lambda: len(crowd.acknowledged) > 20)
        first.kill()
        postgres.crash()
        try:
            assert served.new_client().get("/health").json()["status"] == "failing"
        finally:
            postgres.start()
        assert [len(crowd.delays(shown)) for shown in following.result()] == [crowd.made] * 3
        station.database.close()
        assert stored_with_thumbnails(station) == crowd.acknowledged
        assert len(crowd.acknowledged) == 8 * 6 * 4

        (second,) = until(lambda: [one for one in other_workers(served) if one != first])
        token = (station.folder / "metrics-token").read_text()
        metrics = served.new_client().get("/metrics", headers={"authorization": f"Bearer {token}"}).text
        assert float(metrics.partition('delivered_total{kind="sightings"}')[2].split()[0]) >= 8 * 6 * 4
    until(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)
    log = "".join(said) + capfd.readouterr().err
    messages = [json.loads(line)["message"] for line in log.splitlines()]
    assert {"The database is back.", "A worker has stopped. Starting another."} <= {*messages}
    assert not [
        secret
        for secret in ("Hawk", "Responder", database.split(":")[2].split("@")[0], *tokens)
        if secret in log
    ]


@pytest.mark.databases("sqlite")
def test_several_workers_need_postgres(station):
    with pytest.raises(InputError, match="need PostgreSQL"):
        StationServer(station, workers=2)
