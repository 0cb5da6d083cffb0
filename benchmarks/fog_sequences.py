"""Pixel F-score of the motion detector on the labelled sequences, beside OpenCV's MOG2 and KNN."""

import argparse
from dataclasses import replace
from itertools import product

import cv2
import numpy as np
from support.outside_data import DATA

from fog_pipeline.evaluation import find_sequences, score, score_masks, search
from fog_pipeline.masks import find_regions, paint
from fog_pipeline.settings import DEFAULT, PAPER

PEERS = {"MOG2": cv2.createBackgroundSubtractorMOG2, "KNN": cv2.createBackgroundSubtractorKNN}


def peer_score(name, sequence, cleaned=False):
    """With OpenCV's defaults. What it marks as shadow counts as moving, which scores better here."""
    subtractor = PEERS[name]()

    def mask_of(frame):
        moving = subtractor.apply(frame) > 0
        # For a mask of two values, half is the threshold that neither grows nor shrinks it.
        return paint(find_regions((~moving).astype(np.float32), 0.5), moving.shape) if cleaned else moving

    return score_masks(mask_of, sequence).f_score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--search", action="store_true", help="choose settings, leaving each sequence out")
    parser.add_argument("--ablate", action="store_true", help="undo each departure from the paper in turn")
    options = parser.parse_args()
    folders = find_sequences(DATA / "fog" / "sequences")
    sequences = [list(folder) for folder in folders]

    def row(label, f_scores):
        print(
            f"| {label} | " + " | ".join(f"{f:.3f}" for f in [*f_scores, np.mean(f_scores)]) + " |",
            flush=True,
        )

    print("| | " + " | ".join(folder.path.name for folder in folders) + " | mean |")
    variants = {"default": DEFAULT, "without depth": replace(DEFAULT, depth_weight=0), "paper": PAPER}
    if options.ablate:
        changed = [name for name in vars(PAPER) if getattr(PAPER, name) != getattr(DEFAULT, name)]
        undone = {name: getattr(PAPER, name) for name in changed if name not in ("threshold", "depth_weight")}
        variants = {f"{name} = {value}": replace(DEFAULT, **{name: value}) for name, value in undone.items()}
    if options.search:
        grid = product((0.19, 0.215, 0.24), (0.4, 0.6, 0.8))
        found = search([replace(DEFAULT, threshold=t, depth_weight=w) for t, w in grid], sequences)
        for settings, f_scores in zip(found.candidates, found.f_scores, strict=True):
            row(f"threshold {settings.threshold}, depth weight {settings.depth_weight}", f_scores)
        row("chosen on the other five", [f_score for _, f_score in found.held_out()])
        return
    for label, settings in variants.items():
        row(label, [score(settings, sequence).f_score for sequence in sequences])
    for name, cleaned in () if options.ablate else product(PEERS, (False, True)):
        row(name + ", cleaned" * cleaned, [peer_score(name, sequence, cleaned) for sequence in sequences])


if __name__ == "__main__":
    main()
