"""Frames per second of YOLOv5 n, s, m and l on each installed backend.

    python -m benchmarks.model_sizes make FOLDER
    python -m benchmarks.model_sizes time FOLDER

The weights are random, which costs a backend the same as trained ones and says nothing of accuracy.
"""

import argparse
from pathlib import Path

from harmonizer_training.export.probe_pictures import probe_picture
from sweep_core.errors import SkysweepError
from sweep_core.inference.backends import VARIANTS, installed_backends, open_backend, ways_to_run
from sweep_core.inference.bundle import Bundle, Manifest, variant_file
from sweep_core.inference.detector import Detector
from sweep_core.inference.speed import frames_per_s

SIZES = "nsml"


def make(folder):
    import onnx
    from support.networks import untrained_network

    from harmonizer_training.export.bundling import export_bundle
    from harmonizer_training.export.variants import MAKERS

    for size in SIZES:
        manifest = Manifest(name=f"yolov5{size}", threshold=0.99)
        bundle = export_bundle(untrained_network(size), folder / size, manifest)
        for variant in {variant for name in installed_backends() for variant in VARIANTS[name]}:
            model = MAKERS[variant](onnx.load(bundle.network_path), [probe_picture(64, 64)])
            onnx.save(model, bundle.folder / variant_file(variant))
        bundle.amended()


def time(folder, frame, seconds):
    rates = {}
    for size in SIZES:
        bundle = Bundle.open(folder / size)
        for backend, network in ways_to_run(bundle):
            try:
                with Detector(bundle, open_backend(backend, bundle, network=network)) as detector:
                    frames_per_s(detector, [frame], 0)
                    rate = f"{frames_per_s(detector, [frame], seconds):.1f}"
            except SkysweepError as error:
                rate = str(error)
            rates.setdefault(f"{backend}, {network.name}", []).append(rate)
    print(f"| Backend | {' | '.join(SIZES)} |\n|---|{'---|' * len(SIZES)}")
    for way, row in rates.items():
        print(f"| {way} | {' | '.join(row)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["make", "time"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--frame", type=int, nargs=2, default=(640, 640), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--seconds", type=float, default=1.5)
    options = parser.parse_args()
    if options.what == "make":
        make(options.folder)
    else:
        time(options.folder, probe_picture(*options.frame)[0], options.seconds)


if __name__ == "__main__":
    main()
