"""The figures of an evaluation, as data and as a table."""

import math

from pydantic import BaseModel

from harmonizer_training.evaluation.folds import ThreeFold
from harmonizer_training.evaluation.measure import Measurement

SIZES_PX = {
    "under 16 px": (0, 16),
    "16-32 px": (16, 32),
    "32-64 px": (32, 64),
    "64 px and over": (64, math.inf),
}


class SizeFigures(BaseModel):
    people: int
    recall: float


class Figures(BaseModel):
    """Of one split of one set, at the report's threshold. With nobody in it, AP and recall are NaN."""

    frames: int
    people: int
    ap: float
    ap50: float
    recall: float
    false_alarms_per_frame: float
    by_size: dict[str, SizeFigures]
    three_fold: ThreeFold | None = None

    @classmethod
    def of(cls, measurement: Measurement, threshold: float) -> "Figures":
        point = measurement.at(threshold)
        return cls(
            frames=len(measurement.images),
            people=len(measurement.person_scores),
            ap=measurement.ap,
            ap50=measurement.ap50,
            recall=point.recall,
            false_alarms_per_frame=point.false_alarms_per_frame,
            by_size={
                name: SizeFigures(people=count, recall=measurement.at(threshold, span).recall)
                for name, span in SIZES_PX.items()
                if (count := int(measurement.sized(span).sum()))
            },
        )


class Report(BaseModel):
    model: str
    backend: str
    min_score: float
    scale: float
    threshold: float
    threshold_chosen_on: list[str]
    """Empty where no val split has people, and the bundle's own threshold stands."""
    saved: bool
    results: dict[str, Figures]

    def markdown(self) -> str:
        origin = (
            f"chosen on {', '.join(self.threshold_chosen_on)}" if self.threshold_chosen_on else "the bundle's"
        )
        header = ["images", "frames", "people", "AP", "AP50", "recall", "false alarms a frame"]
        rows = [header + [f"recall {size}" for size in SIZES_PX]]
        for name, one in self.results.items():
            shares = (one.ap, one.ap50, one.recall, one.false_alarms_per_frame)
            sizes = (one.by_size[size].recall if size in one.by_size else math.nan for size in SIZES_PX)
            numbers = ("-" if math.isnan(value) else f"{value:.3f}" for value in (*shares, *sizes))
            rows.append([name.replace("|", r"\|"), str(one.frames), str(one.people), *numbers])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        table = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
        folds = [
            f"\nThree-fold on {name}: AP {one.three_fold.ap:.3f}, AP50 {one.three_fold.ap50:.3f}."
            for name, one in self.results.items()
            if one.three_fold
        ]
        saved = ", and saved in the bundle" if self.saved and self.threshold_chosen_on else ""
        opening = f"Model {self.model} on {self.backend}. Threshold {self.threshold:g}: {origin}{saved}."
        return "\n".join([opening, "", *table, *folds]) + "\n"
