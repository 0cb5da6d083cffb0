import csv
import io

import av
import cv2
import numpy as np
import pytest
from support.cli import refusal, skysweep
from support.fog import ground

from benchmarks.fog_scenes import flight
from fog_pipeline.synthesis import add_fog

FRAMES = 16


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def rows(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """A labelled sequence whose frames are numbered without leading zeros, and the same as a video."""
    folder = tmp_path_factory.mktemp("Höhe") / "walk"
    folder.mkdir()
    with av.open(str(folder / "walk.mp4"), "w") as video:
        stream = video.add_stream("libx264", rate=10, width=320, height=240, options={"crf": "12"})
        for index, (image, place) in enumerate(flight(ground(), FRAMES, (320, 240), speed_px=3, pace=(0, 5))):
            truth, (x, y) = np.zeros((240, 320), np.uint8), place.round().astype(int)
            truth[y - 8 : y + 8, x - 4 : x + 4] = 255
            save(folder / "frames" / f"frame{index}.png", image)
            save(folder / "truth" / f"frame{index}.png", truth)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        video.mux(stream.encode(None))
    return folder


def test_haze_prints_a_row_for_each_file_and_names_those_it_skipped(tmp_path, walk):
    save(tmp_path / "card" / "clear.jpg", ground())
    save(tmp_path / "card" / "=수색, 2.JPG", add_fog(ground(), 0.3))
    (tmp_path / "card" / "empty.jpg").touch()
    done = skysweep("fog", "haze", tmp_path / "card", status=3)
    assert done.stdout.startswith("file,hazy,score\n")
    assert {row["file"]: row["hazy"] for row in rows(done)} == {"./=수색, 2.JPG": "1", "clear.jpg": "0"}
    assert "empty.jpg" in done.stderr

    found = rows(skysweep("fog", "haze", "walk.mp4", "frames", "--contrast", cwd=walk))
    assert [row["file"] for row in found[:2]] == ["walk.mp4", "frames/frame0.png"]
    assert all(row["hazy"] == "1" and 0.1 < float(row["contrast_left"]) < 0.6 for row in found)


@pytest.mark.parametrize(("source", "stem"), [("frames", "frame{}"), ("walk.mp4", "{:06}")])
def test_motion_writes_a_mask_for_each_frame_and_the_side_by_side_video(tmp_path, walk, source, stem):
    skysweep("fog", "motion", walk / source, "--out", tmp_path)
    assert {path.stem for path in tmp_path.glob("*.png")} == {stem.format(index) for index in range(FRAMES)}
    mask = cv2.imread(str(tmp_path / f"{stem.format(12)}.png"), cv2.IMREAD_UNCHANGED)
    truth = cv2.imdecode(np.fromfile(walk / "truth/frame12.png", np.uint8), cv2.IMREAD_GRAYSCALE)
    assert set(np.unique(mask)) == {0, 255}
    assert (mask[truth > 0] > 0).mean() > 0.5
    assert mask.mean() < 4 * truth.mean()
    with av.open(str(tmp_path / "side_by_side.mp4")) as video:
        assert [(frame.width, frame.height) for frame in video.decode(video=0)] == [(960, 240)] * FRAMES


def test_motion_goes_on_past_a_bad_frame_and_says_where_it_proposed_nothing(tmp_path):
    save(tmp_path / "in/1.png", ground()[:100, :100])
    (tmp_path / "in/2.png").write_bytes(b"not a picture")
    save(tmp_path / "in/3.png", ground()[:80, :120])
    done = skysweep("fog", "motion", tmp_path / "in", "--out", tmp_path / "out", status=3)
    assert sorted(path.name for path in (tmp_path / "out").glob("*.png")) == ["1.png", "3.png"]
    assert "2.png" in done.stderr
    assert "the frame size changed" in done.stderr


def test_evaluate_prints_the_seven_measures_and_refits_the_weights(walk):
    done = skysweep("fog", "evaluate", walk.parent, "--fit-weights")
    sequence, mean = rows(done)
    assert (sequence["sequence"], mean["sequence"], len(sequence)) == ("walk", "mean", 8)
    assert float(sequence["f_score"]) > 0.5
    assert "--depth-weight" in done.stderr


def test_unusable_input_is_refused_in_one_line(tmp_path, walk):
    assert "not the one that holds" in refusal("fog", "motion", walk / "frames", "--out", walk / "frames")
    assert "no pictures" in refusal("fog", "motion", tmp_path, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert "no such" in refusal("fog", "haze", tmp_path / "missing")
    assert "frames/ and truth/" in refusal("fog", "evaluate", tmp_path)
