"""The detector's network."""

from harmonizer_training.network.weights import from_state_dict, keep_class, load_weights, save_weights
from harmonizer_training.network.yolov5 import Network

__all__ = ["Network", "from_state_dict", "keep_class", "load_weights", "save_weights"]
