"""Whether the adapted model is better than the old one, on pictures that it never trained on."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import BaseModel

from harmonizer_training.evaluation.measure import Measurement
from harmonizer_training.evaluation.threshold import HIGHEST_THRESHOLD

GROUND, DISMISSED, CONFIRMED = "site: ground", "site: dismissed hits", "site: confirmed hits"
LOWEST_THRESHOLD_SHARE = 0.25
_HIGHEST_THRESHOLD_SHARE = 1.5
MOST_FALSE_ALARMS_SHARE = 0.8
# A miss is worse than a false alarm, so any gain beyond this is spent on finding more people.
_AMPLE_FALSE_ALARMS_SHARE = 1 / 3
# The validation sets are of other places, so the new model may be a little noisier there.
AP50_TOLERANCE = 0.02

Results = Mapping[str, Measurement]
"""By name: the three above, where the site has them, and each validation set."""


class Figures(BaseModel):
    found: int
    false_alarms: int
    ap50: float

    @classmethod
    def of(cls, measurement: Measurement, threshold: float) -> "Figures":
        return cls(
            found=int((measurement.person_scores >= threshold).sum()),
            false_alarms=int((measurement.false_scores >= threshold).sum()),
            ap50=measurement.ap50,
        )


class Row(BaseModel):
    pictures: int
    people: int
    old: Figures
    new: Figures


class Comparison(BaseModel):
    version: Literal[1] = 1
    old_model: str
    new_model: str
    old_threshold: float
    new_threshold: float
    trained_on: dict[str, int]
    rows: dict[str, Row]
    objections: list[str]
    """Empty where the new model is better."""

    def markdown(self) -> str:
        lines = [
            f"Old: {self.old_model} at {self.old_threshold:g}.",
            f"New: {self.new_model} at {self.new_threshold:g}.",
            f"Trained on {', '.join(f'{count} {kind}' for kind, count in self.trained_on.items())}.",
            "",
            "| held out | pictures | people | found, old to new | false alarms | AP50 |",
            "|---|---|---|---|---|---|",
        ]
        for name, row in self.rows.items():
            old, new = row.old, row.new
            cells = (
                name.replace("|", r"\|"),
                row.pictures,
                row.people,
                f"{old.found} to {new.found}" if row.people else "-",
                f"{old.false_alarms} to {new.false_alarms}",
                "-"
                if name in (DISMISSED, CONFIRMED) or not row.people
                else f"{old.ap50:.3f} to {new.ap50:.3f}",
            )
            lines.append(f"| {' | '.join(map(str, cells))} |")
        if not _validation(self.rows):
            lines += [
                "",
                "No validation set was given, so nothing is known of it elsewhere: keep it to this site.",
            ]
        return "\n".join(lines) + "\n"


def cautious_threshold(old: Results, new: Results, old_threshold: float) -> float:
    """Low enough to lose nobody, and lower still while two thirds of the false alarms stay away.

    With no validation set it never rises: the confirmed people are those who were easy to find.
    """
    highest = _HIGHEST_THRESHOLD_SHARE if _validation(compared(old, old, 1, 1)) else 1
    chosen = None
    for share in np.geomspace(highest, LOWEST_THRESHOLD_SHARE, 40):
        threshold = min(float(f"{old_threshold * share:.3g}"), HIGHEST_THRESHOLD)
        rows = compared(old, new, old_threshold, threshold)
        before, after = _site_false_alarms(rows)
        if chosen and after > _AMPLE_FALSE_ALARMS_SHARE * before:
            break
        if not _lost_people(rows):
            chosen = threshold
    return chosen or old_threshold


def compared(old: Results, new: Results, old_threshold: float, new_threshold: float) -> dict[str, Row]:
    return {
        name: Row(
            pictures=len(before.images),
            people=len(before.person_scores),
            old=Figures.of(before, old_threshold),
            new=Figures.of(new[name], new_threshold),
        )
        for name, before in old.items()
    }


def objections(rows: Mapping[str, Row]) -> list[str]:
    found = _lost_people(rows)
    before, after = _site_false_alarms(rows)
    if after >= MOST_FALSE_ALARMS_SHARE * before:
        found.append(
            f"false alarms on the site went from {before} to {after}, "
            f"and must fall by over {1 - MOST_FALSE_ALARMS_SHARE:.0%}"
        )
    # Any other model would do better on the old one's own mistakes. Plain ground has no such bias.
    elif GROUND in rows and rows[GROUND].new.false_alarms > rows[GROUND].old.false_alarms:
        found.append("it raises more false alarms on the site's ground")
    if validation := _validation(rows):
        losses = [row.old.ap50 - row.new.ap50 for row in validation]
        loss = np.average(losses, weights=[row.people for row in validation])
        if loss > AP50_TOLERANCE:
            found.append(f"its mean AP50 on the validation sets fell by {loss:.3f}")
    return found


def _site_false_alarms(rows: Mapping[str, Row]) -> tuple[int, int]:
    site = [rows[name] for name in (GROUND, DISMISSED) if name in rows]
    return sum(row.old.false_alarms for row in site), sum(row.new.false_alarms for row in site)


def _validation(rows: Mapping[str, Row]) -> list[Row]:
    return [row for name, row in rows.items() if name not in (GROUND, DISMISSED, CONFIRMED) and row.people]


def _lost_people(rows: Mapping[str, Row]) -> list[str]:
    groups = {
        "of the site's confirmed people": [rows[CONFIRMED]] if CONFIRMED in rows else [],
        "people in the validation sets": _validation(rows),
    }
    counts = (
        (name, sum(row.old.found for row in some), sum(row.new.found for row in some))
        for name, some in groups.items()
    )
    return [f"it finds {after} {name}, against {before}" for name, before, after in counts if after < before]
