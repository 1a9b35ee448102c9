"""Test time: running a model over views and tiles of a picture, and merging its outputs on the original."""

from .dense import Flow, LabelMap, Logits
from .detections import Detections
from .predictor import Predictor
from .summaries import Keypoints, Scores
from .views import flips, mirrors, product, scales, symmetries

__all__ = [
    "Detections",
    "Flow",
    "Keypoints",
    "LabelMap",
    "Logits",
    "Predictor",
    "Scores",
    "flips",
    "mirrors",
    "product",
    "scales",
    "symmetries",
]
