"""Fine-tunes the COCO YOLOv5n with a frozen backbone, with the `yolov5` package and with Skysweep.

Both get the same images and one thread, and are scored by the same runtime. Each is timed in CPU seconds,
from the labelled files to the saved model, without its imports. The package needs an environment of its own:

    pip install yolov5 safetensors "setuptools<80" "huggingface_hub<0.25"
    python -m benchmarks.against_yolov5 --peer-python THAT_ENVIRONMENT/bin/python --work runs/against-yolov5

The package's finished run is kept in --work.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import torch
from support.outside_data import DATA

from harmonizer_training.datasets.labelled import read_split
from harmonizer_training.detector.settings import DetectorSettings, TrainingSet
from harmonizer_training.detector.training import train_detector
from harmonizer_training.evaluation.measure import search
from harmonizer_training.export.importing import import_model
from sweep_core.inference.bundle import Manifest
from sweep_core.inference.detector import Detector

WEIGHTS = DATA / "models" / "yolov5n-coco.safetensors"
CROPS = DATA / "people" / "crops"
CROP_PX = 384
SCORED_ON = (("crops", "val"), ("overhead", "test"), ("hit_uav", "test"))


def imported(weights, folder):
    return import_model(weights, folder, Manifest(name=folder.name), int8=False)


def peer(python, folder, epochs):
    timing = folder / "cpu_s.json"
    if not timing.exists():
        # A copy, because the package writes its label cache into the set.
        root = shutil.copytree(CROPS, folder / "crops", copy_function=shutil.copyfile, dirs_exist_ok=True)
        command = [python, Path(__file__).with_name("yolov5_peer.py"), WEIGHTS, root, folder, epochs, CROP_PX]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        subprocess.run(list(map(str, command)), env=one_thread, cwd=folder, check=True, stdout=sys.stderr)
    return imported(folder / "run/weights/last.pt", folder / "peer"), json.loads(timing.read_text())


def skysweep(folder, steps):
    began_s = time.process_time()
    settings = DetectorSettings(sets=[TrainingSet(path=CROPS)], start=str(WEIGHTS), steps=steps, device="cpu")
    return train_detector(settings, folder), time.process_time() - began_s


def show(label, bundle, cpu_s, peer_s):
    with Detector(bundle) as detector:
        # At the scale at which both were trained, thermal frames included.
        splits = (read_split(DATA / "people" / name, split) for name, split in SCORED_ON)
        scores = [f"{search(detector, images, scale=1).ap50:.3f}" for images in splits]
    timing = f"{cpu_s:.0f} | {peer_s / cpu_s:.1f}" if cpu_s else " | "
    print(f"| {label} | {timing} | {' | '.join(scores)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer-python", type=os.path.abspath, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--epochs", type=int, default=3, help="the package's")
    parser.add_argument("--steps", type=int, nargs="*", default=[100, 310], help="Skysweep's: a run for each")
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    work = options.work.resolve()

    theirs, peer_s = peer(options.peer_python, work / f"yolov5-{options.epochs}", options.epochs)
    columns = [f"AP50 on {name}/{split}" for name, split in SCORED_ON]
    print(f"| | CPU seconds | times as fast | {' | '.join(columns)} |\n{'|---' * (3 + len(columns))}|")
    show("COCO weights", imported(WEIGHTS, work / "coco"), 0, peer_s)
    show(f"yolov5, {options.epochs} epochs", theirs, peer_s, peer_s)
    for steps in options.steps:
        show(f"Skysweep, {steps} steps", *skysweep(work / f"skysweep-{steps}", steps), peer_s)


if __name__ == "__main__":
    main()
