"""`skysweep scan` beside SAHI: the same frames and weights, from files to results, in turns.

Both are timed with their model loaded. SAHI is also warmed up on one frame; each scan is a fresh
process, and its time includes writing the report.
"""

import argparse
import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

from support.accuracy import ap50
from support.cli import skysweep
from support.outside_data import DATA

from benchmarks import sahi_peer

MIN_SCORE = 0.05
BASELINE = "SAHI, OpenVINO"


def scan(folder, bundle, backend):
    with tempfile.TemporaryDirectory() as out:
        skysweep(
            "scan", folder, "--out", out, "--model", bundle, "--min-score", MIN_SCORE, "--backend", backend
        )
        rows, summary = (
            json.loads(Path(out, name).read_bytes()) for name in ("detections.json", "summary.json")
        )
    return rows, summary["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path, default=DATA / "models" / "yolov5n-coco.safetensors")
    parser.add_argument("--people", type=Path, default=DATA / "people" / "unicamp")
    parser.add_argument("--split", default="test")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--headline", action="store_true", help="Only the default scan and SAHI on OpenVINO.")
    options = parser.parse_args()
    folder = options.people / "images" / options.split
    photos = sorted(folder.iterdir())

    def sahi(network):
        sahi_peer.search(network, photos[:1], MIN_SCORE)
        return partial(sahi_peer.search, network, photos, MIN_SCORE)

    with tempfile.TemporaryDirectory() as bundle:
        skysweep("model", "import", options.weights, "--out", bundle)
        runners = {
            "Skysweep, default": partial(scan, folder, bundle, "auto"),
            BASELINE: sahi(sahi_peer.openvino_network(options.weights)),
        }
        if not options.headline:
            runners |= {
                "Skysweep, openvino-float": partial(scan, folder, bundle, "openvino-float"),
                "Skysweep, onnxruntime": partial(scan, folder, bundle, "onnxruntime"),
                "SAHI, PyTorch": sahi(sahi_peer.torch_network(options.weights)),
            }
        rounds = [{name: run() for name, run in runners.items()} for _ in range(options.rounds)]

    print("| | AP50 | frames per second | against SAHI on OpenVINO | least to most |\n|---|---|---|---|---|")
    for name in runners:
        accuracy = ap50(rounds[0][name][0], options.people / f"{options.split}.json")
        rate = len(photos) / statistics.median(results[name][1] for results in rounds)
        ratios = [results[BASELINE][1] / results[name][1] for results in rounds]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| {name} | {accuracy:.3f} | {rate:.2f} | {statistics.median(ratios):.2f} | {spread} |")


if __name__ == "__main__":
    main()
