"""The paper's protocol for when real images are few: each third validates once, and the rest test."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

from harmonizer_training.evaluation.measure import Measurement

FOLDS = 3


class Fold(BaseModel):
    chosen: str
    ap: float
    ap50: float


class ThreeFold(BaseModel):
    folds: list[Fold]
    ap: float
    ap50: float


def three_fold(candidates: Mapping[str, Measurement], seed: int) -> ThreeFold:
    """`candidates` are bundles' results on the same images, of which at least three have people."""
    images = next(iter(candidates.values())).images
    shuffled = np.random.default_rng(seed).permutation(len(images)).tolist()
    # Dealing out the images with people first gives each third some.
    shuffled.sort(key=lambda index: not len(images[index].truth.xyxy))
    folds = []
    for fold in range(FOLDS):
        validation = set(shuffled[fold::FOLDS])
        chosen = max(candidates, key=lambda name: _part(candidates[name], validation).ap)
        tested = _part(candidates[chosen], set(shuffled) - validation)
        folds.append(Fold(chosen=chosen, ap=tested.ap, ap50=tested.ap50))
    ap, ap50 = np.mean([(fold.ap, fold.ap50) for fold in folds], axis=0).tolist()
    return ThreeFold(folds=folds, ap=ap, ap50=ap50)


def _part(measurement: Measurement, indices: set[int]) -> Measurement:
    return Measurement([measurement.images[index] for index in sorted(indices)])
