"""Ground-aware scheduling beside searching every frame: the detector's time, and who is found.

Both see the same 1280x720 frames at 30 a second, with the same model, threshold and tracker. The time is
CPU time inside the network on one thread, so other load changes it little.
"""

import argparse
import json
import time
from collections import Counter

import cv2
import numpy as np
from support.outside_data import DATA

from edge_agent.pipeline.search import FrameSearch
from edge_agent.pipeline.stream import StreamSearch
from skysweep.simulator.flight import SimulatedFlight
from skysweep.simulator.site import generate_site
from sweep_core.inference.detector import Detector
from sweep_core.inference.library import choose_bundle
from sweep_core.records.base import derived_id
from sweep_core.records.frame import Frame

UNICAMP = DATA / "people" / "unicamp"
WIDTH, HEIGHT, RATE_HZ = 1280, 720, 30
FRAMES_IN_VIEW = 100
NOISE_SIGMA = 2
FIGURE_REACH_PX = 30


class Stopwatch:
    """Wraps a backend. The first tile of each size is run twice, so that compiling is not counted."""

    def __init__(self, backend):
        self.seconds, self._run, self._compiled = 0.0, backend.run, set()
        backend.run = self.run

    def run(self, tiles):
        if tiles.shape not in self._compiled:
            self._compiled.add(tiles.shape)
            self._run(tiles)
        started_s = time.process_time()
        try:
            return self._run(tiles)
        finally:
            self.seconds += time.process_time() - started_s


def unicamp_passes(count):
    """A window slides across each photo, along the band with most people. It has no pose."""
    labels = json.loads((UNICAMP / "test.json").read_bytes())
    for entry in labels["images"][:count]:
        boxes = np.array([each["bbox"] for each in labels["annotations"] if each["image_id"] == entry["id"]])
        centres, reach_px = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:].max(axis=1) / 2
        tops = range(0, entry["height"] - HEIGHT + 1, 20)
        top = max(tops, key=lambda top: (abs(centres[:, 1] - top - HEIGHT / 2) < HEIGHT / 2 - reach_px).sum())
        yield entry["file_name"], _slide(entry["file_name"], top, centres, reach_px)


def _slide(name, top, centres, reach_px):
    photo = cv2.imread(str(UNICAMP / "images" / "test" / name))
    rng = np.random.default_rng(0)
    noise = rng.normal(0, NOISE_SIGMA, (2 * HEIGHT, WIDTH, 3)).round().astype(np.int16)
    for index, left in enumerate(np.arange(0, photo.shape[1] - WIDTH + 1, WIDTH / FRAMES_IN_VIEW)):
        view = cv2.warpAffine(photo, np.array([[1, 0, -left], [0, 1, -top]]), (WIDTH, HEIGHT))
        image = cv2.add(view, noise[rng.integers(HEIGHT) :][:HEIGHT], dtype=cv2.CV_8U)
        frame = Frame(derived_id(name, index), image, name, index, index / RATE_HZ)
        yield frame, centres - (left, top), reach_px


def simulated_flights(seeds):
    for seed in seeds:
        yield f"site {seed}", _fly(generate_site(seed, figures=8, decoys=16, area_size_m=(70, 28)))


def _fly(site):
    flight, places_m = SimulatedFlight(site), [(figure.east_m, figure.north_m) for figure in site.figures]
    for frame, viewpoint in flight.frames(RATE_HZ):
        yield frame, flight.camera.project(viewpoint, places_m), FIGURE_REACH_PX


def who(box, centres, reach_px):
    """The person that a box is on, or None."""
    apart = np.hypot(*(centres - (box[0] + box[2] / 2, box[1] + box[3] / 2)).T) / reach_px
    return int(apart.argmin()) if apart.min() < 1 else None


def compare(search, stopwatch, frames):
    streams = {"scheduled": StreamSearch(search), "every frame": StreamSearch(search, every_frame=True)}
    sightings, truths, in_view, tally = {way: {} for way in streams}, [], set(), Counter()
    for frame, centres, reach_px in frames:
        truths.append((centres, reach_px))
        in_view.update(np.flatnonzero(((centres > 0) & (centres < (WIDTH, HEIGHT))).all(axis=1)).tolist())
        for way, stream in streams.items():
            before_s, before_all_s = stopwatch.seconds, time.process_time()
            sightings[way].update((each.id, each) for each in stream.search(frame).sightings)
            tally[f"{way}: detector s"] += stopwatch.seconds - before_s
            tally[f"{way}: whole pipeline s"] += time.process_time() - before_all_s
    found = {}
    for way, stream in streams.items():
        sightings[way].update((each.id, each) for each in stream.finish().sightings)
        seen = [
            {who(look.box, *truths[look.frame_index]) for look in sighting.looks} - {None}
            for sighting in sightings[way].values()
        ]
        found[way] = set().union(*seen)
        tally[f"{way}: found"] = len(found[way])
        tally[f"{way}: sightings of people"] = sum(map(bool, seen))
        tally[f"{way}: other sightings"] = len(seen) - sum(map(bool, seen))
    tally["found by both"] = len(found["scheduled"] & found["every frame"])
    tally["people in view"], tally["frames"] = len(in_view), len(truths)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", choices=["unicamp", "simulated"])
    parser.add_argument("--model")
    parser.add_argument("--seeds", type=int, nargs="+", default=[8001, 8002, 8003])
    parser.add_argument("--photos", type=int, default=10)
    options = parser.parse_args()
    total = Counter()
    with Detector(choose_bundle(options.model), threads=1) as detector:
        stopwatch = Stopwatch(detector.backend)
        for name, frames in (
            unicamp_passes(options.photos) if options.video == "unicamp" else simulated_flights(options.seeds)
        ):
            tally = compare(FrameSearch(detector), stopwatch, frames)
            print(name, {key: round(value, 1) for key, value in tally.items()}, flush=True)
            total.update(tally)
    for key, value in sorted(total.items()):
        print(f"{key}: {value:.4g}")
    print(f"Detector time: {total['scheduled: detector s'] / total['every frame: detector s']:.1%}")


if __name__ == "__main__":
    main()
