"""A site's samples, divided into a part to learn from and a part to be judged on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harmonizer_training.adaptation.incident import Incident
from harmonizer_training.adaptation.samples import HIT_PX, Sample, ground_samples, hit_samples
from harmonizer_training.datasets.labelled import is_monochrome
from harmonizer_training.datasets.writing import ImageLabels, write_labels
from harmonizer_training.pictures.files import write_picture
from sweep_core.formats.incident_archive import opened_archive
from sweep_core.geo.geodesy import Floats, to_local
from sweep_core.records.camera import Spectrum

HELD_OUT_SHARE = 0.3
# Frames overlap and positions err, so a strip between the two parts is used by neither.
_GAP_M = 8
_SHEET_SIDE = 4


@dataclass(frozen=True)
class Part:
    ground: list[Sample]
    dismissed: list[list[Sample]]
    confirmed: list[list[Sample]]
    """The pictures of each hit."""

    def counts(self) -> dict[str, int]:
        return {
            "squares of ground": len(self.ground),
            "dismissed hits": len(self.dismissed),
            "confirmed hits": len(self.confirmed),
        }

    def only(self, keep: Callable[[Sample], bool]) -> "Part":
        """A hit stays or goes whole."""
        hits = ([some for some in kind if all(map(keep, some))] for kind in (self.dismissed, self.confirmed))
        return Part(list(filter(keep, self.ground)), *hits)

    @property
    def not_people(self) -> list[Sample]:
        return [*self.ground, *(some[0] for some in self.dismissed)]


@dataclass(frozen=True)
class Site:
    name: str
    whole: Part

    @classmethod
    def read(cls, path: Path, person_px: float, seed: int) -> "Site":
        with opened_archive(path) as archive:
            incident = Incident(archive)
            ground = ground_samples(archive, incident, person_px, seed)
            dismissed = hit_samples(archive, incident, "nobody", person_px)
            confirmed = hit_samples(archive, incident, "person", person_px)
        return cls(incident.name, Part(ground, dismissed, confirmed))

    @property
    def spectrum(self) -> Spectrum:
        samples = self.whole.not_people
        return (
            "thermal"
            if sum(is_monochrome(one.image[::8, ::8]) for one in samples) > len(samples) / 2
            else "colour"
        )

    def divided(self) -> tuple[Part, Part]:
        """One end of the site is held out. Where most of it has no position, the last frames are."""
        samples = self.whole.not_people
        places = np.array([sample.place for sample in samples if sample.place])
        if len(places) > len(samples) / 2:
            position, gap = _along_the_site(places), _GAP_M
        else:
            position, gap = (lambda sample: sample.time.timestamp()), 0
        earliest, cut, latest = np.nanquantile(list(map(position, samples)), [0.55, 1 - HELD_OUT_SHARE, 0.8])
        # Confirmed people are the scarcest, so within reason the cut follows them.
        people = [at for some in self.whole.confirmed if not math.isnan(at := position(some[0]))]
        if people:
            cut = np.clip(np.quantile(people, 1 - HELD_OUT_SHARE) - gap / 2, earliest, latest)
        return (
            self.whole.only(lambda sample: position(sample) <= cut - gap / 2),
            self.whole.only(lambda sample: position(sample) > cut + gap / 2),
        )


def _along_the_site(places: Floats) -> Callable[[Sample], float]:
    """Metres along its longest direction; NaN with no position."""
    origin = places[0].tolist()
    spread = np.column_stack(to_local(*places.T, *origin))
    spread -= spread.mean(axis=0)
    direction = np.linalg.eigh(spread.T @ spread)[1][:, -1]
    return lambda sample: float(direction @ to_local(*sample.place, *origin)) if sample.place else math.nan


def write_set(samples: Sequence[Sample], root: Path, split: str) -> Path:
    (root / "images" / split).mkdir(parents=True)
    written = []
    for number, sample in enumerate(samples):
        name, (height, width) = f"{number:05d}.png", sample.image.shape[:2]
        write_picture(root / "images" / split / name, sample.image)
        boxes = [(x, y, right - x, bottom - y) for x, y, right, bottom in sample.xyxy.tolist()]
        written.append(ImageLabels(name, width, height, boxes))
    write_labels(root, split, written)
    return root


def in_sheets(hits: Sequence[Sequence[Sample]], seed: int) -> list[Sample]:
    """Hits side by side. A training window is often wider than one's picture, and then meets more of them."""
    samples = [sample for some in hits for sample in some]
    cells = _SHEET_SIDE**2
    order = np.random.default_rng(seed).permutation(len(samples))
    sheets = []
    for indices in np.resize(order, (math.ceil(len(samples) / cells), cells)).tolist():
        image, boxes = np.empty((_SHEET_SIDE * HIT_PX, _SHEET_SIDE * HIT_PX, 3), np.uint8), []
        for cell, index in enumerate(indices):
            top, left = (HIT_PX * steps for steps in divmod(cell, _SHEET_SIDE))
            image[top : top + HIT_PX, left : left + HIT_PX] = samples[index].image
            boxes.append(samples[index].xyxy + np.array([left, top, left, top]))
        sheets.append(Sample(image, np.vstack(boxes), samples[indices[0]].time, None))
    return sheets
