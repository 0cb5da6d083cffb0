import pytest
from support.station import StationApi

from gcs_server.station import Station
from gcs_server.web.server import StationServer
from sweep_core.inference.library import set_default
from sweep_core.records.delivery import Delivery


@pytest.fixture
def station(tmp_path):
    with Station(tmp_path / "station") as station:
        yield station


@pytest.fixture
def incident_id(station):
    return station.incidents.open("Test")


@pytest.fixture
def aircraft(station, incident_id):
    return station.fleet.add("Hawk", None)


@pytest.fixture
def deliver(station, incident_id, aircraft):
    """Delivers sightings and other parts, and returns the hits."""

    def deliver(*sightings, **parts):
        station.ingest(aircraft.aircraft_id, Delivery(sightings=sightings, **parts))
        return station.hits.ranked(incident_id)

    return deliver


@pytest.fixture
def api(station, incident_id):
    with StationServer(station) as server:
        api = StationApi(server.sign_in_link())
        yield api
        api.client.close()


@pytest.fixture
def default_model(coco_bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("SKYSWEEP_HOME", str(tmp_path / "home"))
    set_default(str(coco_bundle))
