"""Recall in synthetic patchy fog with sensor noise, with the fog stage off and on."""

import argparse

from support.outside_data import DATA

from edge_agent.pipeline.fog import see_through_fog
from fog_pipeline.synthesis import DENSITIES, add_fog
from harmonizer_training.datasets.labelled import read_split
from harmonizer_training.evaluation.measure import Measurement, SearchedImage
from harmonizer_training.pictures.files import read_image
from sweep_core.inference.detector import Detector
from sweep_core.inference.library import choose_bundle
from sweep_core.records.frame import Frame

SETS = {"unicamp": "test", "crops": "val", "overhead": "val"}
FOGS = {"none": 1, **DENSITIES}
NOISE_SIGMA = 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a bundle's name or folder; the default one if left out")
    parser.add_argument(
        "--people", choices=SETS, default="unicamp", help="choose settings only on the others"
    )
    parser.add_argument("--fog", choices=FOGS, nargs="+", default=list(FOGS))
    options = parser.parse_args()
    labelled = read_split(DATA / "people" / options.people, SETS[options.people])
    with Detector(choose_bundle(options.model)) as detector:
        print(f"{detector.bundle.label}: fog | gate fires | recall off | on | false boxes a frame off | on")
        for name in options.fog:
            off, on, fired, transmission = [], [], 0, FOGS[name]
            for seed, truth in enumerate(labelled):
                image = read_image(truth.path)
                if transmission < 1:
                    image = add_fog(image, transmission, patchiness=0.35, seed=seed, noise_sigma=NOISE_SIGMA)
                view = see_through_fog(Frame("0" * 16, image, truth.path.name))
                fired += view.haze > 0
                off.append(SearchedImage(truth, detector.detect(image)))
                tiles = detector.plan((0, 0, truth.width, truth.height))
                on.append(SearchedImage(truth, view.search(detector, tiles, None)) if view.haze else off[-1])
            points = [Measurement(images).at(detector.bundle.manifest.threshold) for images in (off, on)]
            recalls = " | ".join(f"{point.recall:.3f}" for point in points)
            false = " | ".join(f"{point.false_alarms_per_frame:.1f}" for point in points)
            print(f"{name} | {fired} of {len(labelled)} | {recalls} | {false}", flush=True)


if __name__ == "__main__":
    main()
