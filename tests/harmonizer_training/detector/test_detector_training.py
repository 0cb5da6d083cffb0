import csv
import os
import re
import shlex
import socket
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file, save_file
from support.cli import SKYSWEEP, refusal
from support.labelled_sets import write_red_set

from harmonizer_training.datasets.labelled import read_split
from harmonizer_training.detector.loss import detection_loss
from harmonizer_training.detector.outputs import snapshots_of, work_folder
from harmonizer_training.detector.settings import DetectorSettings, TrainingSet
from harmonizer_training.detector.start import starting_point
from harmonizer_training.detector.training import train_detector
from harmonizer_training.evaluation.measure import search
from harmonizer_training.network import Network, save_weights
from sweep_core.errors import InputError
from sweep_core.inference.bundle import Bundle
from sweep_core.inference.detector import Detector

ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def red_set(tmp_path_factory):
    return write_red_set(tmp_path_factory.mktemp("red"), train=16, test=6)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("start") / "start.safetensors"
    torch.manual_seed(0)
    save_weights(Network(), path)
    return path


def quick(root, **changes):
    return DetectorSettings(
        **{"sets": [TrainingSet(path=root)], "steps": 2, "batch": 2, "mosaic_px": 64} | changes
    )


@pytest.mark.parametrize(
    ("freeze", "last_frozen"), [(None, 9), ("backbone+neck", 23), ("early", 2), ("none", -1)]
)
def test_frozen_layers_and_their_statistics_do_not_change(freeze, last_frozen, red_set, weights, tmp_path):
    settings = quick(red_set, start=str(weights), freeze=freeze, learning_rate=0.05)
    before, after = load_file(weights), load_file(train_detector(settings, tmp_path / "out").weights_path)
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    layers = {int(name.split(".")[1]) for name in before}
    assert {int(name.split(".")[1]) for name in changed} == {layer for layer in layers if layer > last_frozen}
    assert any("running_var" in name for name in changed) == (freeze != "backbone+neck")


def test_it_learns_to_find_people_and_the_bundle_finds_them(red_set, tmp_path):
    settings = quick(
        red_set, size="n", steps=90, batch=4, mosaic_px=96, learning_rate=0.004, background_share=0.1
    )
    with Detector(train_detector(settings, tmp_path / "out")) as detector:
        assert search(detector, read_split(red_set, "test")).ap50 > 0.5


def test_a_killed_run_resumes_to_the_same_weights_as_an_unbroken_one(red_set, weights, tmp_path):
    settings = quick(red_set, start=str(weights), steps=24, checkpoint_steps=4, precision="fp32")
    unbroken = train_detector(settings, tmp_path / "unbroken")
    out = tmp_path / "killed"
    options = shlex.split("--steps 24 --batch 2 --mosaic-px 64 --checkpoint-steps 4 --precision fp32")
    command = [*SKYSWEEP, "train", "detector", red_set, "--start-from", weights, "--out", out, *options]
    with subprocess.Popen(command, env=ONE_THREAD) as process:
        while process.poll() is None and not (work_folder(out) / "checkpoint.pt").exists():
            time.sleep(0.01)
        process.kill()
    assert not out.exists()

    with pytest.raises(InputError, match="other settings or data"):
        train_detector(settings.model_copy(update={"steps": 25}), out)
    steps = []
    resumed = train_detector(settings, out, lambda step, _: steps.append(step))
    assert steps[0] > 4 and steps[-1] == 24
    assert resumed.weights_path.read_bytes() == unbroken.weights_path.read_bytes()


def test_two_torchrun_processes_train_together(red_set, weights, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    options = "--steps 4 --batch 2 --mosaic-px 64 --checkpoint-steps 2 --device cpu --precision fp32"
    arguments = [
        "train",
        "detector",
        red_set,
        "--start-from",
        weights,
        "--out",
        tmp_path / "two",
        *options.split(),
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    done = subprocess.run(
        [sys.executable, *launcher.split(), "-m", "skysweep", *arguments],
        env=ONE_THREAD | loopback,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(" is in ") == 1
    # The first process sees what a lone one would, so any difference is the second one's gradients.
    settings = quick(red_set, start=str(weights), steps=4, checkpoint_steps=2, precision="fp32")
    alone = load_file(train_detector(settings, tmp_path / "one").weights_path)
    together = load_file(Bundle.open(tmp_path / "two").weights_path)
    assert not torch.equal(alone["model.24.m.0.weight"], together["model.24.m.0.weight"])
    assert not torch.equal(load_file(weights)["model.24.m.0.weight"], together["model.24.m.0.weight"])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_mixed_precision_gives_nearly_the_same_loss(device, red_set, tmp_path):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    losses = []
    for precision in ("fp32", "fp16" if device == "cuda" else "bf16"):
        train_detector(
            quick(red_set, size="n", steps=1, device=device, precision=precision), tmp_path / precision
        )
        (row,) = csv.DictReader((work_folder(tmp_path / precision) / "losses.csv").read_text().splitlines())
        losses.append(float(row["box_loss"]))
    assert losses[1] == pytest.approx(losses[0], rel=0.05)


def test_a_run_on_the_clock_ends_and_the_manifest_describes_the_data(red_set, weights, tmp_path):
    thermal = write_red_set(tmp_path / "warm", seed=1, grey=True)
    sets = [TrainingSet(path=thermal, credit="CC0")]
    settings = quick(red_set, sets=sets, start=str(weights), steps=10**6, minutes=0.005)
    first = train_detector(settings, tmp_path / "first")
    assert first.manifest.spectra == ("thermal",)
    second = train_detector(quick(red_set, start=str(first.folder), snapshots=1), tmp_path / "second")
    assert second.manifest.spectra == ("colour",)
    assert "warm: 6 images (CC0)" in second.manifest.training_data
    assert [folder.name for folder in snapshots_of(second.folder)] == ["step-000001"]


def test_a_resnet_classifier_becomes_the_backbone(red_set, tmp_path):
    source = Network(backbone="resnet18").state_dict()
    classifier = {}
    for name, tensor in source.items():
        if re.match(r"model\.[0-3]\.", name):
            name = re.sub(r"model\.0\.0\.(conv|bn)", r"\g<1>1", name).replace("model.", "layer")
            name = re.sub(r"cv(\d)\.(conv|bn)", r"\2\1", name)
            classifier[
                name.replace("shortcut.conv", "downsample.0").replace("shortcut.bn", "downsample.1")
            ] = tensor
    path = tmp_path / "resnet.safetensors"
    save_file(classifier, path)
    network = starting_point(quick(red_set, backbone=str(path))).network
    assert network.architecture == "yolov5n-resnet18"
    for name in ("model.1.1.cv2.conv.weight", "model.3.0.shortcut.conv.weight"):
        assert torch.equal(network.state_dict()[name], source[name])
    del classifier["layer3.1.conv2.weight"]
    save_file(classifier, tmp_path / "partial.safetensors")
    with pytest.raises(InputError, match="not a ResNet-18"):
        starting_point(quick(red_set, backbone=str(tmp_path / "partial.safetensors")))


def test_a_confident_box_on_empty_ground_is_a_false_alarm_and_one_on_a_person_is_not():
    maps = [torch.full((2, 18, side, side), -9.0) for side in (16, 8, 4)]
    maps[0][:, 4:6, 3, 10] = 9
    loss = detection_loss(maps, Network().head, torch.tensor([[0.0, 78, 18, 90, 38]]))
    assert loss.false_alarms.tolist() == [[1, 84, 28]]
    assert detection_loss(maps, Network().head, torch.empty(0, 5)).score.isfinite()


def test_the_command_names_what_is_wrong_before_training(red_set, tmp_path):
    call = ("train", "detector", red_set, "--out", tmp_path / "out")
    assert "skysweep model get yolov5l" in refusal(*call)
    assert "freeze" in refusal(*call, "--freeze", "neck")
    assert "once for each" in refusal(*call, "--weight", 1, "--weight", 2)
    with pytest.raises(InputError, match="something other than a bundle"):
        train_detector(quick(red_set), red_set)
