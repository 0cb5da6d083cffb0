"""The calls that `benchmarks.figures` times. Each writes its input for a scale of 1 or 10."""

import json
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from rasterio.transform import Affine
from support import flights
from support.cli import skysweep
from support.deliveries import picture
from support.outside_data import DATA
from support.sightings import sighting

from benchmarks.fog_scenes import flight
from benchmarks.geolocation import FLIGHTS
from benchmarks.sources import decode_with_pyav, read_with_pymavlink, write_card, write_long_log
from edge_agent.delivery.outbox import Outbox
from gcs_server.station import Station
from gcs_server.web.server import StationServer

WEIGHTS = DATA / "models" / "yolov5n-coco.safetensors"
UNICAMP = DATA / "people" / "unicamp" / "images" / "test"


@dataclass(frozen=True)
class Call:
    """Paths count from the workload's own folder. `coco` is a bundle that every folder has."""

    arguments: str
    usual: str = ""
    """The input at scale 1. A call without it has no size, and is timed once."""
    peer: tuple[str, Callable[[], Callable[[], object]]] | None = None
    """Its name, and what loads it and returns the work to time."""


def scan(folder: Path, scale: int) -> Iterator[Call]:
    photos = _copies(sorted(UNICAMP.iterdir()), folder / "4k", scale)

    def sahi():
        from benchmarks import sahi_peer

        return partial(sahi_peer.search, sahi_peer.openvino_network(WEIGHTS), photos, 0.05)

    options = "--out out --model coco"
    yield Call(f"scan 4k {options} --min-score 0.05", "1 4K photo", ("SAHI on OpenVINO", sahi))
    write_card(folder / "card", 5 * scale)
    yield Call(f"scan card {options}", "5 small overlapping photos")
    shots = [flights.Shot(0, step / 3 - 100, 8) for step in range(15 * scale)]
    ground = cv2.resize(cv2.imread(str(photos[0])), (1280, 720))
    flights.write_video(folder / "a.mp4", (np.roll(ground, 36 * n, axis=0) for n in range(len(shots))), 30)
    flights.write_srt(folder / "a.srt", [flights.subtitle(shot, 0) for shot in shots], 30)
    yield Call(
        f"scan a.mp4 {options}",
        "15 frames of 720p",
        ("PyAV, decoding only", lambda: partial(decode_with_pyav, folder / "a.mp4")),
    )


def geolocation(folder: Path, scale: int) -> Iterator[Call]:
    for name in ("tuniu", "cuav"):
        (folder / name).symlink_to(FLIGHTS / name)
    _repeat_rows(FLIGHTS / "tuniu" / "points.csv", folder / "points.csv", 10 * scale)
    yield Call("locate points.csv --images tuniu --dem tuniu/dsm.tif", "1,000 points")
    _repeat_rows(FLIGHTS / "cuav" / "marker.csv", folder / "clicks.csv", scale)
    yield Call("calibrate clicks.csv --images cuav --camera cuav/params_half.json", "6 clicks")
    log = write_long_log(folder / "a.tlog", 1_000_000 * scale)
    yield Call("inspect a.tlog", "1 MB", ("pymavlink", lambda: partial(read_with_pymavlink, log)))
    log = flights.write_dataflash(folder / "a.bin", seconds=100 * scale)
    yield Call("inspect a.bin", "1,000 positions", ("pymavlink", lambda: partial(read_with_pymavlink, log)))
    cue = flights.subtitle(flights.Shot(0, 0, 60), 0)
    flights.write_srt(folder / "a.srt", [cue] * 1800 * scale, 30)
    yield Call("inspect a.srt", "1 minute at 30 Hz")
    yield Call("inspect tuniu/100_0005_0018.tif")


def terrain_and_plans(folder: Path, scale: int) -> Iterator[Call]:
    heights = np.random.default_rng(0).normal(500, 1, (600, 600)).astype(np.float32)
    for east in range(8, 8 + scale):
        name = f"Copernicus_DSM_COG_10_N47_00_E{east:03}_00_DEM"
        (folder / name).mkdir()
        flights.write_terrain(
            folder / name / f"{name}.tif", heights, Affine(1 / 600, 0, east, 0, -1 / 600, 48)
        )
    _write_box(folder / "wide.geojson", scale - 0.8, 0.01)

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ["SKYSWEEP_TERRAIN_SOURCE"] = f"http://127.0.0.1:{server.server_port}"
        yield Call("prepare wide.geojson", "1 small tile, on loopback")
        server.shutdown()
    _write_box(folder / "area.geojson", 0.0133 * scale**0.5, 0.009 * scale**0.5)
    yield Call(
        "plan area.geojson --out a.plan --obstacle-height 20 --height 60 --endurance 40", "1 km², on terrain"
    )


def fog(folder: Path, scale: int) -> Iterator[Call]:
    _copies(sorted(DATA.glob("fog/photos/test/*/*.jpg")), folder / "photos", 20 * scale)
    yield Call("fog haze photos", "20 photos")
    (folder / "frames").mkdir()
    ground = cv2.imread(str(FLIGHTS / "brighton" / "DJI_0020.JPG"))
    for number, (image, _) in enumerate(flight(ground, 5 * scale)):
        cv2.imwrite(str(folder / "frames" / f"{number:04}.jpg"), image)

    if scale == 1:  # Its loops are compiled on first use.
        skysweep("fog", "motion", "frames", "--out", "first", "--no-video", cwd=folder)

    def knn():
        subtractor = cv2.createBackgroundSubtractorKNN()
        for path in sorted((folder / "frames").iterdir()):
            cv2.imwrite(str(folder / "knn.png"), subtractor.apply(cv2.imread(str(path))))

    yield Call("fog motion frames --out masks --no-video", "5 frames of 720p", ("OpenCV's KNN", lambda: knn))


def station(folder: Path, scale: int) -> Iterator[Call]:
    with Outbox(folder / "outbox.sqlite", reserve_bytes=0) as outbox:
        seen = [sighting(60 * (number % 40), 60 * (number // 40)) for number in range(100 * scale)]
        outbox.add(seen, [picture(one) for one in seen])
    yield Call("outbox show outbox.sqlite", "100 sightings")
    with Station(folder / "data") as opened, StationServer(opened) as server:
        (folder / "hawk.toml").write_text(opened.fleet.add("Hawk", server.url).to_toml(), "utf-8")
        yield Call("outbox import outbox.sqlite --config hawk.toml", "100 sightings")
        yield Call("backup saved --data data", "100 sightings")
    yield Call("restore saved --data restored", "100 sightings")
    for call in (
        "sign-in",
        "aircraft add Kite",
        "aircraft list",
        "aircraft revoke Kite",
        "model upload coco",
        "model fleet",
        "model card yolov5n-coco",
        "model remove yolov5n-coco",
    ):
        yield Call(f"{call} --data data")


def models(folder: Path, scale: int) -> Iterator[Call]:
    yield from map(Call, ("--help", "model list", "model use coco", "doctor"))
    shutil.copytree(folder / "coco", folder / "copy")
    yield Call("model canaries copy")
    for name in ("parts_ccp", "terrain"):
        (folder / name).symlink_to(DATA / "composite" / name)
    sources = "--people parts_ccp --backgrounds terrain"
    yield Call(f"train compose {sources} --out set --train {30 * scale}", "33 images")
    yield Call("train harmonize set --blend --out blended", "33 images")
    yield Call("train evaluate coco set --out measured --no-save", "3 images")
    yield Call(f"simulate frames --out rendered --count {scale}", "1 frame")


WORKLOADS = (scan, geolocation, terrain_and_plans, fog, station, models)


def _copies(sources: list[Path], folder: Path, count: int) -> list[Path]:
    folder.mkdir()
    for number, source in enumerate(islice(cycle(sources), count)):
        (folder / f"{number:04}{source.suffix}").symlink_to(source)
    return sorted(folder.iterdir())


def _repeat_rows(source: Path, path: Path, times: int) -> None:
    header, *rows = source.read_text("utf-8").splitlines()
    path.write_text("\n".join([header, *rows * times]), "utf-8")


def _write_box(path: Path, wide_deg: float, high_deg: float) -> None:
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * (wide_deg, high_deg) + (8.4, 47.4)
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [corners.tolist()]}), "utf-8")
