import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from support.labelled_sets import write_labelled, write_red_set

from harmonizer_training.datasets.checks import checked_sets
from harmonizer_training.datasets.labelled import read_split
from sweep_core.errors import InputError


@pytest.fixture
def root(tmp_path):
    return write_red_set(tmp_path / "set", train=3, val=2, test=2)


def fault(*roots):
    with pytest.raises(InputError) as refusal:
        checked_sets(roots, "train")
    assert "\n" not in str(refusal.value)
    return str(refusal.value)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("0 1.4 0.5 0.1 0.1", "box is out of range"),
        ("0 80 64 20 30", "box is out of range"),
        ("0 0.95 0.5 0.4 0.1", "box is out of range"),
        ("0 0.5 0.5 0 0.1", "box is out of range"),
        ("0 nan 0.5 0.1 0.1", "box is out of range"),
        ("3 0.5 0.5 0.1 0.1", "class 3 is out of range"),
        ("0 0.5 0.5 0.1", "five numbers"),
        ("0 0,5 0,5 0,1 0,1", "five numbers"),
    ],
)
def test_a_bad_label_is_named_by_file_and_line(root, line, named):
    (root / "labels/train/train1.txt").write_text(f"0 0.5 0.5 0.1 0.1\n{line}\n")
    assert "train1.txt, line 2" in fault(root) and named in fault(root)


def test_labels_as_other_tools_save_them_read_the_same(root):
    path = root / "labels/train/train0.txt"
    expected = read_split(root, "train")[0].xyxy
    path.write_bytes(
        b"\xef\xbb\xbf" + (path.read_bytes() * 2).replace(b" ", b"\t").replace(b"\n", b" \r\n\r\n")
    )
    (root / "labels/train/classes.txt").write_text("person\n")
    path.rename(path.with_suffix(".TXT"))
    (root / "images/train/._train0.png").write_bytes(b"resource fork")
    (root / "images/train/train0.png").rename(root / "images/train/train0.PNG")
    np.testing.assert_array_equal(read_split(root, "train")[0].xyxy, expected)


def test_boxes_are_in_the_upright_image(root):
    tags = Image.Exif()
    tags[0x0112] = 6
    Image.open(root / "images/train/train0.png").save(root / "images/train/train0.jpg", exif=tags)
    (root / "images/train/train0.png").unlink()
    image = read_split(root, "train")[0]
    assert (image.width, image.height) == (128, 160)


def test_every_fault_is_named_at_once(root):
    (root / "labels/train/train0.txt").unlink()
    (root / "images/train/train1.png").write_bytes(b"not a picture")
    (root / "images/test/test0.png").unlink()
    for path in (*root.glob("images/val/*"), *root.glob("labels/val/*")):
        path.unlink()
    (root / "masks/train").mkdir(parents=True)
    message = fault(root)
    for named in (
        "train0.txt is missing",
        "train1.png: not a readable",
        "val split is empty",
        "no image for",
    ):
        assert named in message
    assert f"the mask {root / 'masks/train/train2.png'} is missing" in message


def test_a_resized_copy_in_another_sets_test_split_is_found(root, tmp_path):
    other = write_red_set(tmp_path / "other", seed=1, train=1, test=1)
    assert [list(splits) for splits in checked_sets([root, other])] == [
        ["train", "val", "test"],
        ["train", "test"],
    ]
    copy = cv2.resize(cv2.imread(str(root / "images/train/train2.png")), None, fx=2, fy=2)
    cv2.imwrite(str(other / "images/test/renamed.jpg"), copy)
    shutil.copy(root / "labels/train/train2.txt", other / "labels/test/renamed.txt")
    message = fault(root, other)
    assert "train2.png (train)" in message and "renamed.jpg (test)" in message and "shared between" in message


def test_a_set_with_nobody_or_no_train_split_is_refused(root, tmp_path):
    for path in root.glob("labels/train/*"):
        path.write_text("")
    assert "no person" in fault(root)
    assert "no train split" in fault(tmp_path / "nowhere")


def test_a_set_as_roboflow_exports_it_reads_the_same(root, tmp_path):
    for split, name in (("train", "train"), ("val", "valid"), ("test", "Test")):
        for kind in ("images", "labels"):
            shutil.copytree(root / kind / split, tmp_path / "export" / name / kind)
    usual, exported = (
        {split: [image.xyxy.tolist() for image in images] for split, images in checked_sets([one])[0].items()}
        for one in (root, tmp_path / "export")
    )
    assert exported == usual and len(usual) == 3
    shutil.copytree(root / "images/val", root / "images/valid")
    assert "could each be the val split" in fault(root)


def test_a_jpeg_that_was_cut_short_is_not_learnt_as_grey_ground(root):
    path = root / "images/train/train0.png"
    jpeg = cv2.imencode(".jpg", cv2.imread(str(path)))[1].tobytes()
    path.write_bytes(jpeg[: len(jpeg) // 2] + b"\xff\xd9")
    assert "train0.png: the image is damaged" in fault(root)


def test_thermal_images_are_read_as_a_scan_shows_them_to_the_model(tmp_path):
    counts = np.tile(np.linspace(7400, 7600, 160), (128, 1)).astype(np.uint16)
    counts[40:60, 30:40] = 7900
    iron = cv2.applyColorMap(((counts - 7400) // 2).astype(np.uint8), cv2.COLORMAP_INFERNO)
    for name, image in (("radiometric", counts), ("iron", iron)):
        write_labelled(tmp_path / name, "train", "a", image, [(30, 40, 40, 60)])
        (splits,) = checked_sets([tmp_path / name], thermal=[tmp_path / "iron"])
        pixels = splits["train"][0].read()
        assert not np.ptp(pixels, axis=2).any()
        assert pixels[50, 35, 0] > pixels[50, 20, 0] + 150
