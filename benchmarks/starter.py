"""The starter beside the COCO YOLOv5n on the real test splits, and its time beside a YOLOv5s.

python -m benchmarks.starter accuracy
python -m benchmarks.starter speed
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import torch
from support.accuracy import ap50
from support.cli import skysweep
from support.outside_data import DATA

from harmonizer_training.export.bundling import export_bundle
from harmonizer_training.network import Network
from sweep_core.inference.bundle import Manifest

PEOPLE = DATA / "people"


def scan(images, model, *options):
    with tempfile.TemporaryDirectory() as out:
        skysweep("scan", *images, "--out", out, "--model", model, *options)
        return [json.loads(Path(out, name).read_bytes()) for name in ("detections.json", "summary.json")]


def accuracy(model, scratch):
    skysweep("model", "import", DATA / "models" / "yolov5n-coco.safetensors", "--out", scratch)
    print("| test split | AP50 | AP50 of the COCO YOLOv5n |\n|---|---|---|")
    for name in ("unicamp", "overhead", "hit_uav"):
        images, truth = PEOPLE / name / "images" / "test", PEOPLE / name / "test.json"
        ours, theirs = (ap50(scan([images], one, "--min-score", 0.05)[0], truth) for one in (model, scratch))
        print(f"| {name} | {ours:.3f} | {theirs:.3f} |", flush=True)


def speed(model, scratch):
    # Random weights find nobody, so the threshold is set where the starter finds nobody either.
    torch.manual_seed(0)
    export_bundle(Network("s"), scratch, Manifest(name="yolov5s"))
    frames = sorted((PEOPLE / "unicamp" / "images" / "test").iterdir())[:2]
    rounds = [
        [
            scan(frames, one, "--min-score", 0.99, "--backend", "openvino-float")[1]["seconds"]
            for one in (model, scratch)
        ]
        for _ in range(2)
    ]
    ours, theirs = (statistics.mean(seconds) / len(frames) for seconds in zip(*rounds, strict=True))
    print(
        f"Seconds for each 4K frame: {ours:.2f}, and {theirs:.2f} for a YOLOv5s: {ours / theirs:.2f} times."
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["accuracy", "speed"])
    parser.add_argument("--model", default="starter")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"accuracy": accuracy, "speed": speed}[options.what](options.model, Path(scratch))


if __name__ == "__main__":
    main()
