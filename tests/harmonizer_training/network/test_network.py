import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from harmonizer_training.network import Network, from_state_dict, keep_class, load_weights, save_weights
from harmonizer_training.network.resnet import from_classifier
from sweep_core.errors import InputError


@pytest.mark.parametrize(
    ("size", "published"),
    [("n", 1_872_157), ("s", 7_235_389), ("m", 21_190_557), ("l", 46_563_709), ("x", 86_749_405)],
)
def test_each_size_has_the_published_number_of_weights(size, published):
    with torch.device("meta"):
        assert sum(weight.numel() for weight in Network(size, 80).parameters()) == published


def test_tensor_names_are_the_official_ones(shared_data):
    official = load_file(shared_data / "models" / "yolov5n-coco.safetensors")
    network = from_state_dict(official)
    assert (network.architecture, network.head.classes) == ("yolov5n", 80)
    assert network.state_dict().keys() == official.keys()


def test_keeping_one_class_keeps_its_outputs():
    network, image = Network("n", 4).eval(), torch.rand(1, 3, 64, 96)
    for whole, cut in zip(network(image), keep_class(network, 2)(image), strict=True):
        torch.testing.assert_close(cut, whole.unflatten(1, (3, 9))[:, :, [0, 1, 2, 3, 4, 7]].flatten(1, 2))


@pytest.mark.parametrize(("size", "backbone"), [("s", "yolov5"), ("n", "resnet18")])
def test_saved_weights_say_which_network_they_are(size, backbone, tmp_path):
    network, image = Network(size, 1, backbone).eval(), torch.rand(1, 3, 64, 64)
    save_weights(network, tmp_path / "w.safetensors")
    loaded = load_weights(tmp_path / "w.safetensors")
    assert loaded.architecture == network.architecture
    torch.testing.assert_close(loaded(image), network(image), atol=0.02, rtol=0.01)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda tensors: tensors.pop("model.4.cv1.conv.weight"), "model.4.cv1.conv.weight is missing"),
        (lambda tensors: tensors.pop("model.24.anchors"), "not a YOLOv5"),
        (lambda tensors: tensors.update({"model.1.bn.bias": torch.zeros(3)}), "wrong shape"),
        (lambda tensors: tensors.update({"model.24.proto.weight": torch.zeros(3)}), "also has"),
        (lambda tensors: tensors["model.1.bn.bias"].fill_(torch.nan), "not numbers"),
    ],
)
def test_faulty_tensors_are_named(change, named):
    tensors = Network().state_dict()
    change(tensors)
    with pytest.raises(InputError, match=named):
        from_state_dict(tensors)


def test_a_classifiers_stem_gives_the_same_features_without_its_normalisation():
    kernel, mean, image = torch.randn(64, 3, 7, 7) / 10, torch.randn(64), torch.rand(1, 3, 32, 32)
    network = Network(backbone="resnet18").eval()
    network.load_state_dict(from_classifier({"conv1.weight": kernel, "bn1.running_mean": mean}), strict=False)
    normalised = (image - torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)) / torch.tensor(
        [0.229, 0.224, 0.225]
    ).view(3, 1, 1)
    expected = functional.conv2d(normalised, kernel, stride=2, padding=3) - mean.view(64, 1, 1)
    inner = (..., slice(2, -2), slice(2, -2))
    torch.testing.assert_close(network.model["0"][0](image)[inner], expected[inner], atol=1e-3, rtol=1e-3)
