import os
import socket
import ssl

import httpx
import pytest
from support.cli import refusal, skysweep
from support.sightings import sighting
from support.station import running_station

from sweep_core.errors import InputError
from sweep_core.link.credentials import find_access, read_credentials


def test_a_station_from_first_start_through_a_kill(tmp_path):
    with running_station(tmp_path / "Höhe 100%", "--tls") as station:
        used = station.new_client().post("/session", json={"code": station.first_link.partition("=")[2]})
        assert used.status_code == 401

        config, credentials = station.add_aircraft("Hawk 1")
        assert credentials.url == station.url
        assert (
            len(bytes.fromhex(credentials.link_key.get_secret_value()))
            == len(bytes.fromhex(credentials.bundle_key))
            == 32
        )
        if os.name == "posix":
            secrets = config, station.folder / "tls.pem", *station.folder.glob("station.sqlite*")
            assert {path.stat().st_mode & 0o077 for path in secrets} == {0}
        pinned = ssl.create_default_context(cadata=credentials.certificate)
        assert httpx.get(f"{station.url}/api/v1/session", verify=pinned, trust_env=False).json() is None

        local = find_access(f"http://localhost:{station.port}")
        assert local.url == station.url
        station.deliver(credentials, sightings=[sighting(0)])
        station.call("POST", "/verdicts", verdict="person", hits=[{"id": station.hits()[0]["id"]}])
        station.deliver(local, sightings=[sighting(100, score=0.2)])

        station.kill()
        with pytest.raises(InputError, match="no station running"):
            find_access(station.url)
        assert "sign-in" not in station.start()
        assert [hit["verdict"] for hit in station.hits()] == ["person", None]
        station.deliver(local)

        link = skysweep("sign-in", "--data", station.folder).stdout.strip()
        assert station.new_client(link.partition("=")[2]).get("/accounts").is_success
        skysweep("aircraft", "revoke", "hawk 1", "--data", station.folder)
        with pytest.raises(AssertionError, match="does not know"):
            station.deliver(credentials)

        station.process.terminate()
        assert station.process.wait() == 0 or os.name == "nt"


def test_unusable_calls_get_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot serve" in refusal(
            "station", "--data", tmp_path / "a", "--port", taken.getsockname()[1]
        )
    (tmp_path / "station.sqlite").write_text("not a database" * 100)
    assert "cannot be opened" in refusal("station", "--data", tmp_path)


def test_small_commands_load_neither_image_libraries_nor_the_web_server(tmp_path):
    timed = {"PYTHONPROFILEIMPORTTIME": "1"}
    said = skysweep("aircraft", "add", "Hawk", "--data", "data", env=timed, cwd=tmp_path).stderr
    loaded = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert loaded & {"sqlalchemy", "numpy", "cv2", "fastapi"} == {"sqlalchemy"}


def test_credentials_come_from_a_config_or_the_environment_and_never_go_to_another_host(
    tmp_path, monkeypatch
):
    with pytest.raises(InputError, match="needs credentials"):
        find_access("https://station.test:8420")
    with pytest.raises(InputError, match="not a station's address"):
        find_access("127.0.0.1:8420")
    monkeypatch.setenv("SKYSWEEP_TOKEN", "secret")
    assert find_access("https://station.test:8420").token.get_secret_value() == "secret"
    (tmp_path / "bad.toml").write_text("[station]\ntoken = 'a'")
    with pytest.raises(InputError, match="aircraft_id"):
        read_credentials(tmp_path / "bad.toml")
