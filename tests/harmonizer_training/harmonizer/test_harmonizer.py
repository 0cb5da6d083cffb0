import csv
import shutil
from typing import get_args

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support.cli import refusal, skysweep
from support.composites import CLEAR_AIR, coco, contents, small_set

from harmonizer_training.composites.drawn import draw_inputs
from harmonizer_training.composites.folder import list_composites
from harmonizer_training.datasets.labelled import read_split
from harmonizer_training.harmonizer.critics import VggFeatures
from harmonizer_training.harmonizer.generator import ChannelAttention, Generator, PixelAttention
from harmonizer_training.harmonizer.harmonize import blend, harmonize
from harmonizer_training.harmonizer.model import Harmonizer
from harmonizer_training.harmonizer.settings import HarmonizerSettings, HarmonizeSettings, Term
from harmonizer_training.harmonizer.training import Learner, load_batch, train_harmonizer
from harmonizer_training.pictures.files import read_image
from sweep_core.errors import InputError, SkysweepError

CPU = torch.device("cpu")
TERMS = get_args(Term)


def tiny(**changes):
    usual = {"epochs": 2, "batch": 3, "base_channels": 4, "window_px": 64, "patch_px": 32, "device": "cpu"}
    return HarmonizerSettings(**({"features": "random"} | usual | changes))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return draw_inputs(tmp_path_factory.mktemp("drawn"), people=4, backgrounds=3)


@pytest.fixture(scope="module")
def composites(inputs, tmp_path_factory):
    # A side that is no multiple of the generator's stride.
    plain = {"size_px": 100, "match_light": 0, "dust_share": 0, **CLEAR_AIR}
    return small_set(inputs, tmp_path_factory.mktemp("set"), images={"train": 10, "val": 3}, **plain)


@pytest.fixture(scope="module")
def trained(composites, tmp_path_factory):
    return train_harmonizer(tiny(), composites, tmp_path_factory.mktemp("harmonizer"))


def learner_and_batch(composites, settings, steps=100):
    learner = Learner(settings, CPU, steps)
    frames = [frame for frame in list_composites(composites, "train", True) if frame.plate.exists()]
    return learner, load_batch(frames[:2], learner.harmonizer, np.random.default_rng(0))


def only(term, **changes):
    return tiny(without=[other for other in TERMS if other != term], **changes)


def test_there_are_six_terms(composites):
    learner, batch = learner_and_batch(composites, tiny())
    assert len(TERMS) == 6
    assert set(learner.learn(batch)) == {*TERMS, "global_discriminator", "local_discriminator"}


@pytest.mark.parametrize("term", TERMS)
def test_each_term_alone_moves_every_layer_of_the_generator(composites, term):
    learner, batch = learner_and_batch(composites, only(term))
    weights = dict(learner.harmonizer.generator.named_parameters())
    before = {name: tensor.detach().clone() for name, tensor in weights.items()}
    # Attention starts with a gain of zero, so its own layer is reached on the second step.
    for _ in range(2):
        losses = learner.learn(batch)
    assert losses.keys() & set(TERMS) == {term}
    assert [name for name in weights if torch.equal(weights[name], before[name])] == []


def test_each_player_descends_only_its_own_loss(composites):
    learner, batch = learner_and_batch(composites, tiny())
    twin, _ = learner_and_batch(composites, tiny())
    harmonized = twin.harmonizer.generator(batch.composite, batch.mask)
    losses = (twin.losses.of_generator(batch, harmonized), twin.losses.of_discriminators(batch, harmonized))
    learner.learn(batch)
    for terms, player in zip(
        losses, (lambda one: one.harmonizer.generator, lambda one: one.losses.discriminators), strict=True
    ):
        expected = torch.autograd.grad(sum(terms.values()), list(player(twin).parameters()))
        for weight, gradient in zip(player(learner).parameters(), expected, strict=True):
            torch.testing.assert_close(weight.grad, gradient)
    assert all(weight.grad is None for weight in learner.losses.vgg.parameters())


def test_style_draws_a_person_towards_the_ground(composites):
    learner, batch = learner_and_batch(composites, only("style", learning_rate=0.01), steps=30)
    style = [learner.learn(batch)["style"] for _ in range(30)]
    assert style[-1] < 0.5 * style[0]


def test_discriminators_learn_to_tell_a_paste_from_the_ground(composites):
    learner, batch = learner_and_batch(composites, tiny(weights={"content": 1000}), steps=60)
    losses = [learner.learn(batch) for _ in range(30)]
    for name in ("global_discriminator", "local_discriminator"):
        assert losses[-1][name] < 0.8 * losses[0][name]


@pytest.mark.parametrize(
    ("without", "kept"),
    [
        ([], {PixelAttention, ChannelAttention}),
        (["pixel_attention"], {ChannelAttention}),
        (["channel_attention"], {PixelAttention}),
    ],
)
def test_attention_can_be_switched_off(without, kept):
    modules = {type(module) for module in Generator(tiny(without=without)).modules()}
    assert modules & {PixelAttention, ChannelAttention} == kept


@pytest.mark.parametrize("attention", [PixelAttention(6), ChannelAttention()])
def test_attention_starts_as_nothing_and_then_averages_along_each_row(attention):
    features = torch.randn(1, 6, 4, 5, generator=torch.Generator().manual_seed(0))
    assert torch.equal(attention(features), features)
    attention.gain.data.fill_(1)
    # Where all values are alike, weights that sum to one along each row must return that value.
    if isinstance(attention, PixelAttention):
        attention.query_key_value.weight.data[12:] = 0
        expected = attention.query_key_value.bias[12:, None, None].expand_as(features)
    else:
        features = features[:, :1].expand_as(features)
        expected = features
    torch.testing.assert_close(attention(features) - features, expected)


def test_vgg_is_read_from_a_file_with_timms_names(tmp_path):
    tensors, inputs = {}, 3
    widths = [64, 64, 0, 128, 128, 0, 256, 256, 256, 0, 512, 512, 512, 0, 512]
    place = 0
    for width in widths:
        if width:
            tensors[f"features.{place}.weight"] = torch.zeros(width, inputs, 3, 3, dtype=torch.float16)
            tensors[f"features.{place}.bias"] = torch.full((width,), place, dtype=torch.float16)
        inputs, place = width or inputs, place + (2 if width else 1)
    path = tmp_path / "vgg.safetensors"
    save_file(tensors, path)
    features = VggFeatures(str(path))(torch.rand(1, 3, 32, 32), 11)
    described = {
        layer: (*features[layer].shape[1:3], features[layer].mean().item()) for layer in (3, 5, 8, 11)
    }
    assert described == {3: (128, 16, 5), 5: (256, 8, 10), 8: (512, 4, 17), 11: (512, 2, 24)}

    save_file({"other": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match="does not hold VGG16's weights"):
        VggFeatures(str(tmp_path / "other.safetensors"))


def test_each_epoch_leaves_a_sheet_and_its_losses(trained):
    first, second = (read_image(trained / "sheets" / f"epoch_00{epoch}.png") for epoch in (1, 2))
    before, after = np.s_[:160, :160], np.s_[:160, 162:322]
    assert np.array_equal(first[before], second[before]) and not np.array_equal(first[after], second[after])
    rows = list(csv.DictReader((trained / "losses.csv").read_text().splitlines()))
    assert [row["epoch"] for row in rows] == ["1", "2"] and all(float(rows[1][term]) > 0 for term in TERMS)


def test_training_is_repeatable(composites, trained, tmp_path):
    assert contents(train_harmonizer(tiny(), composites, tmp_path)) == contents(trained)


def test_divergence_is_reported(composites):
    learner, batch = learner_and_batch(composites, tiny())
    learner.harmonizer.generator.correction.weight.data.fill_(float("nan"))
    with pytest.raises(SkysweepError, match="diverged at step 1"):
        learner.learn(batch)


@pytest.mark.parametrize("method", ["network", "blend"])
def test_only_the_people_change(composites, trained, tmp_path, method):
    out = harmonize(HarmonizeSettings(method=method), composites, tmp_path, trained)
    for split in ("train", "val"):
        pairs = zip(
            list_composites(composites, split, False), list_composites(out, split, False), strict=True
        )
        for before, after in pairs:
            image, mask, _ = before.read(with_plate=False)
            changed = (read_image(after.image) != image).any(axis=2)
            assert set(np.unique(mask[changed])) == set(np.unique(mask)) - {0}
        assert [image["file_name"] for image in coco(out, split)["images"]] == [
            frame.path.name for frame in read_split(out, split)
        ]
    assert contents(out / "labels") == contents(composites / "labels")


@pytest.mark.parametrize("window_px", [32, 512])
def test_a_person_is_harmonized_whole_whatever_the_window(window_px):
    harmonizer = Harmonizer(tiny(window_px=window_px), CPU)
    harmonizer.generator = lambda image, mask: 1 - image
    image, mask = np.full((100, 100, 3), (10, 20, 30), np.uint8), np.zeros((100, 100), np.uint8)
    mask[0:71, 0:9], mask[95:, 67:], mask[40:45, 20:25] = 1, 2, 4
    assert np.array_equal(harmonizer.apply(image, mask), np.where(mask[..., None], 255 - image, image))


def test_blending_softens_the_rim_and_keeps_the_middle():
    mask, plate = np.zeros((40, 40), np.uint8), np.zeros((40, 40, 3), np.uint8)
    mask[5:35, 5:35] = 1
    row = blend(np.dstack([mask * 200] * 3), mask, plate, 1.5)[20, :, 0]
    assert row[4] == 0 and 100 < row[5] < row[6] < row[7] < row[20] == 200


def first_with_people(folder, kind, suffix):
    return folder / kind / "train" / f"{min((folder / 'plates' / 'train').iterdir()).stem}{suffix}"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: first_with_people(folder, "masks", ".png").unlink(), r"train_\d+.jpg has no mask"),
        (lambda folder: first_with_people(folder, "plates", ".jpg").unlink(), r"train_\d+.jpg has no plate"),
        (lambda folder: first_with_people(folder, "masks", ".png").write_bytes(b""), "not a readable mask"),
        (
            lambda folder: shutil.copy(folder / "sheet.png", first_with_people(folder, "plates", ".jpg")),
            "size",
        ),
        (lambda folder: shutil.rmtree(folder / "images" / "train"), "the train split of .* is empty"),
        (lambda folder: (folder / "composites.json").unlink(), "not a finished set of composites"),
    ],
)
def test_a_faulty_set_is_named_before_training_starts(composites, tmp_path, spoil, message):
    spoil(shutil.copytree(composites, tmp_path / "set"))
    with pytest.raises(InputError, match=message):
        train_harmonizer(tiny(), tmp_path / "set", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("changes", "message"), [({"plates": False}, "without plates"), ({"empty_share": 1}, "shows nobody")]
)
def test_a_set_with_nothing_to_learn_from_is_refused(inputs, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        train_harmonizer(tiny(), small_set(inputs, tmp_path / "set", **changes), tmp_path / "out")


def test_harmonize_refuses_its_own_input_and_a_damaged_harmonizer(composites, trained, tmp_path):
    with pytest.raises(InputError, match="overlaps the input"):
        harmonize(HarmonizeSettings(), composites, composites, trained)
    damaged = shutil.copytree(trained, tmp_path / "damaged")
    (damaged / "generator.safetensors").write_bytes(b"cut short")
    for folder, message in ((damaged, "damaged or from another"), (composites, "is not a harmonizer")):
        with pytest.raises(InputError, match=message):
            harmonize(HarmonizeSettings(), composites, tmp_path / "out", folder)


def test_the_commands(composites, tmp_path):
    small = ("--epochs", 1, "--base-channels", 4, "--window-px", 64, "--patch-px", 32, "--features", "random")
    skysweep("train", "harmonizer", composites, "--out", tmp_path / "net", *small, "--without", "local")
    header = (tmp_path / "net" / "losses.csv").read_text().splitlines()[0]
    assert "global" in header and "local" not in header

    command = ("train", "harmonize", composites, "--out", tmp_path / "out")
    skysweep(*command, "--harmonizer", tmp_path / "net")
    assert len(read_split(tmp_path / "out", "train")) == 10 and (tmp_path / "out" / "sheet.png").is_file()
    assert "either --harmonizer" in refusal(*command)
