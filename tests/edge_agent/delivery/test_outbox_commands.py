import json
import shutil

import pytest
from support.cli import refusal, skysweep
from support.deliveries import keyframe, picture
from support.sightings import sighting

from edge_agent.delivery.outbox import Outbox
from edge_agent.delivery.salvage import copy_of, find_outbox
from gcs_server.station import Station
from gcs_server.web.server import StationServer
from sweep_core.errors import InputError

SEEN = [sighting(0, score=0.4), sighting(500, score=0.8)]


@pytest.fixture
def dead_disk(tmp_path):
    """As a power cut leaves it: the commits are still in the write-ahead log."""
    with Outbox(tmp_path / "live" / "outbox.sqlite", reserve_bytes=0) as outbox:
        outbox.add(SEEN, [picture(SEEN[0], "crop")], keyframes=[keyframe()])
        shutil.copytree(tmp_path / "live", tmp_path / "card" / "var" / "skysweep")
    return tmp_path / "card"


def files_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_show_lists_the_sightings_best_first(dead_disk):
    shown = json.loads(skysweep("outbox", "show", dead_disk).stdout)
    assert [one["position"]["lon"] for one in shown["sightings"]] == [one.position.lon for one in SEEN[::-1]]
    assert shown["waiting"]["keyframes"] == 1


def test_importing_twice_stores_each_sighting_once_and_leaves_the_disk_alone(dead_disk, tmp_path):
    before, config = files_of(dead_disk), tmp_path / "agent.toml"
    with Station(tmp_path / "station") as station, StationServer(station, tls=True) as server:
        incident_id = station.incidents.open("Test")
        config.write_text(station.fleet.add("Hawk", None).to_toml(), encoding="utf-8")
        for _ in range(2):
            done = skysweep("outbox", "import", dead_disk, "--config", config, "--station", server.url)
            assert done.stdout == "Imported 2 sightings, 1 picture, 1 keyframe\n"
        assert [hit.score for hit in station.hits.ranked(incident_id)] == [0.8, 0.4]
    assert files_of(dead_disk) == before


def test_a_file_that_is_no_outbox_gets_one_line(tmp_path):
    (file := tmp_path / "notes.txt").write_text("words " * 100)
    assert refusal("outbox", "show", file).endswith(f"{file} is not a Skysweep outbox")


def test_a_missing_empty_or_ambiguous_outbox_is_named(tmp_path, dead_disk):
    for path, message in ((tmp_path / "none", "does not exist"), (tmp_path, "has 2 outboxes")):
        with pytest.raises(InputError, match=message):
            find_outbox(path)
    (tmp_path / "empty").touch()
    with pytest.raises(InputError, match="is empty"), copy_of(tmp_path / "empty"):
        pass
