"""The whole job with real processes: photos, `scan --station`, the station and a browser."""

import json
import re
from itertools import islice

import numpy as np
from playwright.sync_api import expect
from pyproj import Geod
from support.cli import skysweep
from support.pasted_people import paste, unicamp_cutouts, write_flight
from support.station import browser_page, running_station

from sweep_core.inference.bundle import Bundle
from sweep_core.inference.detector import Detector

PATIENCE_MS = 120_000


def clear_people(shared_data, bundle):
    """Those whom the model knows on plain ground: what is under test is all that follows the detector."""
    with Detector(Bundle.open(bundle)) as detector:
        for cutout in unicamp_cutouts(shared_data):
            ground = np.full((256, 256, 3), 110, np.uint8)
            paste(ground, cutout, (128, 128), 36)
            if len(detector.detect(ground, 2, min_score=0.6)) == 1:
                yield cutout


def distance_m(person, lat, lon):
    return Geod(ellps="WGS84").inv(person.lon, person.lat, lon, lat)[2]


def boxes_on(person, detections):
    return [
        row
        for row in detections
        if row["file_name"] in person.pixels
        and np.linalg.norm(
            np.add(row["bbox"][:2], np.divide(row["bbox"][2:], 2)) - person.pixels[row["file_name"]]
        )
        < 30
    ]


def open_hit(page, name):
    page.get_by_label("Find a hit by name").fill(name)
    page.get_by_role("region", name="Hits").locator(
        "button.hit", has=page.get_by_text(name, exact=True)
    ).click()
    panel = page.get_by_role("region", name="The open hit")
    expect(panel.get_by_role("heading", name=name, exact=True)).to_be_visible(timeout=PATIENCE_MS)
    panel.get_by_role("heading", name="Position").wait_for()
    return panel


def test_people_in_a_real_flight_become_hits_that_outlast_a_restart(shared_data, coco_bundle, tmp_path):
    people = write_flight(
        shared_data, tmp_path / "card", list(islice(clear_people(shared_data, coco_bundle), 6))
    )
    with running_station(tmp_path / "station") as station, browser_page(station) as page:
        page.get_by_text("No hits yet").wait_for()
        options = (
            "--model",
            coco_bundle,
            "--dem",
            shared_data / "flight/tuniu/dsm.tif",
            "--station",
            station.url,
        )
        skysweep("scan", tmp_path / "card", "--out", tmp_path / "first", *options)
        detections = json.loads((tmp_path / "first/detections.json").read_bytes())

        hits = station.hits()
        assert len(hits) == json.loads((tmp_path / "first/summary.json").read_bytes())["hits"]
        for person in people:
            (hit,) = (hit for hit in hits if distance_m(person, hit["lat"], hit["lon"]) < 2 * hit["radius_m"])
            assert hit["sightings"] == len(boxes_on(person, detections))
            # The page was open before the scan, so it learnt of this hit from the live feed.
            panel = open_hit(page, hit["name"])
            shown = panel.inner_text()
            lat, lon = map(float, re.search(r"(-?\d+\.\d{5,}), (-?\d+\.\d{5,})", shown).groups())
            radius_m = float(re.search(r"Within\D+([\d.]+)\sm", shown, re.IGNORECASE)[1])
            assert distance_m(person, lat, lon) <= min(radius_m, hit["radius_m"]) < 15
            for title in ("Close up", "Surroundings"):
                picture = panel.get_by_alt_text(f"{title} of {hit['name']}")
                assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") >= 128
        assert sum(hit["sightings"] > 1 for hit in hits) >= 3

        with page.expect_response("**/verdicts") as verdict:
            panel.get_by_role("button", name="Person", exact=True).click()
        assert verdict.value.ok
        station.restart()
        skysweep("scan", tmp_path / "card", "--out", tmp_path / "second", *options)
        after = {again["id"]: again for again in station.hits()}
        assert {key: again["sightings"] for key, again in after.items()} == {
            h["id"]: h["sightings"] for h in hits
        }
        assert [key for key, again in after.items() if again["verdict"] == "person"] == [hit["id"]]
        page.reload()
        page.get_by_role("button", name=re.compile(r"\d+ All")).click()
        confirmed = open_hit(page, hit["name"]).get_by_role("button", name="Person", exact=True)
        expect(confirmed).to_have_attribute("aria-pressed", "true")
