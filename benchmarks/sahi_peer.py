"""SAHI with the whole 80-class YOLOv5, as its users run it: 640 px slices that overlap by a fifth.

SAHI's own YOLOv5 adapter needs the `yolov5` package, which adds work of its own to each slice. This one
does the least that an adapter can, so the comparison errs in SAHI's favour.
"""

import time
from pathlib import Path

import cv2
import numpy as np
import torch
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction
from support.yolo_exports import DecodedYolov5, stock_onnx

from harmonizer_training.network import load_weights
from harmonizer_training.network.blocks import fold_batch_norms
from sweep_core.inference.backends.openvino import openvino

SLICE_PX = 640
OVERLAP = 0.2
NMS_IOU = 0.45


def torch_network(weights: Path):
    network = DecodedYolov5(load_weights(weights)).eval()
    fold_batch_norms(network)
    network.to(memory_format=torch.channels_last)

    def run(batch):
        with torch.inference_mode():
            return network(torch.from_numpy(batch).contiguous(memory_format=torch.channels_last)).numpy()

    return run


def openvino_network(weights: Path):
    """One slice at a time on all cores, in the processor's quickest precision."""
    core = openvino.Core()
    model = core.read_model(stock_onnx(DecodedYolov5(load_weights(weights)), SLICE_PX, SLICE_PX))
    request = core.compile_model(model, "CPU", {"PERFORMANCE_HINT": "LATENCY"}).create_infer_request()
    return lambda batch: request.infer([batch], share_inputs=True, share_outputs=True)[0]


class Adapter(DetectionModel):
    def set_model(self, model, **_):
        self.model = model

    def perform_inference(self, image):
        factor = SLICE_PX / max(image.shape[:2])
        if image.shape[:2] != (SLICE_PX, SLICE_PX):
            small = cv2.resize(image, None, fx=factor, fy=factor)
            image = np.full((SLICE_PX, SLICE_PX, 3), 114, np.uint8)
            image[: small.shape[0], : small.shape[1]] = small
        rows = self.model(cv2.dnn.blobFromImage(image, 1 / 255))[0]
        rows = rows[rows[:, 4] >= self.confidence_threshold]
        scores = rows[:, 4] * rows[:, 5]
        boxes = np.c_[rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]] / factor
        kept = cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), self.confidence_threshold, NMS_IOU)
        self._original_predictions = [(*boxes[row].tolist(), float(scores[row])) for row in kept]

    def _create_object_prediction_list_from_original_predictions(self, shift_amount_list, full_shape_list):
        shift, shape = np.reshape(shift_amount_list, -1).tolist(), np.reshape(full_shape_list, -1).tolist()
        people = [
            ObjectPrediction([max(x, 0), max(y, 0), x + w, y + h], 0, "person", None, score, shift, shape)
            for x, y, w, h, score in self._original_predictions
        ]
        self._object_prediction_list_per_image = [people]


def search(network, photos: list[Path], min_score: float) -> tuple[list[dict], float]:
    """Rows like those of `detections.json`, and the seconds from the first read to the last result."""
    adapter = Adapter(model=network, confidence_threshold=min_score, device="cpu")
    rows, started = [], time.perf_counter()
    for photo in photos:
        result = get_sliced_prediction(
            str(photo),
            adapter,
            SLICE_PX,
            SLICE_PX,
            OVERLAP,
            OVERLAP,
            postprocess_type="NMS",
            postprocess_match_metric="IOU",
            verbose=0,
        )
        rows += [
            {"file_name": photo.name, "bbox": person.bbox.to_xywh(), "score": person.score.value}
            for person in result.object_prediction_list
        ]
    return rows, time.perf_counter() - started
