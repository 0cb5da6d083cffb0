"""The paper's rows A, B, G and F: what composites, blending and harmonizing do for the COCO YOLOv5n.

    python -m benchmarks.composite_ablation --work runs/ablation

No real person is trained on. Finished steps are kept in --work, so a run can be stopped and started again.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from support.outside_data import DATA

from benchmarks.half_covered import write_half_covered
from harmonizer_training.composites.backgrounds import list_backgrounds, load_ground
from harmonizer_training.composites.compose import compose
from harmonizer_training.composites.settings import ComposeSettings
from harmonizer_training.datasets.labelled import LabelledImage, read_split
from harmonizer_training.detector.settings import COMPOSITES_START_SHARE, DetectorSettings, TrainingSet
from harmonizer_training.detector.training import train_detector
from harmonizer_training.evaluation.measure import search_parts
from harmonizer_training.export.bundling import export_bundle
from harmonizer_training.export.importing import import_model
from harmonizer_training.harmonizer.harmonize import harmonize
from harmonizer_training.harmonizer.settings import HarmonizerSettings, HarmonizeSettings
from harmonizer_training.harmonizer.training import train_harmonizer
from harmonizer_training.network import keep_class, load_weights
from harmonizer_training.pictures.files import read_image
from sweep_core.inference.bundle import Bundle, Manifest
from sweep_core.inference.detector import Detector

HELD_OUT_RUBBLE = ["quake_0?[05].jpg", "survey_*"]
WILDERNESS = ("web_", "heridal")
HARMONIZER = HarmonizerSettings(epochs=3, batch=4, base_channels=8, window_px=96, patch_px=48)
ROWS = {
    "A": "no fine-tuning",
    "B": "plain composites",
    "G": "B, blended",
    "F": "B, harmonized",
    "S": "B with decoys, matched light and dust: the defaults",
}
# Row B is the paper's plain paste, which leaves the harmonizer its whole job.
COMPOSED_WITH = {"B": {"match_light": 0, "dust_share": 0, "max_decoys": 0}, "S": {}}


class Ablation:
    def __init__(self, data: Path, work: Path, steps: int) -> None:
        self.data, self.work, self.steps = data, work, steps
        self.coco = data / "models" / "yolov5n-coco.safetensors"
        self.tests = self._test_sets()

    def once(self, name: str, make: Callable[[Path], object]) -> Path:
        out, stamp = self.work / name, self.work / f"{name}.done"
        if not stamp.exists():
            began_s = time.process_time()
            make(out)
            stamp.touch()
            print(f"{name}: {time.process_time() - began_s:.0f} CPU-s", file=sys.stderr)
        return out

    def _test_sets(self) -> dict[str, list[LabelledImage]]:
        crops = self.data / "people" / "crops"
        # The settings were chosen on the val split, whose scenes are others.
        unseen = read_split(crops, "train")
        # Searching them all would take longer than the training.
        frames = [frame for frame in unseen if frame.path.name.startswith(WILDERNESS)][::2]
        streets = [frame for frame in unseen if frame.path.name.startswith("visdrone")][::10]
        backgrounds = list_backgrounds([self.data / "composite" / "rubble"])
        rubble = [load_ground(one) for one in backgrounds if any(map(one.matches, HELD_OUT_RUBBLE))]
        covered = self.once("half-covered", lambda out: write_half_covered(frames, rubble, out))
        return {"open ground": frames, "half covered": read_split(covered, "test"), "streets": streets}

    def training_set(self, row: str) -> Path:
        if row in COMPOSED_WITH:
            sources = self.data / "composite"
            settings = ComposeSettings(
                people=[sources / "parts_ccp", sources / "parts_lip"],
                backgrounds=[sources / "rubble", sources / "terrain"],
                exclude=[*HELD_OUT_RUBBLE, "copr_*"],
                sites=["caliterra_*"],
                images={"train": 720, "val": 96},
                size_px=256,
                aerial_share=1,
                person_px=(16, 90),
                **COMPOSED_WITH[row],
            )
            return self.once(f"set-{row}", lambda out: compose(settings, out, workers=1))
        plain = self.training_set("B")
        if row == "G":
            return self.once("set-G", lambda out: harmonize(HarmonizeSettings(method="blend"), plain, out))
        harmonizer = self.once("harmonizer", lambda out: train_harmonizer(HARMONIZER, plain, out))
        return self.once("set-F", lambda out: harmonize(HarmonizeSettings(), plain, out, harmonizer))

    def bundle(self, row: str, seed: int, start_share: float) -> Path:
        if row == "A":
            return self.once("A", lambda out: import_model(self.coco, out, Manifest(name="coco"), int8=False))
        sets = [TrainingSet(path=self.training_set(row), spectrum="colour")]
        settings = DetectorSettings(
            sets=sets, start=str(self.coco), steps=self.steps, seed=seed, start_share=0
        )
        tuned = self.once(f"{row}-{seed}-{self.steps}", lambda out: train_detector(settings, out))
        if not start_share:
            return tuned

        def average(out: Path) -> None:
            """Gives what training with that `start_share` would, without training again."""
            start, network = (
                keep_class(load_weights(self.coco)),
                load_weights(Bundle.open(tuned).weights_path),
            )
            pairs = zip(network.state_dict().values(), start.state_dict().values(), strict=True)
            for learnt, before in pairs:
                if learnt.is_floating_point():
                    learnt.lerp_(before, start_share)
            export_bundle(network, out, Manifest(name=out.name))

        return self.once(f"{tuned.name}-{start_share}", average)

    def scores(self, row: str, seed: int, start_share: float) -> list[tuple[float, float, float]]:
        """AP, AP50 and AP30 on each test set."""
        folder = self.bundle(row, seed, start_share)

        def measure(out: Path) -> None:
            with Detector(Bundle.open(folder), threads=torch.get_num_threads()) as detector:
                results = search_parts(detector, self.tests)
            out.write_text(json.dumps([(result.ap, result.ap50, result.ap30) for result in results.values()]))

        return json.loads(self.once(f"{folder.name}.json", measure).read_text())


def appearance(frames: list[LabelledImage]) -> tuple[float, float]:
    """How far people stand out from the ground round them, in Lab: the medians in lightness and in colour.

    Real people have no masks, so for every set a person is the third of their box that stands out most.
    """
    differences = []
    for frame in frames:
        lab = cv2.cvtColor(read_image(frame.path) * np.float32(1 / 255), cv2.COLOR_BGR2Lab)
        for left, top, right, bottom in np.rint(frame.xyxy).astype(int):
            reach = max(right - left, bottom - top) // 2 + 1
            around = lab[max(top - reach, 0) : bottom + reach, max(left - reach, 0) : right + reach]
            offsets = lab[top:bottom, left:right].reshape(-1, 3) - np.median(around.reshape(-1, 3), axis=0)
            if len(offsets):
                distances = np.linalg.norm(offsets, axis=1)
                person = offsets[distances >= np.quantile(distances, 2 / 3)]
                differences.append((np.abs(person[:, 0]).mean(), np.hypot(*person[:, 1:].T).mean()))
    return tuple(np.median(differences, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--rows", default="ABGFS", help="; ".join(f"{row}: {ROWS[row]}" for row in ROWS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    cv2.setNumThreads(torch.get_num_threads())
    arguments.work.mkdir(parents=True, exist_ok=True)
    ablation = Ablation(arguments.data, arguments.work, arguments.steps)

    counts = [f"{name}: {sum(len(f.xyxy) for f in frames)} people" for name, frames in ablation.tests.items()]
    print(f"AP / AP50 / AP30 in percent: mean of {arguments.seeds} seeds (the AP50 of each)")
    print(
        "| row | trained on | start's share |", " | ".join(counts), "|\n" + "|---" * (3 + len(counts)) + "|"
    )
    for row in arguments.rows:
        for share in [1] if row == "A" else [0, COMPOSITES_START_SHARE]:
            seeds = range(1 if row == "A" else arguments.seeds)
            runs = 100 * np.array([ablation.scores(row, seed, share) for seed in seeds])
            cells = [
                f"{ap.mean():.1f} / {ap50.mean():.1f} / {ap30.mean():.1f} "
                f"({', '.join(map('{:.1f}'.format, ap50))})"
                for ap, ap50, ap30 in runs.transpose(1, 2, 0)
            ]
            print(f"| {row} | {ROWS[row]} | {share} |", " | ".join(cells), "|", flush=True)

    print("\n| people | lightness against the ground | colour against the ground |\n|---|---|---|")
    sets = {row: read_split(ablation.training_set(row), "val") for row in arguments.rows if row != "A"}
    for name, frames in {"real": ablation.tests["open ground"], **sets}.items():
        print("| {} | {:.1f} | {:.1f} |".format(name, *appearance(frames)))


if __name__ == "__main__":
    main()
