"""Copies real labelled frames with one half of every person hidden under a slab of rubble."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harmonizer_training.composites.debris import cut_piece
from harmonizer_training.datasets.labelled import LabelledImage
from harmonizer_training.datasets.writing import ImageLabels, write_labels
from harmonizer_training.pictures.files import Pixels, write_picture


def write_half_covered(frames: Sequence[LabelledImage], rubble: Sequence[Pixels], out: Path) -> None:
    """The labels are the halves left in view. Each slab has a twin on empty ground, so it is no clue."""
    rng = np.random.default_rng(0)
    (out / "images" / "test").mkdir(parents=True, exist_ok=True)
    written = []
    for frame in frames:
        image = frame.read()
        halves = [_halve(box, rng) for box in frame.xyxy]
        shown = np.array([visible for visible, _ in halves]).reshape(-1, 4)
        in_view = np.zeros(image.shape[:2], bool)
        for left, top, right, bottom in np.rint(shown).astype(int):
            in_view[top:bottom, left:right] = True
        covered = image.copy()
        for _, slab in halves:
            elsewhere = slab - slab.mean(axis=0) + rng.uniform(0, (frame.width, frame.height))
            for outline in (elsewhere, slab):
                cut_piece(rubble[rng.integers(len(rubble))], outline, rng).lay_on(covered)
        # In a crowd, one person's slab must not hide what is left of the next.
        covered[in_view] = image[in_view]
        name = f"{frame.path.stem}.png"
        write_picture(out / "images" / "test" / name, covered)
        boxes = [(left, top, right - left, bottom - top) for left, top, right, bottom in shown.tolist()]
        written.append(ImageLabels(name, frame.width, frame.height, boxes))
    write_labels(out, "test", written)


def _halve(xyxy: Pixels, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
    """The box of the half in view, and the outline of a slab over the other: the head or foot end."""
    centre, half_size = (xyxy[:2] + xyxy[2:]) / 2, (xyxy[2:] - xyxy[:2]) / 2
    along, end = int(half_size.argmax()), rng.choice([-1, 1])
    visible = xyxy.copy()
    visible[along + 2 * (end > 0)] = centre[along]
    # Across and along the body, in half-sizes: a little beyond the hidden half on its three outer sides.
    corners = np.array([[-1.1, 0], [-1.4, 0.5], [-1.1, 1.1], [0, 1.3], [1.1, 1.1], [1.4, 0.5], [1.1, 0]])
    corners = corners * rng.uniform(1, 1.4, (len(corners), 1)) * (1, end)
    return visible, centre + (corners if along else corners[:, ::-1]) * half_size
