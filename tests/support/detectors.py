"""A detector that costs nothing, for testing what lies around the network."""

import cv2
import numpy as np

from sweep_core.inference.backends.interface import Backend
from sweep_core.inference.bundle import Bundle, Manifest
from sweep_core.inference.detector import Detector

RED = (0, 0, 255)


class RedBlobBackend(Backend):
    """Takes each patch of strong red for a person, with its redness as the score."""

    name = "red-blobs"
    lanes = 2
    batch = 1

    def __init__(self, tile_px=640):
        self.tile_px = tile_px
        self.shapes = []

    def run(self, tiles):
        (tile,) = tiles
        self.shapes.append(tile.shape[:2])
        _, _, blobs, _ = cv2.connectedComponentsWithStats(cv2.inRange(tile, (0, 0, 100), (60, 60, 255)))
        rows = [
            (x + w / 2, y + h / 2, w, h, 0.9 * tile[y + h // 2, x + w // 2, 2] / 255)
            for x, y, w, h, _ in blobs[1:]
        ]
        return np.array(rows, np.float32).reshape(1, -1, 5)


def red_blob_detector(tile_px=640, **manifest):
    described = Manifest(name="red-blobs", sha256={"model.onnx": "0" * 64}, **manifest)
    return Detector(Bundle(folder=None, manifest=described), RedBlobBackend(tile_px))
