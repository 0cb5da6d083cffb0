"""Plots of recall against false alarms, and sheets of the people missed and the false alarms."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from harmonizer_training.datasets.labelled import LabelledImage
from harmonizer_training.evaluation.measure import Measurement
from harmonizer_training.evaluation.report import SIZES_PX
from harmonizer_training.pictures.files import Pixels
from harmonizer_training.pictures.sheets import write_sheet

_COLUMNS = 12
_MOST_TILES = 8 * _COLUMNS
_TILE_PX = 128
_TICKS = (0, 0.25, 0.5, 1, 2, 5, 10, 20, 50, 100, 300, 1000, 10_000)

Marked = tuple[LabelledImage, NDArray[np.float32], float]
"""An image, a box in it, and its score."""


def plot_recall(measurement: Measurement, threshold: float, min_score: float, title: str, path: Path) -> None:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, span in {"everybody": (0, np.inf), **SIZES_PX}.items():
        if count := measurement.sized(span).sum():
            points = [measurement.at(score, span) for score in np.linspace(min_score, 1, 200).tolist()]
            (line,) = axes.plot(
                [point.false_alarms_per_frame for point in points],
                [point.recall for point in points],
                label=f"{name} ({count})",
                linewidth=2.5 if name == "everybody" else 1.2,
            )
            chosen = measurement.at(threshold, span)
            axes.plot(chosen.false_alarms_per_frame, chosen.recall, "o", color=line.get_color())
    axes.set_xscale("symlog", linthresh=1)
    most = max(measurement.at(min_score).false_alarms_per_frame, 1)
    axes.set_xticks([tick for tick in _TICKS if tick <= most])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="False alarms a frame", ylabel="Share of people found", xlim=(0, None), ylim=(0, 1.02))
    axes.set_title(f"{title}\nDots mark the threshold, {threshold:g}", parse_math=False)
    axes.grid(alpha=0.3)
    figure.legend(title="Length of person", loc="outside right center")
    figure.savefig(path, dpi=110)


def misses(measurement: Measurement, threshold: float) -> list[Marked]:
    """Largest first, as those are the least excusable."""
    missed = [
        (image.truth, box, float(score))
        for image in measurement.images
        for box, score in zip(image.truth.xyxy, image.matches.person_scores, strict=True)
        if score < threshold
    ]
    return sorted(missed, key=lambda miss: -float((miss[1][2:] - miss[1][:2]).max()))


def false_alarms(measurement: Measurement, threshold: float) -> list[Marked]:
    """Most confident first."""
    alarms = [
        (image.truth, box, float(score))
        for image in measurement.images
        for box, score in zip(image.matches.false.xyxy, image.matches.false.scores, strict=True)
        if score >= threshold
    ]
    return sorted(alarms, key=lambda alarm: -alarm[2])


def write_marked_sheet(marked: Sequence[Marked], path: Path) -> None:
    shown, tiles = marked[:_MOST_TILES], {}
    for image in {image.path: image for image, _, _ in shown}.values():
        pixels = image.read()
        for place, (source, box, score) in enumerate(shown):
            if source.path == image.path:
                tiles[place] = _tile(pixels, box, score)
    if tiles:
        write_sheet(path, [tiles[place] for place in sorted(tiles)], _COLUMNS, _TILE_PX)


def _tile(image: Pixels, box: NDArray[np.float32], score: float) -> Pixels:
    zoom = _TILE_PX / max(2 * float((box[2:] - box[:2]).max()), 48)
    shift = _TILE_PX / 2 - zoom * (box[:2] + box[2:]) / 2
    tile = cv2.warpAffine(image, np.column_stack([zoom * np.eye(2), shift]), (_TILE_PX, _TILE_PX))
    corner, opposite = np.rint(box.reshape(2, 2) * zoom + shift).astype(int).tolist()
    cv2.rectangle(tile, corner, opposite, (0, 255, 255))
    for colour, thickness in (((0, 0, 0), 3), ((255, 255, 255), 1)):
        cv2.putText(
            tile, f"{score:.2f}", (3, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, thickness, cv2.LINE_AA
        )
    return tile
