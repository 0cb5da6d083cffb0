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
    strays_per_megapixel: float
    """The false alarms that touch nobody."""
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
            strays_per_megapixel=measurement.strays_per_megapixel(threshold),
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
    scale: float | None
    threshold: float
    threshold_chosen_on: list[str]
    """Empty where nobody in a val split was found within the allowance, and the bundle's own stands."""
    allowance_per_megapixel: float
    saved: bool
    results: dict[str, Figures]

    def markdown(self) -> str:
        within = f"within {self.allowance_per_megapixel:g} strays a megapixel"
        origin = f"the bundle's, as it finds nobody in a val split {within}"
        if self.threshold_chosen_on:
            saved = ", and saved in the bundle" if self.saved else ""
            origin = f"chosen on {', '.join(self.threshold_chosen_on)} {within}{saved}"
        elif not any(name.endswith("/val") for name in self.results):
            origin = "the bundle's, as there is no val split"
        header = [
            "images",
            "frames",
            "people",
            "AP",
            "AP50",
            "recall",
            "false alarms a frame",
            "strays a megapixel",
        ]
        rows = [header + [f"recall {size}" for size in SIZES_PX]]
        for name, one in self.results.items():
            shares = (one.ap, one.ap50, one.recall, one.false_alarms_per_frame, one.strays_per_megapixel)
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
        opening = f"Model {self.model} on {self.backend}. Threshold {self.threshold:g}: {origin}."
        return "\n".join([opening, "", *table, *folds]) + "\n"
