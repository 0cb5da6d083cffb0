"""A YOLOv5l, overfitted to a few small composites, through train, export, deploy and `edge` to a hit.

    python -m benchmarks.whole_chain [--size l] [--work FOLDER]

Every stage after the composites is the real command. With --work, finished stages are not run again.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tomli_w
from sqlalchemy import select
from support.cli import SKYSWEEP
from support.networks import untrained_network

from edge_agent.live.doctor.verdict import comes_true
from gcs_server.station import Station
from gcs_server.storage import tables
from harmonizer_training.composites.compose import compose
from harmonizer_training.composites.drawn import draw_inputs
from harmonizer_training.composites.settings import ComposeSettings
from harmonizer_training.datasets.labelled import read_split
from harmonizer_training.network import save_weights
from harmonizer_training.pictures.files import read_image
from sweep_core.inference.boxes import pairwise_iou
from sweep_core.inference.bundle import Bundle
from sweep_core.records.sighting import Sighting

SIDE_PX = 96
COMPOSITES = 24
PHOTOS = 6
PATIENCE_S = 1800


def run(*arguments, statuses=(0,)):
    print("$ skysweep", *arguments, flush=True)
    status = subprocess.run([*SKYSWEEP, *map(str, arguments)]).returncode
    assert status in statuses, f"exit status {status}"


def make_composites(work):
    people, backgrounds = draw_inputs(work / "drawn", people=8, backgrounds=3)
    plain = dict.fromkeys(("empty", "debris", "dust", "low_light", "motion_blur", "fog"), 0)
    settings = ComposeSettings(
        people=[people],
        backgrounds=[backgrounds],
        images={"train": COMPOSITES},
        size_px=SIDE_PX,
        person_px=(34, 44),
        groups={"full_body": 1},
        aerial_share=1,
        upright_share=1,
        max_people=1,
        max_decoys=0,
        match_light=0,
        plates=False,
        **{f"{name}_share": share for name, share in plain.items()},
    )
    compose(settings, work / "composites", workers=1)


def train(work, images, size, steps):
    # The official weights need the internet, so the frozen backbone is a random one.
    pictures = np.stack([read_image(image.path) for image in images[:8]])
    save_weights(untrained_network(size, pictures), start := work / "start.safetensors")
    options = f"--steps {steps} --batch 12 --mosaic-px 64 --learning-rate 0.004 --checkpoint-steps {steps}"
    places = work / "composites", "--start-from", start, "--start-share", 0, "--out", work / f"yolov5{size}"
    run("train", "detector", *places, *options.split())


def fly(work, bundle, images):
    shutil.rmtree(field := work / "field", ignore_errors=True)
    (field / "photos").mkdir(parents=True)
    data, config = ("--data", field / "station"), field / "hawk.toml"
    serve = [*SKYSWEEP, "station", "--port", "0", *map(str, data)]
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            with Station(field / "station") as station:
                with station.database.read() as session:
                    url = session.setting("url")
                settings = {
                    "camera": {"source": "photos", "resolution": [SIDE_PX, SIDE_PX]},
                    "storage": {"folder": "aboard"},
                }
                config.write_text(station.fleet.add("Hawk", url).to_toml() + tomli_w.dumps(settings), "utf-8")
                with subprocess.Popen([*SKYSWEEP, "edge", "--config", str(config)]) as agent:
                    try:
                        run("model", "deploy", bundle.folder, "--all", "--wait", PATIENCE_S, *data)
                        return sightings_of(images, field / "photos", station)
                    finally:
                        agent.terminate()
        finally:
            server.terminate()


def sightings_of(images, photos, station):
    def all_searched():
        journal = photos.parent / "aboard" / "searched-photos.txt"
        if not journal.exists() or len(journal.read_text("utf-8").splitlines()) < len(images):
            return False
        status = station.fleet.all()[0].status
        return status.frame_age_s is not None and not status.frames_per_s and not status.sightings_aboard

    for image in images:
        shutil.copy(image.path, photos)
    assert comes_true(all_searched, PATIENCE_S)
    with station.database.read() as session:
        in_hits = session.scalars(select(tables.Sighting.record).where(tables.Sighting.hit_id.is_not(None)))
        return [Sighting.model_validate_json(record) for record in in_hits]


def chain(work, size, steps):
    if not (work / "composites").exists():
        make_composites(work)
    images, folder = read_split(work / "composites", "train"), work / f"yolov5{size}"
    if not folder.exists():
        train(work, images, size, steps)
    if not Bundle.open(folder).manifest.accuracy:
        # 3 says that a variant was refused, which leaves the bundle sound.
        run("model", "export", folder, "--data", work / "composites", "--split", "train", statuses=(0, 3))
    bundle = Bundle.open(folder)
    sightings, found = fly(work, bundle, images[:PHOTOS]), 0
    assert {sighting.model for sighting in sightings} == {bundle.label}
    for image in images[:PHOTOS]:
        boxes = [one.looks[0].box for one in sightings if one.looks[0].frame_name == image.path.name]
        xyxy = np.array([(x, y, x + width, y + height) for x, y, width, height in boxes]).reshape(-1, 4)
        found += int((pairwise_iou(image.xyxy, xyxy).max(axis=1, initial=0) >= 0.3).sum())
    people = sum(len(image.xyxy) for image in images[:PHOTOS])
    print(f"{bundle.label}: {len(sightings)} hits at the station, on {found} of the {people} people")
    assert found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", default="l", choices=list("nsmlx"))
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        chain((options.work or Path(scratch)).resolve(), options.size, options.steps)


if __name__ == "__main__":
    main()
