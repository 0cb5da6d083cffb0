import numpy as np
import pytest

from harmonizer_training.adaptation.comparison import (
    CONFIRMED,
    DISMISSED,
    GROUND,
    cautious_threshold,
    compared,
    objections,
)
from harmonizer_training.datasets.labelled import LabelledImage
from harmonizer_training.evaluation.measure import Measurement, SearchedImage
from sweep_core.records.detections import Detections

THRESHOLD = 0.3


def measured(people=(), false=()):
    """One image, with these scores on its people and on its ground."""
    scores = np.float32([*people, *false])
    boxes = np.float32([(30 * n, 0, 30 * n + 20, 20) for n in range(len(scores))]).reshape(-1, 4)
    truth = LabelledImage(None, 3000, 20, boxes[: len(people)], None, monochrome=False)
    return Measurement([SearchedImage(truth, Detections(boxes, scores)[np.argsort(-scores)])])


OLD = {
    GROUND: measured(false=[0.5] * 4),
    DISMISSED: measured(false=[0.5] * 20),
    CONFIRMED: measured([0.4, 0.6, 0.8]),
    "mine/val": measured([0.5] * 20, [0.35]),
}
BETTER = OLD | {GROUND: measured(false=[0.5, 0.1]), DISMISSED: measured(false=[0.5] * 3 + [0.1] * 17)}


def verdict(new):
    threshold = cautious_threshold(OLD, new, THRESHOLD)
    return threshold, "; ".join(objections(compared(OLD, new, THRESHOLD, threshold)))


def test_the_threshold_rises_only_as_far_as_a_validation_set_vouches_for():
    new = OLD | {DISMISSED: measured(false=[0.5] * 10), "mine/val": measured([0.4] * 20)}
    assert verdict(new) == (pytest.approx(0.39, abs=0.01), "")
    site_alone = {name: result for name, result in OLD.items() if name != "mine/val"}
    assert cautious_threshold(site_alone, new, THRESHOLD) == THRESHOLD


def test_the_threshold_falls_enough_to_lose_nobody():
    new = OLD | {DISMISSED: measured(false=[0.5] * 10), CONFIRMED: measured([0.2, 0.6, 0.8])}
    assert verdict(new) == (pytest.approx(0.195, abs=0.006), "")


def test_a_large_gain_is_spent_on_a_lower_threshold_until_the_false_alarms_return():
    assert verdict(BETTER) == (pytest.approx(0.103, abs=0.003), "")


@pytest.mark.parametrize(
    ("new", "named"),
    [
        (OLD, "must fall by over 20%"),
        (BETTER | {CONFIRMED: measured([0.02, 0.6, 0.8])}, "2 of the site's confirmed people, against 3"),
        # Keeping this person brings the false alarms back.
        (BETTER | {CONFIRMED: measured([0.09, 0.6, 0.8])}, "must fall by over 20%"),
        (BETTER | {GROUND: measured(false=[0.5] * 6)}, "more false alarms on the site's ground"),
        (
            BETTER | {"mine/val": measured([0.5] * 18 + [0.02] * 2)},
            "18 people in the validation sets, against 20",
        ),
        (BETTER | {"mine/val": measured([0.5] * 20, [0.6] * 5)}, "AP50 on the validation sets fell"),
    ],
)
def test_a_model_that_is_no_better_or_loses_people_is_refused(new, named):
    assert named in verdict(new)[1]
