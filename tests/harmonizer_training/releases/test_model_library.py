import functools
import hashlib
import socket
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from support.cli import refusal, skysweep

from harmonizer_training.network import Network
from harmonizer_training.releases import SHA256, install_release
from sweep_core.errors import SkysweepError
from sweep_core.inference.library import choose_bundle, models_folder


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("SKYSWEEP_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    path = tmp_path_factory.mktemp("mirror") / "yolov5n.pt"
    torch.save(Network("n", 80).state_dict(), path)
    return path, hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture(scope="module")
def mirror(release):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=release[0].parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def quietly(done, total):
    pass


def test_a_fetched_model_becomes_the_default_only_when_chosen_and_only_for_its_camera(mirror, release):
    assert "AGPL" in skysweep("model", "get", "yolov5n", "--from", mirror, "--sha256", release[1]).stderr
    assert "starter (default for colour and thermal)" in skysweep("model", "list").stdout

    assert "thermal: still starter" in skysweep("model", "use", "yolov5n").stdout
    assert [choose_bundle(None, kind).manifest.name for kind in ("colour", "thermal")] == [
        "yolov5n",
        "starter",
    ]

    (models_folder() / "yolov5n" / "model.onnx").write_bytes(b"cut short")
    listing = skysweep("model", "list").stdout
    assert (
        "yolov5n (default for colour)\n  unusable:" in listing and "starter (default for thermal)" in listing
    )


def test_a_file_with_another_hash_is_not_installed(mirror):
    with pytest.raises(SkysweepError, match="not the expected file"):
        install_release("yolov5n", mirror, SHA256["yolov5n"], quietly)
    assert not models_folder().exists()


def test_without_a_network_it_says_which_file_to_bring_and_that_works(mirror, release):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for source in (f"http://127.0.0.1:{unheard.getsockname()[1]}", f"{mirror}/moved"):
            with pytest.raises(
                SkysweepError, match=r"bring \S+/v7.0/yolov5n.pt .* get yolov5n --from yolov5n.pt"
            ):
                install_release("yolov5n", source, release[1], quietly)
    assert install_release("yolov5n", str(release[0]), release[1], quietly).manifest.name == "yolov5n"


def test_unknown_names_are_refused_with_the_choices():
    assert "yolov5l" in refusal("model", "get", "yolov9")
    assert "starter" in refusal("model", "use", "nothing")


def test_the_starters_licence_stays_true_in_the_bundles_that_inherit_it():
    licence = choose_bundle("starter").manifest.licence
    assert "research only" in licence and "this folder" not in licence
