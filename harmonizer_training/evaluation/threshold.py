"""Chooses the score above which a box is shown to responders.

Measures such as F2 weigh false alarms against the number of people, so a set of crowds excuses a flood of
them. A real search is nearly all empty ground. Here they are counted by area, whoever is in the pictures.
"""

from collections.abc import Sequence

import numpy as np

from harmonizer_training.evaluation.measure import Measurement

HIGHEST_THRESHOLD = 0.95
# The whole allowance of false alarms must buy this much recall, and a part of it its share.
ALLOWANCE_WORTH = 0.1


def best_threshold(
    sets: Sequence[Measurement], min_score: float, allowance_per_megapixel: float
) -> float | None:
    """None if nobody is found within the allowance. A small set counts as much as a large one."""
    peopled = [one for one in sets if len(one.person_scores)]
    steps = (np.arange(1, round(100 * HIGHEST_THRESHOLD) + 1) / 100).tolist()
    worth: dict[float, float] = {}
    for threshold in (step for step in steps if peopled and step >= min_score):
        recall = np.mean([one.at(threshold).recall for one in peopled])
        spent = np.mean([one.strays_per_megapixel(threshold) for one in sets]) / allowance_per_megapixel
        if recall and spent <= 1:
            worth[threshold] = float(recall - ALLOWANCE_WORTH * spent)
    best = [threshold for threshold, value in worth.items() if value == max(worth.values())]
    # The middle of a tie leaves room on both sides.
    return best[(len(best) - 1) // 2] if best else None
