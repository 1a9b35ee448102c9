"""From files on disk to batches."""

from .cache.folder import Cache
from .coco.dataset import CocoDataset
from .collations import collate_detr, collate_ultralytics
from .dataset import Dataset
from .folders import ClassFolders, MaskFolders
from .loading.loader import Loader
from .report import DatasetError
from .scans.dataset import ScanDataset
from .yolo.dataset import YoloDataset

__all__ = [
    "Cache",
    "ClassFolders",
    "CocoDataset",
    "Dataset",
    "DatasetError",
    "Loader",
    "MaskFolders",
    "ScanDataset",
    "YoloDataset",
    "collate_detr",
    "collate_ultralytics",
]
