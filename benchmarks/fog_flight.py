"""Simulated foggy flights: a waving figure with the fog stage off and on, and an empty site."""

import argparse
from dataclasses import replace
from types import SimpleNamespace

from support.detectors import red_blob_detector

from edge_agent.pipeline.fog_stage import FogFindings
from edge_agent.pipeline.search import FrameSearch
from edge_agent.pipeline.stream import StreamSearch
from fog_pipeline.haze import CLEAR
from fog_pipeline.synthesis import DENSITIES, add_fog
from skysweep.simulator.flight import SimulatedFlight
from skysweep.simulator.site import generate_site
from sweep_core.inference.detector import Detector
from sweep_core.inference.library import choose_bundle

NEAR_PX = 40
FRAMES_PER_S = 10


def foggy_frames(flight, transmission, frames_per_s=FRAMES_PER_S):
    """The fog banks drift across the picture at half the speed of the ground."""
    for frame, viewpoint in flight.frames(frames_per_s):
        drift = (0, 0.07 * frame.stream_time_s)
        fog = {"patchiness": 0.3, "seed": flight.site.seed, "drift": drift}
        yield (
            replace(
                frame, image=add_fog(frame.image, transmission, noise_sigma=2, noise_seed=frame.index, **fog)
            ),
            viewpoint,
        )


def search_all(stream, frames):
    """The last revision of each sighting."""
    findings = [*map(stream.search, frames), stream.finish()]
    return list({sighting.id: sighting for found in findings for sighting in found.sightings}.values())


def first_pass(seed, transmission, frames_per_s=FRAMES_PER_S):
    """The frames that first hold the waving figure, and its pixel in each."""
    site = generate_site(seed, figures=0, decoys=4, fog=False, waving=True, area_size_m=(60, 40))
    flight, waver = SimulatedFlight(site), site.figures[-1]
    frames, places = [], {}
    for frame, viewpoint in foggy_frames(flight, transmission, frames_per_s):
        x, y = flight.camera.project(viewpoint, [(waver.east_m, waver.north_m)])[0]
        if 0 <= x < frame.image.shape[1] and 0 <= y < frame.image.shape[0]:
            frames.append(frame)
            places[frame.id] = (x, y)
        elif frames:
            break
    return frames, places


def kinds_at(sightings, places):
    """The kinds of those sightings that lie on the figure."""

    def is_near(look):
        (left, top, width, height), (x, y) = look.box, places[look.frame_id]
        return abs(complex(left + width / 2 - x, top + height / 2 - y)) < NEAR_PX

    return sorted({sighting.kind for sighting in sightings if any(map(is_near, sighting.looks))})


def fly_over_wavers(model, seeds, transmission):
    with Detector(choose_bundle(model)) as detector:
        for seed in seeds:
            frames, places = first_pass(seed, transmission)
            alone, helped = (StreamSearch(FrameSearch(detector)) for _ in range(2))
            alone._fog = SimpleNamespace(observe=lambda _: FogFindings(CLEAR))
            off, on = (kinds_at(search_all(stream, frames), places) or "missed" for stream in (alone, helped))
            print(f"site {seed}, in view for {len(frames)} frames: off {off}, on {on}", flush=True)


def fly_over_nobody(seed, transmission):
    """With a detector that is sure of nothing, so that no false movement hides under a person's box."""
    flight = SimulatedFlight(generate_site(seed, figures=0, fog=False))
    times_s = []

    def frames():
        for frame, _ in foggy_frames(flight, transmission):
            times_s.append(frame.stream_time_s)
            yield frame

    with red_blob_detector() as detector:
        sightings = search_all(StreamSearch(FrameSearch(detector, min_score=1)), frames())
    movements = sum(sighting.kind == "movement" for sighting in sightings)
    print(
        f"empty site {seed}: {movements} movement sightings in {times_s[-1] - times_s[0]:.0f} s", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a bundle's name or folder; the default one if left out")
    parser.add_argument("--fog", choices=DENSITIES, default="dense")
    parser.add_argument("--wavers", type=int, nargs="*", default=range(11, 17), help="the sites' seeds")
    parser.add_argument("--empty", type=int, nargs="*", default=[21], help="the sites' seeds")
    options = parser.parse_args()
    if options.wavers:
        fly_over_wavers(options.model, options.wavers, DENSITIES[options.fog])
    for seed in options.empty:
        fly_over_nobody(seed, DENSITIES[options.fog])


if __name__ == "__main__":
    main()
