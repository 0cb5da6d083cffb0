import os
import sys
import types

import numpy as np
import onnx
import pytest
import torch
from onnx import helper
from support.cli import refusal
from support.yolo_exports import DecodedYolov5, TinyYolov8, stock_onnx

from harmonizer_training.export.bundling import export_bundle
from harmonizer_training.export.importing import import_model
from harmonizer_training.export.int8_cpu import MAX_DRIFT, drift
from harmonizer_training.export.probe_pictures import probe_picture
from harmonizer_training.network import blocks, keep_class, load_weights, yolov5
from sweep_core.errors import InputError
from sweep_core.inference.backends import open_backend
from sweep_core.inference.bundle import Bundle, Manifest

MANIFEST = Manifest(name="imported")


@pytest.fixture
def coco(shared_data):
    return load_weights(shared_data / "models/yolov5n-coco.safetensors")


def imported(path, *classes):
    return import_model(path, path.with_name("bundle"), MANIFEST, classes, int8=False)


def written_onnx(folder, network, size=(128, 96), names=None, **options):
    model = onnx.load_from_string(stock_onnx(network, *size, **options))
    helper.set_model_props(model, {"names": str(names)} if names else {})
    onnx.save(model, folder / "foreign.onnx")
    return folder / "foreign.onnx"


def answers(bundle, network, size):
    picture = probe_picture(*size, seed=7)
    with torch.inference_mode():
        expected = network(torch.from_numpy(picture[..., ::-1] / np.float32(255)).permute(0, 3, 1, 2))
    return open_backend("onnxruntime", bundle).run(picture)[0], expected[0].numpy()


def assert_same_as_yolov5(bundle, network, size=(160, 224), person=0):
    found, rows = answers(bundle, DecodedYolov5(network), size)
    assert found[:, :4] == pytest.approx(rows[:, :4], abs=0.05)
    assert found[:, 4] == pytest.approx(rows[:, 4] * rows[:, 5 + person], rel=0.01, abs=1e-7)


def widest_head(bundle):
    graph = onnx.load(bundle.network_path).graph
    return max(
        tensor.dims[0] for tensor in graph.initializer if tensor.dims[2:] == [1, 1] and tensor.dims[0] % 8
    )


@pytest.mark.parametrize("opset", [12, 17])
def test_a_yolov5_export_loses_its_other_classes_and_its_fixed_size(coco, tmp_path, opset):
    bundle = imported(written_onnx(tmp_path, DecodedYolov5(coco), opset=opset))
    assert bundle.manifest.input.fixed_size is None
    assert widest_head(bundle) == 18
    assert_same_as_yolov5(bundle, coco)


@pytest.mark.parametrize("attention", [False, True])
def test_an_anchorless_export_keeps_every_class_that_is_named_as_people(tmp_path, attention):
    torch.manual_seed(0)
    network = TinyYolov8(classes=5, attention=attention)
    names = dict(enumerate(["car", "Pedestrian", "dog", "people", "van"]))
    bundle = imported(written_onnx(tmp_path, network, names=names))
    assert bundle.manifest.input.fixed_size == ((128, 96) if attention else None)
    assert widest_head(bundle) == 2
    found, rows = answers(bundle, network, (128, 96) if attention else (64, 160))
    assert found == pytest.approx(np.c_[rows[:4].T, rows[[5, 7]].max(axis=0)], abs=0.002)


def test_a_head_of_another_build_is_kept_whole(tmp_path):
    class Shifted(TinyYolov8):
        def forward(self, images):
            return super().forward(images) + torch.tensor([9.0, 0, 0, 0, 0, 0]).view(1, 6, 1)

    network = Shifted(classes=2)
    found, rows = answers(imported(written_onnx(tmp_path, network), 1), network, (128, 96))
    assert found == pytest.approx(rows[[0, 1, 2, 3, 5]].T, abs=0.002)


def test_a_bundles_own_network_imports_again(coco_bundle, tmp_path):
    assert import_model(coco_bundle / "model.onnx", tmp_path, MANIFEST, int8=False).network_hash == (
        Bundle.open(coco_bundle).network_hash
    )


def test_an_official_checkpoint_gives_its_averaged_weights(coco, tmp_path, monkeypatch):
    common = types.ModuleType("models.common")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "models", types.ModuleType("models"))
        patch.setitem(sys.modules, "models.common", common)
        for layer in (blocks.Conv, blocks.C3, blocks.Bottleneck, blocks.SPPF, blocks.Head, yolov5.Network):
            patch.setattr(layer, "__module__", "models.common")
            setattr(common, layer.__name__, layer)
        coco.names = ["kite", "cow", "person", *map(str, range(77))]
        contents = {
            "model": yolov5.Network("n", 80).half(),
            "ema": coco.half(),
            "best_fitness": np.array([0.3]),
        }
        torch.save({**contents, "opt": {"data": tmp_path, "gain": np.float64(2)}}, tmp_path / "best.pt")
    assert_same_as_yolov5(imported(tmp_path / "best.pt"), coco.float(), person=2)


def test_code_in_a_checkpoint_is_never_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": MakesAFolder()}, tmp_path / "weights.pt")
    with pytest.raises(InputError, match="mkdir"):
        imported(tmp_path / "weights.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.pt", "a.onnx", "a.safetensors", "a.engine"])
@pytest.mark.parametrize("contents", [b"", b"<html>Not found</html>"])
def test_a_file_that_is_no_model_is_named(tmp_path, name, contents):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(InputError, match=name):
        imported(tmp_path / name)
    assert not (tmp_path / "bundle").exists()


def test_other_networks_are_refused_with_the_cause(tmp_path):
    classifier = torch.nn.Sequential(
        torch.nn.Conv2d(3, 10, 1), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()
    )
    assert "[1, 10]" in refusal(
        "model", "import", written_onnx(tmp_path, classifier), "--out", tmp_path / "out"
    )
    with pytest.raises(InputError, match=r"no class named person \(0 cat, 1 dog"):
        imported(written_onnx(tmp_path, TinyYolov8(classes=2), names=["cat", "dog"]))


@pytest.mark.parametrize("name", ["model.onnx", "manifest.json"])
def test_a_users_own_file_is_never_overwritten(tmp_path, name):
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle" / name).write_text('{"name": "mine"}')
    with pytest.raises(InputError, match="would be lost"):
        imported(written_onnx(tmp_path, TinyYolov8(classes=1)))
    assert (tmp_path / "bundle" / name).read_text() == '{"name": "mine"}'


def test_a_compact_bundle_is_half_the_size_and_finds_the_same(coco, coco_bundle, tmp_path):
    bundle = export_bundle(keep_class(coco), tmp_path, MANIFEST, compact=True)
    assert bundle.network_path.stat().st_size < 0.55 * (coco_bundle / "model.onnx").stat().st_size
    found, rows = answers(bundle, DecodedYolov5(coco), (160, 224))
    assert found[:, 4] == pytest.approx(rows[:, 4] * rows[:, 5], abs=0.002)


def test_the_8_bit_copy_passes_a_gate_that_stops_a_spoilt_one(coco_bundle):
    bundle = Bundle.open(coco_bundle)
    original, copy = onnx.load(bundle.network_path), onnx.load(bundle.variant_path("int8-cpu"))
    pictures = [probe_picture(256, 256, seed) for seed in (900, 901, 902)]
    assert drift(original, copy, pictures) < MAX_DRIFT
    for tensor in copy.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8:
            tensor.raw_data = (
                (np.round(np.frombuffer(tensor.raw_data, np.int8) / 4) * 4).astype(np.int8).tobytes()
            )
    assert drift(original, copy, pictures) > MAX_DRIFT
