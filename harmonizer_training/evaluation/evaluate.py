"""`train evaluate`: chooses a bundle's threshold on val splits, and reports on test splits."""

import glob
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from harmonizer_training.datasets.checks import checked_sets
from harmonizer_training.datasets.labelled import LabelledImage, without_people
from harmonizer_training.datasets.layout import set_names
from harmonizer_training.detector.outputs import snapshots_of
from harmonizer_training.evaluation import pictures
from harmonizer_training.evaluation.folds import FOLDS, three_fold
from harmonizer_training.evaluation.measure import Measurement, search_parts
from harmonizer_training.evaluation.report import Figures, Report
from harmonizer_training.evaluation.settings import EvaluationSettings
from harmonizer_training.evaluation.threshold import best_threshold
from harmonizer_training.export.canaries import with_canaries
from harmonizer_training.output_folders import claim_folder
from harmonizer_training.pictures.files import find_pictures
from harmonizer_training.progress import Progress
from harmonizer_training.workers import in_parallel
from sweep_core.errors import InputError
from sweep_core.inference.bundle import Bundle
from sweep_core.inference.detector import Detector
from sweep_core.inference.library import SHIPPED_FOLDER, choose_bundle

REPORT_FILE = "evaluation.json"
TABLE_FILE = "evaluation.md"
_PICTURES = "pictures"

Parts = Mapping[str, Sequence[LabelledImage]]
"""Images by name: `SET/val`, `SET/test` or `FOLDER/empty`."""


def evaluate(settings: EvaluationSettings, out: Path, progress: Progress | None = None) -> Report:
    bundle = choose_bundle(settings.model)
    parts = _read_parts(settings)
    tests = {name: images for name, images in parts.items() if name.endswith("/test")}
    if settings.three_fold:
        _check_foldable(tests)
    claim_folder(out, REPORT_FILE, (TABLE_FILE, _PICTURES), settings.sets)
    measured, backend = _search_parts(bundle, parts, settings, progress)

    validation = {name: one for name, one in measured.items() if name.endswith("/val")}
    threshold = best_threshold(list(validation.values()), settings.min_score, settings.false_alarms)
    report = Report(
        model=bundle.label,
        backend=backend,
        min_score=settings.min_score,
        scale=settings.scale,
        threshold=threshold or max(bundle.manifest.threshold, settings.min_score),
        threshold_chosen_on=list(validation) if threshold else [],
        allowance_per_megapixel=settings.false_alarms,
        saved=settings.save and not bundle.folder.resolve().is_relative_to(SHIPPED_FOLDER),
        results={},
    )
    report.results = {name: Figures.of(one, report.threshold) for name, one in measured.items()}
    if settings.three_fold:
        candidates = {bundle.folder.name: measured} | {
            folder.name: _search_parts(Bundle.open(folder), tests, settings, progress)[0]
            for folder in snapshots_of(bundle.folder)
        }
        for name in tests:
            results = {label: found[name] for label, found in candidates.items()}
            report.results[name].three_fold = three_fold(results, settings.seed)

    _draw(report, {name: one for name, one in measured.items() if not tests or name not in validation}, out)
    (out / TABLE_FILE).write_text(report.markdown(), "utf-8")
    (out / REPORT_FILE).write_text(report.model_dump_json(indent=2) + "\n", "utf-8")
    if report.saved:
        accuracy = {f"{name} AP50": round(one.ap50, 3) for name, one in report.results.items() if one.people}
        bundle = bundle.amended(
            threshold=threshold or bundle.manifest.threshold, accuracy=bundle.manifest.accuracy | accuracy
        )
        with_canaries(bundle, [image for name in validation for image in parts[name]])
    return report


def _read_parts(settings: EvaluationSettings) -> Parts:
    parts: dict[str, list[LabelledImage]] = {}
    wanted = ("val", "test") if settings.test else ("val",)
    checked = checked_sets(settings.sets, thermal=settings.sets if settings.thermal else ())
    for root, name, splits in zip(settings.sets, set_names(settings.sets), checked, strict=True):
        if not splits.keys() & wanted:
            raise InputError(f"{root} has no {' or '.join(f'images/{split}' for split in wanted)}")
        parts |= {f"{name}/{split}": images for split, images in splits.items() if split in wanted}
    for source in settings.empty:
        if source.exists():
            paths = find_pictures(source) if source.is_dir() else [source]
        else:
            paths = sorted(map(Path, glob.glob(str(source))))  # noqa: PTH207 (the pattern may be absolute)
        if not paths:
            raise InputError(f"{source}: no photos found")
        folder = source if source.is_dir() else source.parent
        images = in_parallel(lambda path: without_people(path, settings.thermal), paths)
        parts.setdefault(f"{folder.resolve().name}/empty", []).extend(images)
    return parts


def _check_foldable(tests: Parts) -> None:
    if not tests:
        raise InputError("the three-fold protocol needs a test split")
    for name, images in tests.items():
        if sum(bool(len(image.xyxy)) for image in images) < FOLDS:
            raise InputError(f"{name}: the three-fold protocol needs at least {FOLDS} images with people")


def _search_parts(
    bundle: Bundle, parts: Parts, settings: EvaluationSettings, progress: Progress | None
) -> tuple[dict[str, Measurement], str]:
    """The results, and the name of the backend."""
    with Detector(bundle, settings.backend) as detector:
        return search_parts(
            detector, parts, settings.min_score, settings.scale, progress
        ), detector.backend.name


def _draw(report: Report, measured: Mapping[str, Measurement], out: Path) -> None:
    (out / _PICTURES).mkdir()
    for name, measurement in measured.items():
        stem = re.sub(r"[^\w.]+", "-", name).strip("-")
        if len(measurement.person_scores):
            path = out / _PICTURES / f"{stem}-recall.png"
            pictures.plot_recall(
                measurement, report.threshold, report.min_score, f"{report.model} on {name}", path
            )
        for kind, find in (("misses", pictures.misses), ("false-alarms", pictures.false_alarms)):
            pictures.write_marked_sheet(
                find(measurement, report.threshold), out / _PICTURES / f"{stem}-{kind}.png"
            )
