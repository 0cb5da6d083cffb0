"""`skysweep train adapt`, from a reviewed incident to a test on ground that the incident never saw.

    python -m benchmarks.adaptation snow --work runs/adapt-snow     # two simulated snowy sites
    python -m benchmarks.adaptation real --work runs/adapt-real     # overhead/val, then overhead/test

The model searches the first part, a real station merges its sightings, the labels stand in for the
reviewers, and the station's archive goes to the command. Other options are passed on to it. The archive and
the test frames are kept in --work.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from datetime import datetime, timedelta, timezone
from itertools import product
from pathlib import Path

import numpy as np
from support.cli import SKYSWEEP
from support.incidents import reviewed_archive
from support.outside_data import DATA

from edge_agent.pipeline.search import FrameSearch
from harmonizer_training.adaptation.samples import Sample
from harmonizer_training.adaptation.site import write_set
from harmonizer_training.datasets.labelled import read_split
from harmonizer_training.evaluation.measure import search
from harmonizer_training.pictures.files import read_image
from skysweep.simulator.camera import SiteCamera, Viewpoint
from skysweep.simulator.labelled_frames import figure_boxes, write_labelled_frames
from skysweep.simulator.site import generate_site, lat_lon
from sweep_core.geo.lens import camera_from_fov
from sweep_core.inference.detector import Detector
from sweep_core.inference.library import choose_bundle
from sweep_core.records.base import derived_id
from sweep_core.records.frame import Frame
from sweep_core.records.pose import Pose
from sweep_core.search.pictures import keyframe_of

START = datetime(2026, 1, 1, tzinfo=timezone.utc)
WIDTH_PX, HEIGHT_PX, FOV_DEG, HEIGHT_M = 1280, 720, 60, 46
AREA_M = (160, 120)
OVERHEAD = DATA / "people" / "overhead"


def earlier_training(work):
    """What the starter's run would lend: real crops, simulated towns, and cut-outs."""
    towns = work / "towns"
    if not (towns / "done").exists():
        list(write_labelled_frames(towns, 80, 384, seed=0))
        (towns / "done").touch()
    return "--set", DATA / "people" / "crops", "--set", towns, "--people", DATA / "composite" / "parts_ccp"


def snowy_frames(seed, figures, overlap):
    """Nadir photos in a grid, with people about 41 px long, and the boxes of those in each."""
    site = generate_site(seed, figures=figures, fog=False, snow=True, area_size_m=AREA_M)
    camera = SiteCamera(site, WIDTH_PX, HEIGHT_PX, FOV_DEG)
    steps_m = np.array([WIDTH_PX, HEIGHT_PX]) * HEIGHT_M / camera.focal_px * (1 - overlap)
    counts = np.round(AREA_M / steps_m).astype(int)
    easts, norths = ((np.arange(n) - (n - 1) / 2) * step for n, step in zip(counts, steps_m, strict=True))
    for index, (north_m, east_m) in enumerate(product(norths, easts)):
        viewpoint, (lat, lon) = Viewpoint(east_m, north_m, HEIGHT_M), lat_lon(east_m, north_m)
        frame = Frame(
            derived_id(seed, index),
            camera.render(viewpoint, index),
            f"{index}.jpg",
            time=START + timedelta(seconds=3 * index),
            camera=camera_from_fov(WIDTH_PX, HEIGHT_PX, FOV_DEG),
            pose=Pose(lat=lat, lon=lon, height_above_takeoff_m=HEIGHT_M, yaw_deg=0, pitch_deg=-90),
        )
        yield frame, np.float32(figure_boxes(camera, viewpoint) * ([WIDTH_PX, HEIGHT_PX] * 2))


def real_frames():
    for index, image in enumerate(read_split(OVERHEAD, "val")):
        name, taken = image.path.name, START + timedelta(minutes=index)
        yield Frame(derived_id(name), read_image(image.path), name, time=taken), image.xyxy


def incident_archive(bundle, frames, folder):
    if not (folder / "incident.zip").exists():
        shutil.rmtree(folder, ignore_errors=True)
        with Detector(bundle) as detector:
            searching = FrameSearch(detector, picture_kinds=("crop",))
            searched = ((keyframe_of(frame), searching.search(frame), truth) for frame, truth in frames)
            _, verdicts = reviewed_archive(searched, folder)
        print(
            f"Incident: {verdicts.count('person')} hits confirmed, {verdicts.count('not_person')} dismissed"
        )
    return folder / "incident.zip"


def snowy_test_frames(seed, folder):
    if not (folder / "test.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        frames = snowy_frames(seed, figures=150, overlap=0)
        write_set([Sample(frame.image, truth, frame.time, None) for frame, truth in frames], folder, "test")
    return read_split(folder, "test")


def show(label, bundle, frames):
    threshold = bundle.manifest.threshold
    with Detector(bundle) as detector:
        result = search(detector, frames, min(threshold, 0.05))
    found, false = (
        int((scores >= threshold).sum()) for scores in (result.person_scores, result.false_scores)
    )
    people = len(result.person_scores)
    print(f"| {label} {bundle.label} | {threshold:g} | {found} of {people} | {false} | {result.ap50:.3f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("site", choices=["snow", "real"])
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--site-seed", type=int, default=11, help="The test site's is one more.")
    parser.add_argument("--bundle-only", action="store_true", help="No cut-outs, and no earlier sets.")
    options, passed_on = parser.parse_known_args()
    old, work, seed = choose_bundle(options.model), options.work, options.site_seed
    if options.site == "snow":
        frames = snowy_frames(seed, figures=24, overlap=0.2)
        tests = snowy_test_frames(seed + 1, work / f"test-{seed + 1}")
    else:
        frames, tests = real_frames(), read_split(OVERHEAD, "test")
    archive = incident_archive(old, frames, work / f"{options.site}-{seed}-{old.network_hash[:8]}")

    out = work / "adapted"
    shutil.rmtree(out, ignore_errors=True)
    command = [*SKYSWEEP, "train", "adapt", archive, "--model", old.folder, "--out", out, *passed_on]
    command += [] if options.bundle_only else earlier_training(work)
    sys.stdout.flush()
    began_s, began_cpu_s = time.monotonic(), sum(os.times()[2:4])
    status = subprocess.run(list(map(str, command)), check=False).returncode
    print(f"Took {time.monotonic() - began_s:.0f} s, and {sum(os.times()[2:4]) - began_cpu_s:.0f} s of CPU\n")
    if status not in (0, 1):
        sys.exit(status)

    print("| model | threshold | people found | false hits | AP50 |\n|---|---|---|---|---|")
    show("before:", old, tests)
    if status == 0:
        show("after:", choose_bundle(out), tests)
    else:
        show("refused, untuned:", choose_bundle(work / "adapted.training" / "candidate"), tests)


if __name__ == "__main__":
    main()
