import shutil
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import pytest
from support.gpu_stand_in import CudaRuntime, TensorRt

from harmonizer_training.export.gpu_precisions import in_half_precision
from sweep_core.errors import SkysweepError
from sweep_core.inference import backends
from sweep_core.inference.backends import compiled
from sweep_core.inference.backends.tensorrt.backend import TensorRtBackend
from sweep_core.inference.boxes import pairwise_iou
from sweep_core.inference.bundle import Bundle
from sweep_core.inference.detector import Detector


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """Installs a stand-in GPU, and returns its two modules."""
    monkeypatch.setenv("SKYSWEEP_HOME", str(tmp_path))
    monkeypatch.setattr(backends, "installed_backends", lambda: ["tensorrt", "onnxruntime"])
    monkeypatch.setattr(TensorRtBackend, "tile_px", 256)

    def install(version="10.3.0", name=b"Orin"):
        cuda = CudaRuntime(name)
        monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", cuda)
        monkeypatch.setitem(sys.modules, "tensorrt", trt := TensorRt(cuda, version))
        return trt, cuda

    return install


@pytest.fixture
def bundle(coco_bundle, tmp_path):
    return Bundle.open(shutil.copytree(coco_bundle, tmp_path / "bundle"))


@pytest.fixture(scope="module")
def image(shared_data):
    photos = sorted((shared_data / "composite/parts_ccp/images").iterdir())[:8]
    return np.hstack([cv2.resize(cv2.imread(str(photo)), (96, 144)) for photo in photos])


def with_fp16(bundle):
    onnx.save(in_half_precision(onnx.load(bundle.network_path)), bundle.folder / "model-fp16.onnx")
    return bundle.amended()


def test_batches_on_two_lanes_give_the_cpus_boxes_and_all_is_freed(gpu, bundle, image):
    trt, cuda = gpu()
    with Detector(bundle) as detector, Detector(bundle, "onnxruntime") as reference:
        tiles = [*detector.plan((0, 0, 768, 144)), *detector.plan((0, 0, 768, 144), 0.5)]
        searches = [
            (detector.submit(view, tiles), reference.submit(view, tiles)) for view in (image, image[:, ::-1])
        ]
        for found, expected in ((on_gpu(), on_cpu()) for on_gpu, on_cpu in searches):
            assert len(expected) >= 5
            assert found.xyxy == pytest.approx(expected.xyxy, abs=0.01)
        assert (detector.backend.name, detector.alerts, max(trt.contexts[0].batches)) == ("tensorrt", [], 4)
    assert not (cuda.device or cuda.pinned or cuda.streams)


def test_an_engine_is_built_again_only_when_something_has_changed(gpu, bundle, caplog, monkeypatch, tmp_path):
    monkeypatch.setattr(compiled, "KEPT", 1)

    def builds(*device):
        trt, _ = gpu(*device)
        Detector(bundle, "tensorrt").close()
        return trt.built

    assert (len(builds()), len(builds())) == (1, 0)
    assert len(builds("10.7.0")) == 1
    assert "TensorRT 10.7.0" in caplog.messages[-1] and "TensorRT 10.3.0" in caplog.messages[-1]
    assert (len(builds("10.7.0", b"RTX")), len(builds("10.7.0", b"RTX"))) == (1, 0)
    (engine,) = (tmp_path / "compiled").iterdir()
    engine.write_bytes(engine.read_bytes()[:-1])
    assert len(builds("10.7.0", b"RTX")) == 1
    bundle = with_fp16(bundle)
    assert builds("10.7.0", b"RTX") == [bundle.variant_path("fp16").read_bytes()]
    assert not engine.exists()


@pytest.mark.parametrize("fault", ["no driver", "no engine", "no profile", "no memory", "fails in flight"])
def test_the_next_backend_takes_over_with_an_alert_and_no_frame_is_lost(gpu, bundle, image, fault):
    trt, cuda = gpu()
    trt.can_build, trt.takes_shapes = fault != "no engine", fault != "no profile"
    if fault == "no driver":
        trt.Runtime = None  # Calling it raises TypeError, as the real one does.
    cuda.allocations_left = 5 if fault == "no memory" else 99
    with Detector(bundle) as detector:
        cuda.broken = True
        assert len(detector.detect(image)) >= 5
        assert detector.backend.name == "onnxruntime"
        (alert,) = detector.alerts
    assert "tensorrt with model.onnx cannot be used" in alert
    assert not (cuda.device or cuda.pinned or cuda.streams)


def test_a_variant_that_will_not_build_gives_way_to_the_next_on_the_gpu(gpu, bundle):
    trt, _ = gpu()
    parser = trt.OnnxParser
    broken = SimpleNamespace(parse=lambda _: False, num_errors=0)
    trt.OnnxParser = lambda *arguments: setattr(trt, "OnnxParser", parser) or broken
    with Detector(with_fp16(bundle)) as detector:
        assert (detector.backend.name, trt.built) == ("tensorrt", [bundle.network_path.read_bytes()])
        assert "model-fp16.onnx cannot be used" in detector.alerts[0]


def test_a_backend_that_was_asked_for_by_name_is_never_swapped(gpu, bundle):
    gpu()[0].can_build = False
    with pytest.raises(SkysweepError, match="could not build"):
        Detector(bundle, "tensorrt")


@pytest.mark.gpu
@pytest.mark.skipif(not find_spec("tensorrt"), reason="needs a GPU with TensorRT")
def test_on_a_real_gpu_half_and_full_precision_find_the_same_people(bundle, image):
    with Detector(bundle, "onnxruntime") as reference:
        expected = reference.detect(image, min_score=0.5)
    assert len(expected)
    for backend in ("tensorrt-float", "tensorrt"):
        with Detector(with_fp16(bundle), backend) as detector:
            assert (pairwise_iou(expected.xyxy, detector.detect(image).xyxy).max(axis=1) > 0.9).all()
