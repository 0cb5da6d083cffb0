"""The paper's seven measures of masks against their truth (equations 16 and 17)."""

from dataclasses import dataclass

import numpy as np

from sweep_core.records.frame import Image

MEASURES = ("overlap", "precision", "recall", "f_score", "similarity", "false_positive_rate", "wrong_percent")


@dataclass
class Tally:
    """Pixels, added up over frames. A measure with nothing to measure is 0."""

    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0
    true_negatives: int = 0
    _overlap_sum: float = 0
    _overlap_frames: int = 0

    def add(self, mask: Image, truth: Image) -> None:
        """Truth is 255 on movers and 0 on ground; any other value is uncertain and left out."""
        found, mover, ground = mask != 0, truth == 255, truth == 0
        right, wrong = int(np.count_nonzero(found & mover)), int(np.count_nonzero(found & ground))
        missed = int(np.count_nonzero(mover)) - right
        self.true_positives += right
        self.false_positives += wrong
        self.false_negatives += missed
        self.true_negatives += int(np.count_nonzero(ground)) - wrong
        if union := right + wrong + missed:
            self._overlap_sum += right / union
            self._overlap_frames += 1

    @property
    def pixels(self) -> int:
        return self.true_positives + self.false_positives + self.false_negatives + self.true_negatives

    @property
    def overlap(self) -> float:
        """The PASCAL criterion: the mean over frames of intersection over union."""
        return _share(self._overlap_sum, self._overlap_frames - self._overlap_sum)

    @property
    def precision(self) -> float:
        return _share(self.true_positives, self.false_positives)

    @property
    def recall(self) -> float:
        return _share(self.true_positives, self.false_negatives)

    @property
    def f_score(self) -> float:
        return _share(2 * self.true_positives, self.false_positives + self.false_negatives)

    @property
    def similarity(self) -> float:
        return _share(self.true_positives, self.false_positives + self.false_negatives)

    @property
    def false_positive_rate(self) -> float:
        return _share(self.false_positives, self.true_negatives)

    @property
    def wrong_percent(self) -> float:
        wrong = self.false_positives + self.false_negatives
        return 100 * _share(wrong, self.true_positives + self.true_negatives)


def _share(part: float, rest: float) -> float:
    return part / (part + rest) if part + rest else 0.0
