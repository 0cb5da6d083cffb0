"""The mix of sets on which a detector is adapted."""

from pathlib import Path

from harmonizer_training.adaptation.samples import GROUND_PX
from harmonizer_training.adaptation.settings import AdaptSettings
from harmonizer_training.adaptation.site import Part, in_sheets, write_set
from harmonizer_training.composites.compose import compose
from harmonizer_training.composites.settings import ComposeSettings
from harmonizer_training.detector.settings import TrainingSet
from harmonizer_training.harmonizer.harmonize import harmonize
from harmonizer_training.harmonizer.settings import HarmonizeSettings
from sweep_core.errors import InputError
from sweep_core.inference.bundle import Bundle
from sweep_core.records.camera import Spectrum

_WEIGHTS = {"dismissed": 2.5, "ground": 1.5, "confirmed": 2.0, "composites": 1.0, "rehearsed": 3.5}
# Fewer hits than this get less weight, or they would be learnt by heart.
_AMPLE_HITS = 16
_COMPOSITES_OF_A_SQUARE = 3
_MOST_COMPOSITES = 400
_PHOTOS_OF_PEOPLE = 200


def training_sets(
    settings: AdaptSettings, spectrum: Spectrum, part: Part, old: Bundle, folder: Path
) -> list[TrainingSet]:
    # The cut-outs are colour photos, which teach nothing about warm bodies.
    composing = bool(settings.people and part.ground and spectrum == "colour")
    if not (part.confirmed or composing or settings.rehearsed):
        raise InputError(f"{settings.archive} has no confirmed people to learn from: give --run, or a --set")
    weights: dict[Path, float] = {}
    for kind, hits in (("dismissed", part.dismissed), ("confirmed", part.confirmed)):
        if hits:
            sheets = write_set(in_sheets(hits, settings.seed), folder / kind, "train")
            weights[sheets] = _WEIGHTS[kind] * min(len(hits) / _AMPLE_HITS, 1)
    if part.ground:
        weights[write_set(part.ground, folder / "ground", "train")] = _WEIGHTS["ground"]
    if composing:
        weights[_composites(settings, old.manifest.person_px, len(part.ground), folder)] = _WEIGHTS[
            "composites"
        ]

    # An archive's thermal pictures are white-hot already, and a few among them may be from a colour camera.
    declared = None if spectrum == "thermal" else spectrum
    total = sum(entry.weight for entry in settings.rehearsed)
    return [
        *(TrainingSet(path=path, weight=weight, spectrum=declared) for path, weight in weights.items()),
        *(
            entry.model_copy(update={"weight": _WEIGHTS["rehearsed"] * entry.weight / total})
            for entry in settings.rehearsed
        ),
    ]


def _composites(settings: AdaptSettings, person_px: float, squares: int, folder: Path) -> Path:
    composing = ComposeSettings(
        people=settings.people,
        class_map=settings.class_map,
        backgrounds=[folder / "ground" / "images" / "train"],
        images={"train": min(_COMPOSITES_OF_A_SQUARE * squares, _MOST_COMPOSITES)},
        size_px=GROUND_PX,
        seed=settings.seed,
        max_photos=_PHOTOS_OF_PEOPLE,
        plates=False,
        aerial_share=1,
        empty_share=0,
        max_people=3,
        # The site brings its own.
        max_decoys=0,
        fog_share=0,
        low_light_share=0,
        motion_blur_share=0,
        head_share=0.8,
        person_px=(max(0.8 * person_px, 4), 1.4 * person_px),
    )
    plain = compose(composing, folder / "composites")
    if settings.harmonizer is None:
        return plain
    return harmonize(
        HarmonizeSettings(device=settings.device), plain, folder / "harmonized", settings.harmonizer
    )
