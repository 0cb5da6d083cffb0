"""Searches training images for false alarms, which is several times quicker than meeting them in training."""

from collections.abc import Sequence

import numpy as np

from harmonizer_training.datasets.labelled import LabelledImage
from harmonizer_training.detector.loss import FALSE_ALARM_SCORE
from harmonizer_training.detector.mosaics import Spot
from harmonizer_training.detector.settings import DetectorSettings
from harmonizer_training.evaluation.measure import search
from sweep_core.inference.bundle import Bundle
from sweep_core.inference.detector import Detector
from sweep_core.inference.scales import CLOSER

# Many false alarms in one image are more likely a crowd that nobody labelled.
_MOST_IN_AN_IMAGE = 5
# A search meets a false alarm at the frame's own scale, and in video again at a closer one.
_ZOOMS = (1.0, CLOSER)


def survey(
    bundle: Bundle, settings: DetectorSettings, sets: Sequence[Sequence[LabelledImage]], threads: int
) -> list[Spot]:
    """Each set gets its weight's share of the pixels."""
    random = np.random.default_rng(settings.seed)
    total_weight = sum(entry.weight for entry in settings.sets)
    spots = []
    with Detector(bundle, threads=threads) as detector:
        for source, (entry, images) in enumerate(zip(settings.sets, sets, strict=True)):
            order = random.permutation(len(images)).tolist()
            megapixels = np.cumsum([images[index].megapixels for index in order])
            chosen = order[
                : np.searchsorted(megapixels, settings.survey_megapixels * entry.weight / total_weight) + 1
            ]
            results = search(detector, [images[index] for index in chosen], FALSE_ALARM_SCORE, scale=1).images
            for index, result in zip(chosen, results, strict=True):
                spots += [
                    Spot(source, index, x, y, random.uniform(*_ZOOMS))
                    for x, y in result.strays.centres[:_MOST_IN_AN_IMAGE].tolist()
                ]
    return [spots[index] for index in random.permutation(len(spots))]
