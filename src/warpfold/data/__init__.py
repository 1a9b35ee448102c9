"""From files on disk to samples."""

from .coco import CocoDataset
from .dataset import Dataset
from .folders import ClassFolders, MaskFolders
from .report import DatasetError
from .yolo import YoloDataset

__all__ = ["ClassFolders", "CocoDataset", "Dataset", "DatasetError", "MaskFolders", "YoloDataset"]
