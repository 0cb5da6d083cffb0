import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from harmonizer_training.composites.classes import LIP_CLASSES, Part
from harmonizer_training.composites.cutouts import GROUP_PARTS, screen_photo
from harmonizer_training.composites.drawn import draw_inputs
from harmonizer_training.composites.parsing import list_parsing_set
from harmonizer_training.composites.posing import pose
from harmonizer_training.pictures.files import read_image, read_mask, write_picture
from sweep_core.errors import InputError

CLASS = {name: number for number, name in enumerate(LIP_CLASSES.split())}
PHOTO, MASK = "images/person_000.jpg", "masks/person_000.png"


@pytest.fixture
def people(tmp_path):
    return draw_inputs(tmp_path, people=1, backgrounds=0)[0]


def screened(folder, class_map=None):
    (photo,) = list_parsing_set(folder, class_map)
    return screen_photo(photo)


def parts_in(folder, class_map=None):
    (cutout,) = screened(folder, class_map).cutouts
    return cutout.parts


def edit(people, photo=lambda image: image, mask=lambda image: image):
    write_picture(people / PHOTO, photo(read_image(people / PHOTO)))
    write_picture(people / MASK, mask(read_mask(people / MASK)))


def test_a_whole_person_gives_all_five_groups(people):
    (cutout,) = screened(people).cutouts
    assert set(cutout.groups) == set(GROUP_PARTS) and len(GROUP_PARTS) == 5
    assert cutout.is_full_length


def grey(image, tint=(1, 1, 1)):
    return (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)[..., None] * np.array(tint)).astype(np.uint8)


def quarter(image):
    return image[::4, ::4]


@pytest.mark.parametrize(
    ("reason", "changes"),
    [
        ("blurred", {"photo": lambda image: cv2.GaussianBlur(image, (0, 0), 2.5)}),
        ("blurred", {"photo": lambda image: cv2.blur(image, (13, 1))}),
        ("monochrome", {"photo": grey}),
        ("monochrome", {"photo": lambda image: grey(image, (0.65, 0.85, 1))}),
        ("tiny", {"photo": quarter, "mask": quarter}),
        ("fragment", {"mask": lambda mask: mask * np.isin(mask, [CLASS["upper-clothes"], CLASS["face"]])}),
        ("several people", {"mask": lambda mask: np.maximum(mask, np.roll(mask, 40, axis=1))}),
    ],
)
def test_bad_cutouts_are_dropped_with_their_reason(people, reason, changes):
    edit(people, **changes)
    result = screened(people)
    assert (result.cutouts, result.dropped[0]) == ([], reason)


def test_black_clothes_in_a_colour_photo_are_kept(people):
    clothed = read_mask(people / MASK) > 0
    edit(people, photo=lambda image: np.where(clothed[..., None], grey(image) // 3, image))
    assert len(screened(people).cutouts) == 1


def test_cihp_folders_are_read_and_their_instance_masks_part_a_crowd(people, tmp_path):
    mask = read_mask(people / MASK)
    beside = np.roll(mask, 40, axis=1)
    root = tmp_path / "cihp"
    files = {
        "Training/Images/1.jpg": read_image(people / PHOTO),
        "Training/Category_ids/1.png": np.where(mask > 0, mask, beside),
        "Training/Human_ids/1.png": np.where(mask > 0, 1, 2 * (beside > 0)).astype(np.uint8),
        "Training/Instances/1.png": read_image(people / PHOTO),
        "Testing/Images/2.jpg": read_image(people / PHOTO),
    }
    for name, picture in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        write_picture(root / name, picture)
    assert len(screened(root).cutouts) == 2


def test_lip_folders_need_no_class_list(people, tmp_path):
    root = tmp_path / "lip"
    shutil.copytree(people / "images", root / "TrainVal_images" / "train_images")
    shutil.copytree(people / "masks", root / "TrainVal_parsing_annotations" / "train_segmentations")
    assert np.array_equal(parts_in(root), parts_in(people))


def test_files_as_people_save_them_give_the_same_cutout(people):
    expected = parts_in(people)
    names = [name.replace("-", " ").title() for name in CLASS]
    (people / "classes.txt").write_bytes(("\ufeff" + " \r\n".join(names) + "\r\n\r\n").encode())
    paletted = Image.fromarray(read_mask(people / MASK))
    paletted.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    paletted.save(people / MASK)
    (people / PHOTO).rename(people / "images" / "PERSON_000.JPG")
    (people / "images" / "._person_000.jpg").write_bytes(b"macOS")
    assert np.array_equal(parts_in(people), expected)


def test_a_class_map_reads_a_set_with_its_own_numbers(people, tmp_path):
    expected = parts_in(people)
    edit(people, mask=lambda mask: mask * 10)
    (people / "classes.txt").unlink()
    class_map = tmp_path / "map.toml"
    class_map.write_text("head = ['20']\nface = 130\ntorso = [50]\narms = [140, 150]\nlegs = [90, 180, 190]")
    assert np.array_equal(parts_in(people, class_map), expected)


def test_one_class_for_all_skin_is_sorted_into_head_and_limbs(people):
    expected = parts_in(people)
    names = [name if name not in ("face", "left-arm", "right-arm") else "skin" for name in CLASS]
    (people / "classes.txt").write_text("\n".join(names))
    parts = parts_in(people)
    assert (parts[expected == Part.FACE] == Part.HEAD).all()
    assert (parts[expected == Part.ARMS] == Part.ARMS).mean() > 0.9


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda people: (people / MASK).unlink(), "person_000.jpg has no mask"),
        (lambda people: (people / MASK).write_bytes(b"x"), "person_000.png is not a readable mask"),
        (lambda people: (people / PHOTO).write_bytes(b""), "person_000.jpg"),
        (lambda people: edit(people, mask=quarter), "is 40x60, but its photo is 160x240"),
        (lambda people: edit(people, mask=lambda mask: mask + 40), "class 40, which has no body part"),
        (lambda people: edit(people, mask=lambda mask: cv2.applyColorMap(mask, 2)), "holds colours"),
        (lambda people: shutil.copy(people / PHOTO, people / MASK), "is a JPEG"),
        (lambda people: (people / "classes.txt").unlink(), "does not say what its classes are"),
        (lambda people: (people / "class_map.toml").write_text("tail = [3]"), "'tail' is not one of"),
        (lambda people: (people / "class_map.toml").write_text("arms = [3]\nlegs = [3]"), "two parts"),
        (lambda people: (people / "class_map.toml").write_text("arms = [300]"), "300 under 'arms'"),
        (lambda people: shutil.rmtree(people / "images"), "is not a parsing set"),
    ],
)
def test_an_unusable_set_is_named(people, spoil, message):
    spoil(people)
    with pytest.raises(InputError, match=message):
        screened(people)


def test_no_group_has_a_head_and_no_cutout_has_a_face(people):
    head = np.isin(read_mask(people / MASK), [CLASS["face"], CLASS["hair"]])
    stripes = np.where(np.arange(160)[:, None] // 3 % 2, (0, 255, 0), (0, 130, 0)).astype(np.uint8)
    edit(people, photo=lambda image: np.where(head[..., None], stripes, image // (1, 4, 1)).astype(np.uint8))
    (cutout,) = screened(people).cutouts
    assert cutout.pixels[cutout.parts == Part.FACE][:, 1].std() < 20 < stripes[:, 1].std() / 3

    def green_pixels(group, head):
        figure = pose(cutout, group, 200, np.random.default_rng(0), upright=False, head=head, softness_px=0)
        return ((figure.colour[..., 1] > 130) & (figure.alpha > 0.5)).sum()

    assert [green_pixels(group, head=False) for group in GROUP_PARTS] == [0] * 5
    assert green_pixels("full_body", head=True) > 200


def test_real_fashion_photos_lose_their_heads(shared_data):
    for photo in list_parsing_set(shared_data / "composite" / "parts_ccp", None)[::25]:
        cutout = max(screen_photo(photo).cutouts, key=lambda one: one.parts.size)
        assert Part.SKIN not in cutout.parts
        crown = cutout.parts[: len(cutout.parts) // 12]
        assert (crown == Part.HEAD).any() and not np.isin(crown, [Part.ARMS, Part.LEGS]).any()
