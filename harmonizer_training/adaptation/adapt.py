"""`train adapt`: fine-tunes a bundle on an incident's ground, and keeps the result only if it is better."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from harmonizer_training.adaptation import comparison
from harmonizer_training.adaptation.comparison import Comparison
from harmonizer_training.adaptation.lessons import training_sets
from harmonizer_training.adaptation.settings import AdaptSettings
from harmonizer_training.adaptation.site import Part, Site, write_set
from harmonizer_training.datasets.checks import checked_sets
from harmonizer_training.datasets.labelled import LabelledImage, read_split
from harmonizer_training.datasets.layout import set_names
from harmonizer_training.detector.outputs import work_folder
from harmonizer_training.detector.settings import DetectorSettings, thermal_paths
from harmonizer_training.detector.training import train_detector
from harmonizer_training.evaluation import pictures
from harmonizer_training.evaluation.measure import Measurement, search_parts
from harmonizer_training.evaluation.threshold import HIGHEST_THRESHOLD
from harmonizer_training.export.canaries import add_canaries
from harmonizer_training.export.int8_cpu import add_int8
from harmonizer_training.output_folders import claim_folder, is_occupied
from harmonizer_training.progress import Progress
from sweep_core.errors import InputError
from sweep_core.inference.bundle import Bundle
from sweep_core.inference.detector import Detector
from sweep_core.inference.library import choose_bundle

REPORT_FILE = "adaptation.json"
TABLE_FILE = "adaptation.md"
_SETS, _CANDIDATE, _PICTURES = "sets", "candidate", "pictures"
LEAST_DISMISSED = 10
LEAST_PEOPLE_HELD_OUT = 3
_VALIDATION_MEGAPIXELS = 24
_BACKGROUND_SHARE = 0.3
_START_SHARE = 0.2
# False alarms met in training are revisited from the next checkpoint on.
_REVISIT_STEPS = 15


def adapt(settings: AdaptSettings, out: Path, progress: Progress | None = None) -> Comparison:
    """`out` becomes a bundle only if the comparison has no objections. The rest is in its work folder."""
    if is_occupied(out):
        raise InputError(f"{out} already holds something: choose a new or empty folder")
    old, site = _model_and_site(settings)
    learnt, held_out = site.divided()
    validation = _validation_images(settings)
    _check_enough(settings, learnt, held_out, validation)

    work = work_folder(out)
    contents = (_SETS, _CANDIDATE, work_folder(work / _CANDIDATE).name, _PICTURES, TABLE_FILE)
    claim_folder(work, REPORT_FILE, contents, [settings.archive, old.folder])
    tests = _held_out_images(held_out, work / _SETS) | validation
    training = DetectorSettings(
        sets=training_sets(settings, settings.spectrum or site.spectrum, learnt, old, work / _SETS),
        start=str(old.folder),
        background_share=_BACKGROUND_SHARE,
        start_share=_START_SHARE,
        checkpoint_steps=_REVISIT_STEPS,
        name=settings.name or out.resolve().name[:100],
        **settings.model_dump(include={"steps", "batch", "learning_rate", "freeze", "device", "seed"}),
    )
    new = train_detector(training, work / _CANDIDATE, progress)
    assert new is not None
    if old.variant_path("int8-cpu"):
        new = add_int8(new)

    old_threshold = old.manifest.threshold
    before, after = (_searched(bundle, tests, old_threshold) for bundle in (old, new))
    threshold = comparison.cautious_threshold(before, after, old_threshold)
    rows = comparison.compared(before, after, old_threshold, threshold)
    report = Comparison(
        old_model=old.label,
        new_model=new.label,
        old_threshold=old_threshold,
        new_threshold=threshold,
        trained_on=learnt.counts(),
        rows=rows,
        objections=comparison.objections(rows),
    )
    _write_report(report, after, work)
    if not report.objections:
        in_video = old.manifest.video_threshold
        new = new.amended(
            threshold=threshold,
            video_threshold=in_video and min(in_video * threshold / old_threshold, HIGHEST_THRESHOLD),
            person_px=old.manifest.person_px,
            accuracy={
                f"{name} AP50": round(rows[name].new.ap50, 3) for name in validation if rows[name].people
            },
            training_data=(*old.manifest.training_data, f"{old.label} adapted to the incident {site.name}"),
        )
        add_canaries(new, [image for images in tests.values() for image in images])
        if out.exists():
            out.rmdir()
        new.folder.rename(out)
    return report


def _model_and_site(settings: AdaptSettings) -> tuple[Bundle, Site]:
    if not settings.archive.is_file():
        raise InputError(f"{settings.archive}: no such archive")
    old = choose_bundle(settings.model, settings.spectrum or "colour")
    site = Site.read(settings.archive, old.manifest.person_px, settings.seed)
    if len(site.whole.dismissed) < LEAST_DISMISSED:
        raise InputError(
            f"{settings.archive} has {len(site.whole.dismissed)} dismissed hits with pictures that show "
            f"nobody, and adapting needs {LEAST_DISMISSED}: mark false hits Not a person, and save it again"
        )
    # Which default applies is known only once the pictures have been seen.
    if settings.model is None and settings.spectrum is None and site.spectrum == "thermal":
        return _model_and_site(settings.model_copy(update={"spectrum": "thermal"}))
    if not old.weights_path.is_file():
        raise InputError(f"{old.folder} cannot be trained further: it has no {old.weights_path.name}")
    return old, site


def _validation_images(settings: AdaptSettings) -> dict[str, list[LabelledImage]]:
    """A seeded sample of each val split, so that a large one does not take longer than the training."""
    roots, sampled = settings.validation, {}
    checked = checked_sets(roots, "val", thermal_paths(settings.rehearsed)) if roots else ()
    for name, splits in zip(set_names(roots), checked, strict=True):
        images = [splits["val"][at] for at in np.random.default_rng(0).permutation(len(splits["val"]))]
        megapixels = np.cumsum([image.megapixels for image in images])
        count = np.searchsorted(megapixels, _VALIDATION_MEGAPIXELS / len(roots)) + 1
        sampled[f"{name}/val"] = images[:count]
    return sampled


def _check_enough(
    settings: AdaptSettings, learnt: Part, held_out: Part, validation: Mapping[str, Sequence[LabelledImage]]
) -> None:
    if not learnt.dismissed or not held_out.dismissed:
        raise InputError(
            f"the dismissed hits of {settings.archive} are too close together to keep some out of training"
        )
    if not validation and len(held_out.confirmed) < LEAST_PEOPLE_HELD_OUT:
        raise InputError(
            f"{settings.archive} has too few confirmed people ({len(learnt.confirmed)} to learn from, "
            f"{len(held_out.confirmed)} to test on) to show that none would be lost: give --run, or a --set "
            "with a val split"
        )


def _held_out_images(part: Part, folder: Path) -> dict[str, list[LabelledImage]]:
    kinds = {
        comparison.GROUND: ("ground", part.ground),
        comparison.DISMISSED: ("dismissed", [some[0] for some in part.dismissed]),
        comparison.CONFIRMED: ("confirmed", [some[0] for some in part.confirmed]),
    }
    return {
        name: read_split(write_set(samples, folder / f"held-out-{kind}", "val"), "val")
        for name, (kind, samples) in kinds.items()
        if samples
    }


def _searched(
    bundle: Bundle, tests: Mapping[str, Sequence[LabelledImage]], threshold: float
) -> dict[str, Measurement]:
    with Detector(bundle) as detector:
        return search_parts(detector, tests, comparison.LOWEST_THRESHOLD_SHARE * threshold)


def _write_report(report: Comparison, results: comparison.Results, work: Path) -> None:
    (work / _PICTURES).mkdir()
    site = [results[name] for name in (comparison.GROUND, comparison.CONFIRMED) if name in results]
    on_site = Measurement([image for part in site for image in part.images])
    for kind, find in (("misses", pictures.misses), ("false-alarms", pictures.false_alarms)):
        pictures.write_marked_sheet(find(on_site, report.new_threshold), work / _PICTURES / f"{kind}.png")
    (work / TABLE_FILE).write_text(report.markdown(), "utf-8")
    (work / REPORT_FILE).write_text(report.model_dump_json(indent=2) + "\n", "utf-8")
