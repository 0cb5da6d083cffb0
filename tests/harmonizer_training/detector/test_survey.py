from support.detectors import red_blob_detector
from support.labelled_sets import write_red_set

from harmonizer_training.datasets.labelled import read_split
from harmonizer_training.detector import survey
from harmonizer_training.detector.settings import DetectorSettings, TrainingSet


def test_a_survey_keeps_only_the_boxes_that_touch_no_labelled_person(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "Detector", lambda *_, **__: red_blob_detector())
    root = write_red_set(tmp_path, train=3)
    left, top, right, bottom = read_split(root, "train")[1].xyxy[1]
    labels = root / "labels/train/train1.txt"
    labels.write_text(labels.read_text().splitlines()[0])
    settings = DetectorSettings(sets=[TrainingSet(path=root)], survey_megapixels=1)
    (spot,) = survey.survey(None, settings, [read_split(root, "train")], threads=1)
    assert (spot.source, spot.image) == (0, 1)
    assert left < spot.x < right and top < spot.y < bottom
