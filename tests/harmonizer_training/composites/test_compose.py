import shutil

import cv2
import numpy as np
import pytest
from support.cli import refusal, skysweep
from support.composites import CLEAR_AIR, coco, contents, small_set, small_settings

from harmonizer_training.composites.backgrounds import Background, load_ground
from harmonizer_training.composites.compose import compose
from harmonizer_training.composites.drawn import draw_inputs
from harmonizer_training.composites.folder import list_composites, read_manifest
from harmonizer_training.composites.posing import Figure, light
from harmonizer_training.datasets.checks import checked_sets
from harmonizer_training.datasets.labelled import read_split
from harmonizer_training.pictures.files import read_image, read_mask, write_picture
from sweep_core.errors import InputError

SPLITS = {"train": 150, "val": 12, "test": 12}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return draw_inputs(tmp_path_factory.mktemp("drawn"), people=9, backgrounds=6)


@pytest.fixture
def own_inputs(inputs, tmp_path):
    return tuple(shutil.copytree(folder, tmp_path / folder.name) for folder in inputs)


@pytest.fixture(scope="module")
def usual(inputs, tmp_path_factory):
    return small_set(inputs, tmp_path_factory.mktemp("set"), images=SPLITS, size_px=160, person_px=(10, 100))


def test_yolo_labels_coco_labels_and_masks_agree(usual):
    document, frames = coco(usual), read_split(usual, "train")
    assert len(frames) == SPLITS["train"]
    for frame, record in zip(frames, document["images"], strict=True):
        people = [one for one in document["annotations"] if one["image_id"] == record["id"]]
        mask = read_mask(usual / "masks" / "train" / f"{frame.path.stem}.png")
        assert record["file_name"] == frame.path.name
        assert set(np.unique(mask)) - {0} == {one["mask_value"] for one in people}
        for person, xyxy in zip(people, frame.xyxy, strict=True):
            rows, columns = np.nonzero(mask == person["mask_value"])
            left, top, right, bottom = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            assert xyxy == pytest.approx([left, top, right, bottom], abs=0.01)
            assert person["bbox"] == [left, top, right - left, bottom - top]


def test_the_set_passes_the_trainers_checks_and_has_a_sheet(usual):
    checked_sets([usual])
    assert read_image(usual / "sheet.png").std() > 10


def test_frames_vary_as_a_drone_sees_them(usual):
    document = coco(usual)
    people = document["annotations"]
    per_frame = np.bincount([one["image_id"] - 1 for one in people], minlength=SPLITS["train"])
    assert (per_frame == 0).mean() > 0.05 and (per_frame > 1).mean() > 0.3
    lengths = [one["length_px"] for one in people]
    assert 10 <= min(lengths) < 14 and 85 < max(lengths) <= 100
    assert len({one["group"] for one in people}) == 5
    assert 0.5 <= min(one["visible_share"] for one in people) < 0.7
    conditions = {name for image in document["images"] for name in image["conditions"]}
    assert conditions == {"fog", "motion_blur", "low_light"}


def test_people_lie_at_any_angle_and_at_the_length_asked_for(inputs, tmp_path):
    whole = {"groups": {"full_body": 1}, "debris_share": 0, "upright_share": 0, "person_px": (40, 40)}
    out = small_set(inputs, tmp_path, images={"train": 30}, **whole)
    angles, lengths = [], []
    for frame in list_composites(out, "train", with_plates=False):
        mask = read_mask(frame.mask)
        for number in range(1, mask.max() + 1):
            points = np.argwhere(mask == number)
            axis = np.linalg.eigh(np.cov(points.T))[1][:, 1]
            angles.append(np.degrees(np.arctan2(*axis)) % 180)
            lengths.append(np.ptp(points @ axis))
    assert np.histogram(angles, bins=6, range=(0, 180))[0].min() > 0
    assert np.median(lengths) == pytest.approx(40, abs=3)


def test_close_ups_hold_one_large_person(inputs, tmp_path):
    people = coco(small_set(inputs, tmp_path, aerial_share=0, size_px=256))["annotations"]
    assert len(people) == len({one["image_id"] for one in people}) > 3
    assert min(one["length_px"] for one in people) >= 0.2 * 256


def test_a_frame_differs_from_its_plate_only_at_its_people(usual):
    frames = [frame.read(with_plate=True) for frame in list_composites(usual, "train", with_plates=True)[:40]]
    for image, mask, plate in (frame for frame in frames if frame[1].any()):
        difference = cv2.absdiff(image, plate).max(axis=2)
        far = cv2.dilate(mask, np.ones((49, 49), np.uint8)) == 0  # beyond blur and JPEG's blocks
        assert difference[mask > 0].mean() > 4 and not difference[far].any()


def test_each_condition_does_what_it_says(inputs, tmp_path):
    def made(**shares):
        out = small_set(inputs, tmp_path, empty_share=0, **(CLEAR_AIR | {"dust_share": 0} | shares))
        frames = [frame.read(with_plate=True) for frame in list_composites(out, "train", with_plates=True)]
        return [np.stack(pictures).astype(float) for pictures in zip(*frames, strict=True)]

    def person_contrast(image, mask, plate):
        return np.abs(image - plate)[mask > 0].mean()

    clear, foggy, dark, shaken = made(), made(fog_share=1), made(low_light_share=1), made(motion_blur_share=1)
    assert foggy[0].mean() > clear[0].mean() + 15
    assert person_contrast(*foggy) < 0.8 * person_contrast(*clear)
    assert dark[0].mean() < 0.6 * clear[0].mean()
    assert np.diff(shaken[0], axis=2).std() < 0.85 * np.diff(clear[0], axis=2).std()


@pytest.mark.parametrize(("match", "dusty"), [(0, True), (1, False)])
def test_dust_and_matched_light_bring_a_person_nearer_the_ground(match, dusty):
    figure = Figure(np.full((20, 9, 3), (220, 160, 160), np.uint8), np.ones((20, 9), np.float32), None)
    ground = np.array([50.0, 60, 70])

    def distance(*settings):
        return np.abs(light(figure, ground, *settings, np.random.default_rng(0)) - ground).mean()

    assert distance(match, dusty) < 0.85 * distance(0, False)


def test_two_processes_write_the_same_bytes_as_one(usual, tmp_path):
    steps = []
    compose(read_manifest(usual).settings, tmp_path, lambda *step: steps.append(step), workers=2)
    assert contents(tmp_path) == contents(usual)
    assert steps[-1] == (174, 174)


def test_another_seed_gives_other_frames(inputs, tmp_path):
    first, second = (contents(small_set(inputs, tmp_path, seed=seed) / "images") for seed in (0, 1))
    assert not set(first.values()) & set(second.values())


def used_sources(folder, split):
    document = coco(folder, split)
    grounds = {name for image in document["images"] for name in image["backgrounds"]}
    return grounds | {one["source"] for one in document["annotations"]}


def test_no_person_or_background_is_in_two_splits(usual):
    used = [used_sources(usual, split) for split in SPLITS]
    assert all(used) and sum(map(len, used)) == len(set.union(*used))


def test_copies_and_sites_stay_in_one_split(own_inputs, tmp_path):
    people, grounds = own_inputs
    write_picture(grounds / "copy.png", cv2.resize(read_image(grounds / "ground_000.jpg"), (300, 300)))
    shutil.copy(people / "images" / "person_000.jpg", people / "images" / "twin.jpg")
    shutil.copy(people / "masks" / "person_000.png", people / "masks" / "twin.png")
    together = [
        {"backgrounds/copy.png", "backgrounds/ground_000.jpg"},
        {"backgrounds/ground_001.jpg", "backgrounds/ground_002.jpg"},
        {"people/images/twin.jpg", "people/images/person_000.jpg"},
    ]
    for seed in range(4):
        rules = {"sites": ["ground_00[12].*"], "exclude": ["*_005.JPG"], "seed": seed}
        out = small_set(own_inputs, tmp_path / "out", images=dict.fromkeys(SPLITS, 1), **rules)
        splits = [{*one.people, *one.backgrounds} for one in read_manifest(out).sources.values()]
        assert all(any(family <= split for split in splits) for family in together)
        assert "backgrounds/ground_005.jpg" not in set.union(*splits)


def test_sky_is_cut_off_a_background(inputs, tmp_path):
    photo = read_image(inputs[1] / "ground_000.jpg")
    write_picture(tmp_path / "ground.png", photo)
    assert len(load_ground(Background("ground", tmp_path / "ground.png"))) == 384
    photo[:120] = (230, 190, 150)
    write_picture(tmp_path / "sky.png", photo)
    assert len(load_ground(Background("sky", tmp_path / "sky.png"))) == pytest.approx(264, abs=12)


@pytest.mark.parametrize("size_px", [64, 97])
def test_frames_smaller_than_the_people_asked_for_still_compose(inputs, tmp_path, size_px):
    out = small_set(inputs, tmp_path, size_px=size_px, person_px=(4, 400), aerial_share=0.7)
    assert sum(len(frame.xyxy) for frame in read_split(out, "train")) > 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"exclude": ["grund_*"]}, r"'grund_\*' matches no background"),
        ({"sites": ["north/*"]}, r"'north/\*' matches no background"),
        ({"sites": ["*"], "images": SPLITS}, "3 splits need 3 different backgrounds, but there are 1"),
        ({"max_photos": 2, "images": SPLITS}, "3 different photos of usable people"),
    ],
)
def test_settings_that_cannot_be_met_are_refused(inputs, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        small_set(inputs, tmp_path, **changes)


def test_all_damaged_inputs_are_named_and_the_earlier_set_survives(own_inputs, tmp_path):
    before = contents(small_set(own_inputs, tmp_path / "out"))
    for name in ("ground_001.jpg", "ground_004.jpg"):
        (own_inputs[1] / name).write_bytes(b"not a picture")
    with pytest.raises(InputError, match=r"ground_001.*ground_004"):
        small_set(own_inputs, tmp_path / "out")
    assert contents(tmp_path / "out") == before


def test_only_its_own_output_is_ever_replaced(inputs, tmp_path):
    (tmp_path / "images").mkdir()
    with pytest.raises(InputError, match="already holds something else"):
        small_set(inputs, tmp_path)
    with pytest.raises(InputError, match="overlaps the input"):
        small_set(inputs, inputs[1] / "out")

    out = small_set(inputs, tmp_path / "out", images={"train": 4, "val": 1})
    (out / "notes.txt").write_text("mine")
    small_set(inputs, out, images={"train": 2})
    assert len(list((out / "images").rglob("*.jpg"))) == 2 and not (out / "val.json").exists()
    assert (out / "notes.txt").read_text() == "mine"


def test_an_interrupted_set_does_not_pass_for_a_finished_one(inputs, tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    small_set(inputs, tmp_path)
    with pytest.raises(KeyboardInterrupt):
        compose(small_settings(inputs), tmp_path, interrupt)
    with pytest.raises(InputError, match="not a finished set"):
        read_manifest(tmp_path)
    assert read_manifest(small_set(inputs, tmp_path)).cutouts == 9


def test_the_command(own_inputs, tmp_path):
    people, grounds = own_inputs
    command = ("train", "compose", "--people", people, "--backgrounds", grounds, "--out", tmp_path / "out")
    done = skysweep(*command, "--train", 10, "--size-px", 96, "--set", "fog_share=1")
    assert "11 images from 9 cut-outs" in done.stderr
    assert all("fog" in image["conditions"] for image in coco(tmp_path / "out")["images"])

    assert "no setting fog; there are" in refusal(*command, "--set", "fog=1")
    assert "size_px" in refusal(*command, "--size-px", 8)
    (people / "masks" / "person_003.png").unlink()
    assert "person_003.jpg has no mask" in refusal(*command)


def test_decoys_stand_out_like_people_but_get_no_label(inputs, tmp_path):
    bare = CLEAR_AIR | {"empty_share": 1, "debris_share": 0}
    plain, strewn = (small_set(inputs, tmp_path / str(most), max_decoys=most, **bare) for most in (0, 8))
    assert not coco(strewn)["annotations"]
    before, after = (
        np.stack([read_image(frame.path) for frame in read_split(out, "train")]) for out in (plain, strewn)
    )
    assert 0.02 < (cv2.absdiff(before, after).max(axis=3) > 25).mean() < 0.4
