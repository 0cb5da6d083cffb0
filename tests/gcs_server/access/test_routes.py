import re
import socket
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from sqlalchemy import event
from support.sightings import keyframe, sighting

from gcs_server.access import accounts
from gcs_server.access.roles import CONSOLE
from gcs_server.storage import files
from gcs_server.web import guards
from gcs_server.web.server import StationServer
from sweep_core.records.delivery import MAX_DELIVERY_BYTES, Delivery

ADMIN = {"admin"}
OPERATORS = ADMIN | {"operator"}
REVIEWERS = OPERATORS | {"responder"}
STAFF = REVIEWERS | {"viewer", "engineer"}
WHO_MAY = [
    (r"(GET|POST) /session|GET /health", {None, "team", *STAFF}),
    (r"DELETE /session|GET /hits/.*|GET .*/changes", {"team", *STAFF}),
    (r"POST /deliveries|\w+ /agent/.*|GET /metrics", set()),
    (r"(POST|DELETE) /models.*", ADMIN | {"engineer"}),
    (r"POST /model-rollbacks", OPERATORS | {"engineer"}),
    (r"\w+ /accounts.*|POST /invitations|DELETE .*/pictures", ADMIN),
    (r"GET .*/archive", OPERATORS | {"engineer"}),
    (r"GET .*", STAFF),
    (r"\w+ .*/(progress|notes|position)", REVIEWERS | {"team"}),
    (r"\w+ (/verdicts.*|/hits/.*|/zones/[^/]*|/teams/.*|.*/(zones|teams|marks))", REVIEWERS),
    (r".*", OPERATORS),
]


def test_every_route_lets_in_only_its_roles_and_no_other_site(station, incident_id, api):
    team = station.dispatch.add_team(incident_id, "One", CONSOLE)
    clients = {role: api.new_client(api.code(role)) for role in STAFF}
    clients["team"] = api.new_client(station.accounts.invite_team(team.id, CONSOLE).code)
    clients[None] = api.new_client()
    values = {
        "incident_id": incident_id,
        "team_id": team.id,
        "kind": "crop",
        "form": "csv",
        "zoom": 1,
        "x": 0,
        "y": 0,
    }
    paths = api.client.get("/openapi.json").json()["paths"]
    routes = [f"{method.upper()} {path.removeprefix('/api/v1')}" for path in paths for method in paths[path]]
    assert len(routes) > 40
    for route in sorted(routes, key="DELETE /session".__eq__):
        allowed = next(roles for pattern, roles in WHO_MAY if re.fullmatch(pattern, route))
        method, path = re.sub(r"{(\w+)}", lambda name: str(values.get(name[1], "0" * 16)), route).split()
        if method != "GET":
            forged = api.client.build_request(method, path, json={})
            del forged.headers["x-skysweep"]
            assert api.client.send(forged).status_code in (401, 403), route
        for role, client in clients.items():
            answer = client.request(method, path, **({} if method == "GET" else {"json": {}}))
            refusal = 401 if role is None or not allowed else 403
            assert answer.status_code < 500, (route, role)
            if role in allowed:
                assert answer.status_code not in (401, 403), (route, role)
            else:
                assert answer.status_code == refusal, (route, role)
            assert not any(name.startswith("access-control") for name in answer.headers)
            assert answer.headers["cross-origin-resource-policy"] == "same-origin"


def test_links_expire_and_accounts_can_be_revoked(station, incident_id, api, aircraft, monkeypatch):
    team = station.dispatch.add_team(incident_id, "One", CONSOLE)
    code = station.accounts.invite_team(team.id, CONSOLE).code
    phones = [api.new_client(code) for _ in range(2)]
    api.call("DELETE", f"/accounts/{phones[0].get('/session').json()['user']['id']}")
    assert [phone.get(f"/incidents/{incident_id}/changes").status_code for phone in phones] == [401, 200]

    monkeypatch.setattr(accounts, "TEAM_LINK_LIFE", timedelta(0))
    for unusable in (
        code,
        station.accounts.invite_team(team.id, CONSOLE).code,
        aircraft.token.get_secret_value(),
    ):
        assert api.new_client().post("/session", json={"code": unusable}).status_code == 401


def test_bad_and_oversized_bodies_are_refused_by_name(api, aircraft, monkeypatch):
    headers = {"authorization": f"Bearer {aircraft.token.get_secret_value()}"}
    unscaled = Delivery(sightings=[sighting(0)]).model_dump_json().replace('"lat":46.5', '"lat":465000000')
    answer = api.client.post("/deliveries", content=unscaled, headers=headers)
    assert (answer.status_code, "position.lat" in answer.text) == (422, True)
    assert api.client.post("/deliveries", content="[" * 100_000, headers=headers).status_code == 422
    assert api.client.post("/session", content=iter([b" " * 300_000])).status_code == 413

    monkeypatch.setattr(guards, "MAX_SILENCE_S", 0.01)
    for length, status in ((MAX_DELIVERY_BYTES + 1, b"413"), (10, b"408")):
        with socket.create_connection(("127.0.0.1", urlsplit(api.url).port)) as connection:
            head = f"authorization: {headers['authorization']}\r\ncontent-length: {length}\r\nhost: x"
            connection.sendall(f"POST /api/v1/deliveries HTTP/1.1\r\n{head}\r\n\r\n".encode())
            assert connection.recv(100).split()[1] == status


@pytest.mark.databases("sqlite")
def test_a_full_disk_stops_frames_first_and_acknowledges_nothing_that_it_lost(
    station, incident_id, api, aircraft, monkeypatch
):
    monkeypatch.setattr(files, "RESERVE_BYTES", 2**62)
    with pytest.raises(AssertionError, match="too full"):
        api.deliver(aircraft, keyframes=[keyframe()])
    api.deliver(aircraft, sightings=[sighting(0)])
    assert "too full" in station.feed.changes(incident_id, 0, CONSOLE).alarms[0]

    def fill(connection, *_):
        connection.execute("PRAGMA max_page_count=1")

    crowd = [sighting(100 * n) for n in range(1, 60)]
    event.listen(station.database.kind.writing, "checkout", fill)
    with pytest.raises(AssertionError, match="disk is full"):
        api.deliver(aircraft, sightings=crowd)
    event.remove(station.database.kind.writing, "checkout", fill)
    station.database.kind.writing.dispose()
    assert len(api.hits()) == 1
    assert len(api.deliver(aircraft, sightings=crowd).sightings) == 59


def test_beyond_loopback_the_default_is_tls(station, monkeypatch):
    class AnyAddress(socket.socket):
        def getsockname(self):
            return "0.0.0.0", 8420

    with AnyAddress() as unbound:
        monkeypatch.setattr("gcs_server.web.server.listen", lambda *_: unbound)
        server = StationServer(station, "0.0.0.0")
    assert server.local_url == "https://127.0.0.1:8420"
    assert server.url.startswith("https://")
    assert "0.0.0.0" not in server.url
