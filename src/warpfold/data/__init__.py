"""From files on disk to batches."""

from .coco import CocoDataset
from .dataset import Dataset
from .folders import ClassFolders, MaskFolders
from .loader import Loader
from .report import DatasetError
from .yolo import YoloDataset

__all__ = ["ClassFolders", "CocoDataset", "Dataset", "DatasetError", "Loader", "MaskFolders", "YoloDataset"]
