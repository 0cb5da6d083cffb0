"""How often the haze gate fires on pictures that it was not fitted on."""

from collections import defaultdict

import cv2
import numpy as np
from support.outside_data import DATA

from fog_pipeline.haze import HazeGate, measure_haze
from fog_pipeline.synthesis import DENSITIES, add_fog
from sweep_core.formats.pictures.video_file import VideoFile, upright

AERIAL = {
    "overhead": "people/overhead/images/test/*",
    "tiny": "people/tiny/images/test/*",
    "unicamp": "people/unicamp/images/test/*",
    "dunes": "composite/terrain/copr_*",
    "brighton": "flight/brighton/*.JPG",
    "cuav": "flight/cuav/*.jpg",
}


def report(label, judged):
    print(f"{label}: fires on {sum(haze.hazy for haze in judged)} of {len(judged)}")


def main():
    by_kind = defaultdict(list)
    for path in sorted(DATA.glob("fog/photos/test/*/*.jpg")):
        by_kind[path.stem.split("_")[0]].append(measure_haze(cv2.imread(str(path))))
    report("clear test photos", [haze for kind in by_kind if kind != "fog" for haze in by_kind[kind]])
    for kind, judged in by_kind.items():
        report(f"test photos of {kind}", judged)

    for path in sorted(DATA.glob("fog/videos/*.mp4")):
        gate = HazeGate()
        frames = VideoFile(path).frames()
        report(path.name, [gate.update(upright(frame), time_s) for _, time_s, frame in frames])
    for label, pattern in (
        ("traffic", "fog/sequences/traffic/frames/*"),
        ("thermal", "people/hit_uav/images/test/*"),
    ):
        report(label, [measure_haze(cv2.imread(str(path))) for path in DATA.glob(pattern)])

    fogged = defaultdict(list)
    for label, pattern in AERIAL.items():
        clear = []
        for seed, path in enumerate(sorted(DATA.glob(pattern))):
            image = cv2.imread(str(path))
            clear.append(measure_haze(image))
            # The gate samples a frame, so thinning a large one first changes only the time taken.
            image = np.ascontiguousarray(image[:: (step := max(1, image.shape[1] // 900)), ::step])
            for name, transmission in DENSITIES.items():
                veiled = add_fog(image, transmission, patchiness=0.35 * (seed % 2), seed=seed, noise_sigma=2)
                fogged[name].append(measure_haze(veiled))
        report(f"aerial, {label}", clear)
    for name, judged in fogged.items():
        report(f"aerial with {name} fog", judged)
        errors = [abs(haze.contrast_left - DENSITIES[name]) for haze in judged if haze.hazy]
        print(f"  mean error of the contrast left: {np.mean(errors):.3f}")


if __name__ == "__main__":
    main()
