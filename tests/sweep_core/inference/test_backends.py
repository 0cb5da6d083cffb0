import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions

import cv2
import numpy as np
import pytest
import torch
from support.bundles import red_patch_bundle
from support.yolo_exports import DecodedYolov5

from harmonizer_training.network import load_weights
from sweep_core.errors import InputError, SkysweepError
from sweep_core.inference.backends import open_backend
from sweep_core.inference.backends.compiled import CompiledFile, NotStoredError
from sweep_core.inference.bundle import Bundle
from sweep_core.inference.library import choose_bundle, default_folders, models_folder, set_default

HAS_GPU = bool(shutil.which("nvidia-smi") and list(distributions(name="onnxruntime-gpu")))
CUDA = pytest.param("cuda", marks=[pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")])


@pytest.fixture(scope="module")
def people(shared_data):
    """A real picture, and the rows that PyTorch gives for it with all 80 classes."""
    image = cv2.imread(str(shared_data / "composite/parts_ccp/images/0001.jpg"))
    image = cv2.resize(image, (192, 288))
    network = DecodedYolov5(load_weights(shared_data / "models/yolov5n-coco.safetensors"))
    with torch.inference_mode():
        rows = network(torch.from_numpy(image[..., ::-1] / np.float32(255)).permute(2, 0, 1)[None])[0].numpy()
    return image, np.c_[rows[:, :4], rows[:, 4] * rows[:, 5]]


@pytest.mark.parametrize("name", ["onnxruntime", "openvino-float", "openvino", CUDA])
def test_each_backend_gives_the_boxes_of_the_original_network(coco_bundle, people, name):
    image, expected = people
    found = open_backend(name, Bundle.open(coco_bundle)).run(np.stack([image, image]))
    strong = expected[:, 4] > 0.5
    assert strong.any()
    # OpenVINO computes in 8 bits, or in bfloat16 where the processor has it.
    pixels, score = (0.01, 0.0001) if name == "onnxruntime" else (4, 0.05)
    error = np.abs(found[1] - expected)[strong].mean(axis=0)
    assert error[:4].max() < pixels
    assert error[4] < score


def test_a_compiled_network_is_kept_and_never_used_when_damaged(coco_bundle, people, tmp_path, monkeypatch):
    def boxes():
        return open_backend("openvino", Bundle.open(coco_bundle)).run(people[0][None])

    monkeypatch.setenv("SKYSWEEP_HOME", str(tmp_path))
    fresh = boxes()
    (kept,) = (tmp_path / "compiled").iterdir()
    with monkeypatch.context() as patch:
        patch.delattr(CompiledFile, "write")
        assert (boxes() == fresh).all()
    data = kept.read_bytes()
    kept.write_bytes(data[:500_000] + bytes(100_000) + data[600_000:])
    assert (boxes() == fresh).all()


def test_the_compiled_network_longest_unused_makes_room(tmp_path, monkeypatch):
    monkeypatch.setenv("SKYSWEEP_HOME", str(tmp_path))
    monkeypatch.setattr("sweep_core.inference.backends.compiled.KEPT", 2)
    used, unused, new = (CompiledFile(network, None, "a compiler") for network in (b"a", b"b", b"c"))
    used.write(b"A")
    unused.write(b"B")
    for path in (tmp_path / "compiled").iterdir():
        os.utime(path, (1e9, 1e9))
    used.read()
    new.write(b"C")
    assert (used.read(), new.read()) == (b"A", b"C")
    with pytest.raises(NotStoredError):
        unused.read()


@pytest.mark.parametrize("name", ["onnxruntime", "openvino"])
def test_a_backend_that_fails_on_a_tile_says_so_in_a_way_that_lets_the_next_take_over(coco_bundle, name):
    with pytest.raises(SkysweepError, match="failed"):
        open_backend(name, Bundle.open(coco_bundle)).run(np.zeros((1, 40, 72, 3), np.uint8))


FIRST_CALLS = """
import builtins, pathlib, sys, threading, time, numpy
from sweep_core.inference.backends.openvino import OpenVinoBackend

backend = OpenVinoBackend("openvino", pathlib.Path(sys.argv[1]), 2, 2, 640)
at_once, real_import = threading.Barrier(2), builtins.__import__
# The bindings import NumPy under a lock of their own, and a lane that waits for that lock keeps the GIL.
# A slow import makes sure that the other lane arrives meanwhile.
builtins.__import__ = lambda *names, **more: time.sleep(0.3) or real_import(*names, **more)
tile = numpy.zeros((1, 64, 64, 3), numpy.uint8)
for _ in range(2):
    threading.Thread(target=lambda: (at_once.wait(), sys.stdout.write(str(backend.run(tile).shape)))).start()
"""


def test_two_lanes_can_make_their_first_calls_to_openvino_at_once(tmp_path):
    command = [sys.executable, "-c", FIRST_CALLS, red_patch_bundle(tmp_path / "red").network_path]
    assert subprocess.check_output(command, text=True, timeout=120) == "(1, 1, 5)" * 2


def test_loading_the_backends_starts_no_telemetry():
    check = (
        "import sys, os, sweep_core.inference.backends.openvino, sweep_core.inference.backends.onnxruntime;"
        "print([name for name in sys.modules if name.startswith('openvino_telemetry')],"
        " os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[] 1"


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
@pytest.mark.gpu
def test_cuda_without_a_gpu_is_refused_and_never_run_on_the_cpu(coco_bundle):
    with pytest.raises(InputError, match="cuda"):
        open_backend("cuda", Bundle.open(coco_bundle))


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("model.onnx", b"cut short", "model.onnx is damaged"),
        ("model-int8-cpu.onnx", b"cut short", "int8-cpu.onnx is damaged"),
        ("manifest.json", b"{", "Invalid JSON"),
        ("manifest.json", b'{"name": "x", "format_version": 2}', "format_version"),
        ("manifest.json", b'{"name": "x", "treshold": 0.2}', "treshold"),
    ],
)
def test_a_damaged_bundle_is_refused_by_name(coco_bundle, tmp_path, name, contents, cause):
    shutil.copytree(coco_bundle, tmp_path / "bundle")
    (tmp_path / "bundle" / name).write_bytes(contents)
    with pytest.raises(InputError, match=cause):
        Bundle.open(tmp_path / "bundle")


def test_a_default_holds_only_for_the_cameras_that_it_was_trained_for(coco_bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("SKYSWEEP_HOME", str(tmp_path))
    shipped = default_folders()
    shutil.copytree(coco_bundle, models_folder() / "mine")
    assert default_folders() == shipped
    set_default("mine")
    assert choose_bundle(None, "colour").folder.name == "mine"
    assert default_folders()["thermal"] == shipped["thermal"]


def test_a_default_that_was_deleted_is_named_with_the_way_back(tmp_path, monkeypatch):
    monkeypatch.setenv("SKYSWEEP_HOME", str(tmp_path))
    shutil.rmtree(set_default(red_patch_bundle(tmp_path / "mine").folder).folder)
    with pytest.raises(InputError, match=r"default model for colour.*mine.*model use"):
        choose_bundle(None)
    set_default("starter")
    assert choose_bundle(None).manifest.name == "starter"
