import json
from pathlib import Path

import numpy as np
import pytest
from support.detectors import red_blob_detector
from support.labelled_sets import write_labelled

from harmonizer_training.datasets.labelled import LabelledImage, read_split
from harmonizer_training.evaluation import evaluate as evaluation
from harmonizer_training.evaluation.folds import three_fold
from harmonizer_training.evaluation.measure import Measurement, SearchedImage, search
from harmonizer_training.evaluation.settings import EvaluationSettings
from harmonizer_training.evaluation.threshold import best_threshold
from sweep_core.errors import InputError
from sweep_core.inference.bundle import Bundle, Manifest
from sweep_core.records.detections import Detections

SMALL, LARGE, ELSEWHERE = (10, 10, 20, 22), (50, 50, 90, 120), (200, 200, 220, 230)


def searched(people, *scored_boxes):
    truth = LabelledImage(Path(), 1000, 1000, np.float32(people).reshape(-1, 4), np.zeros((32, 32)), False)
    boxes, scores = [box for box, _ in scored_boxes], [score for _, score in scored_boxes]
    return SearchedImage(truth, Detections(np.float32(boxes).reshape(-1, 4), np.float32(scores)))


def test_figures_match_a_case_worked_on_paper():
    measurement = Measurement(
        [searched([SMALL, LARGE], (LARGE, 0.9), (ELSEWHERE, 0.8), (SMALL, 0.4), (LARGE, 0.3)), searched([])]
    )
    # Precision is 1 up to half recall, and 2/3 from there: 51 and 50 of COCO's 101 points.
    assert measurement.ap50 == pytest.approx((51 + 50 * 2 / 3) / 101)
    assert (measurement.at(0.5).recall, measurement.at(0.5).false_alarms_per_frame) == (0.5, 0.5)
    assert (measurement.at(0.2).recall, measurement.at(0.2).false_alarms_per_frame) == (1, 1)
    assert (measurement.at(0.5, (0, 16)).recall, measurement.at(0.5, (64, 99)).recall) == (0, 1)


def test_finding_nothing_scores_zero():
    assert Measurement([searched([SMALL])]).ap50 == 0


def site(people, strays):
    """A megapixel on which half the people score 0.9 and half 0.3, and each stray 0.5."""
    boxes = [(10 * n, 500, 10 * n + 8, 520) for n in range(people)]
    scored = [(box, 0.9 if n < people / 2 else 0.3) for n, box in enumerate(boxes)]
    return Measurement(
        [searched(boxes, *sorted([*scored, *[(ELSEWHERE, 0.5)] * strays], key=lambda b: -b[1]))]
    )


@pytest.mark.parametrize("people", [2, 90])
@pytest.mark.parametrize(("strays", "faint_people_kept"), [(5, True), (6, False)])
def test_the_threshold_keeps_to_its_allowance_however_crowded_the_set(people, strays, faint_people_kept):
    assert (best_threshold([site(people, strays)], 0.01, 5) <= 0.3) == faint_people_kept


def test_the_allowance_is_not_spent_on_next_to_nothing():
    sure = searched([LARGE], (LARGE, 0.9))
    faint = searched([SMALL], *[(ELSEWHERE, 0.5)] * 400, (SMALL, 0.3))
    assert best_threshold([Measurement([sure] * 99 + [faint])], 0.01, 5) > 0.5


def test_a_val_split_of_empty_ground_counts_and_a_model_that_floods_it_gets_no_threshold():
    def ground(score):
        return Measurement([searched([], *[(ELSEWHERE, score)] * 20)])

    assert best_threshold([site(2, 0), ground(0.5)], 0.01, 5) > 0.5
    assert best_threshold([site(2, 0), ground(0.99)], 0.01, 5) is None
    assert best_threshold([ground(0.5)], 0.01, 5) is None


def test_a_thermal_frame_is_enlarged_as_in_a_scan_and_a_colour_one_is_not(tmp_path):
    for name, colour in (("colour", (40, 90, 60)), ("thermal", 70)):
        write_labelled(tmp_path, "val", name, np.full((512, 640, 3), colour, np.uint8), [])
    with red_blob_detector(tile_px=2048, person_px=64) as detector:
        search(detector, read_split(tmp_path, "val"))
        assert sorted(detector.backend.shapes) == [(512, 640), (1024, 1280)]


def test_three_fold_never_tests_on_the_third_that_chose():
    hit, miss = searched([LARGE], (LARGE, 0.9)), searched([LARGE])
    specialists = {
        str(best): Measurement([hit if i == best else miss for i in range(3)]) for best in range(3)
    }
    result = three_fold(specialists, seed=0)
    assert sorted(fold.chosen for fold in result.folds) == ["0", "1", "2"]
    assert result.ap50 == 0


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    """Its detector scores a patch at 0.9 times its redness."""
    monkeypatch.setattr(evaluation, "Detector", lambda *_: red_blob_detector())
    monkeypatch.setattr(evaluation, "with_canaries", lambda *_: None)
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "model.onnx").write_bytes(b"unused")
    return Bundle.seal(tmp_path / "model", Manifest(name="blobs", threshold=0.85))


def test_val_chooses_the_threshold_and_test_gives_the_figures(bundle, tmp_path):
    def frame(split, number, large_redness, stray_redness):
        image = np.zeros((300, 300, 3), np.uint8)
        image[250:, 30 * number :, 1] = 200
        for (x0, y0, x1, y1), redness in ((SMALL, 255), (LARGE, large_redness), (ELSEWHERE, stray_redness)):
            image[y0:y1, x0:x1, 2] = redness
        return write_labelled(tmp_path / "site", split, str(number), image, [SMALL, LARGE])

    frame("val", 0, 200, 150)
    paths = [frame("test", number, 120, 255) for number in (1, 2, 3)]
    settings = EvaluationSettings(
        model=str(bundle.folder),
        sets=[tmp_path / "site"],
        empty=[paths[0].with_name("[12].png")],
        three_fold=True,
    )
    report = evaluation.evaluate(settings, tmp_path / "out")

    assert 0.9 * 150 / 255 < report.threshold < 0.9 * 200 / 255
    test = report.results["site/test"]
    assert (test.recall, test.false_alarms_per_frame, test.by_size["64 px and over"].recall) == (0.5, 1, 0)
    assert len(test.three_fold.folds) == 3
    assert report.results["test/empty"].false_alarms_per_frame == 2
    manifest = Bundle.open(bundle.folder).manifest
    assert (manifest.threshold, manifest.accuracy["site/val AP50"]) == (report.threshold, 1)
    assert json.loads((tmp_path / "out/evaluation.json").read_text())["model"] == bundle.label
    assert bundle.label in (tmp_path / "out/evaluation.md").read_text()
    drawn = {path.name for path in (tmp_path / "out/pictures").iterdir()}
    assert {"site-test-recall.png", "site-test-misses.png", "test-empty-false-alarms.png"} <= drawn


def test_without_a_val_split_the_bundles_threshold_stands(bundle, tmp_path):
    write_labelled(tmp_path / "site", "test", "a", np.zeros((300, 300, 3), np.uint8), [LARGE])
    settings = EvaluationSettings(model=str(bundle.folder), sets=[tmp_path / "site"], save=False)
    assert evaluation.evaluate(settings, tmp_path / "out").threshold == 0.85
    assert Bundle.open(bundle.folder).manifest == bundle.manifest
    with pytest.raises(InputError, match="at least 3 images"):
        evaluation.evaluate(settings.model_copy(update={"three_fold": True}), tmp_path / "out")
