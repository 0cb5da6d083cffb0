import re
import shutil
from pathlib import Path

import pytest
from support.bundles import red_patch_bundle
from support.cli import refusal, skysweep

from gcs_server.errors import Conflict
from gcs_server.registry import packages
from gcs_server.registry.deployments import NewDeployment
from gcs_server.station import Station
from sweep_core.link.model_orders import OWN_MODEL, HeldModel, ModelReport, OrderProgress


def zipped(folder):
    """With the folder itself inside, as a file manager makes it."""
    return Path(shutil.make_archive(folder, "zip", folder.parent, folder.name)).read_bytes()


def test_a_zip_is_checked_signed_once_and_served_in_ranges_to_aircraft(station, api, aircraft, tmp_path):
    bundle = red_patch_bundle(tmp_path / "site", accuracy={"AP50": 0.7})
    (bundle.folder / "README.md").write_text("<b>Höhe</b>\0", "utf-8")
    card, again = (api.client.post("/models", content=zipped(bundle.folder)).json() for _ in range(2))
    assert api.call("GET", "/models")["models"] == [card] == [again]
    assert (card["label"], card["accuracy"], card["canaries"]) == (bundle.label, {"AP50": 0.7}, 3)
    assert api.call("GET", f"/models/{card['id']}/notes") == {"text": "<b>Höhe</b>"}

    api.client.post(f"/models/{card['id']}/deployments", json={}).raise_for_status()
    order = station.deployments.exchange(aircraft.aircraft_id, ModelReport(running=OWN_MODEL)).order
    assert order.bundle.verified(aircraft.bundle_key) == bundle.manifest
    headers = {"authorization": f"Bearer {aircraft.token.get_secret_value()}", "range": "bytes=10-"}
    rest = api.client.get(f"/agent/models/{card['id']}/model.onnx", headers=headers)
    assert (rest.status_code, rest.content) == (206, bundle.network_path.read_bytes()[10:])
    assert api.client.get(f"/agent/models/{card['id']}/notes.txt", headers=headers).status_code == 404


def test_what_is_not_a_whole_deployable_bundle_is_refused_by_cause(station, api, tmp_path, monkeypatch):
    def answer(content):
        refused = api.client.post("/models", params={"name": "mine.zip"}, content=content)
        assert refused.is_client_error and str(station.folder) not in refused.text
        return refused.json()["detail"]

    bundle = red_patch_bundle(tmp_path / "in" / "site")
    whole = zipped(bundle.folder)
    assert "mine.zip is not a whole zip" in answer(whole[:-50])
    for method in (b"\x0c", b"\x0e", b"\x63"):  # Said to be bzip2, LZMA and encrypted.
        relabelled = re.sub(rb"(?s)(PK\x01\x02.{6}).", rb"\g<1>" + method, whole)
        assert "is not a whole zip" in answer(relabelled)
    assert "is not a whole zip" in answer(whole[:-4] + b"\xff" + whole[-3:])
    red_patch_bundle(tmp_path / "in" / "second")
    assert "must hold one bundle, and has 2" in answer(zipped(tmp_path / "in"))
    assert "model canaries" in answer(zipped(bundle.amended(threshold=0.95).folder))
    bundle.network_path.write_bytes(b"cut short")
    assert "model.onnx is damaged" in answer(zipped(bundle.folder))
    monkeypatch.setattr(packages, "MAX_BUNDLE_BYTES", 1000)
    assert "the limit for a bundle" in answer(whole)
    assert station.models.all() == list(station.scratch.iterdir()) == []


def test_a_rollback_calls_off_or_steps_back_and_what_aircraft_need_cannot_be_removed(
    station, aircraft, tmp_path
):
    deployments, everybody = station.deployments, NewDeployment()
    first, second = (
        HeldModel(
            id=(card := station.models.add(red_patch_bundle(tmp_path / name).folder, name)).id,
            label=card.label,
        )
        for name in ("first", "second")
    )

    def report(running, previous):
        order = deployments.exchange(aircraft.aircraft_id, ModelReport(running=running)).order
        done = ModelReport(
            running=running, previous=previous, progress=OrderProgress(order_id=order.id, step="running")
        )
        assert deployments.exchange(aircraft.aircraft_id, done).order is None

    with pytest.raises(Conflict, match="no aircraft has an earlier model"):
        deployments.roll_back(everybody)
    deployments.deploy(first.id, everybody)
    report(first, OWN_MODEL)
    deployments.deploy(second.id, everybody)
    with pytest.raises(Conflict, match="Hawk"):
        station.models.remove(second.id)
    assert deployments.roll_back(everybody)[0].order.model == first
    deployments.deploy(second.id, everybody)
    report(second, first)
    with pytest.raises(Conflict, match="Hawk"):
        station.models.remove(first.id)
    assert [deployments.roll_back(everybody)[0].order.model for _ in range(2)] == [first, first]
    report(first, OWN_MODEL)
    station.models.remove(second.id)
    assert [path.name for path in station.models.folder.iterdir()] == [first.id]


def test_the_commands_take_the_starter_and_never_guess_between_models(tmp_path):
    data = "--data", tmp_path / "station"
    with Station(tmp_path / "station") as station:
        station.fleet.add("Hawk", None)
        for folder, slow in (("a", True), ("b", False)):
            station.models.add(red_patch_bundle(tmp_path / folder / "twin", slow=slow).folder, "twin")
    assert (
        "Hawk has not said what it runs; starter@"
        in skysweep("model", "deploy", "starter", "--all", *data).stdout
    )
    assert "cameras:   colour, thermal" in skysweep("model", "card", "starter", *data).stdout
    assert "names several models" in refusal("model", "deploy", "twin", "--all", *data)
    listed = skysweep("model", "fleet", *data).stdout
    assert listed.count("twin@") == 2 and "has not yet called in" in listed
