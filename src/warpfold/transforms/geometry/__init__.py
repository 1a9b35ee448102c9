"""Flips, crops, pads, resizes and other maps that a matrix describes."""

from .affine import Affine, Rotate, ShiftScaleRotate
from .crops import CenterCrop, Crop, RandomCrop
from .flips import HorizontalFlip, RandomRotate90, Transpose, VerticalFlip
from .pads import PadIfNeeded
from .perspective import Perspective
from .resizes import LongestMaxSize, RandomResizedCrop, Resize, SmallestMaxSize

__all__ = [
    "Affine",
    "CenterCrop",
    "Crop",
    "HorizontalFlip",
    "LongestMaxSize",
    "PadIfNeeded",
    "Perspective",
    "RandomCrop",
    "RandomResizedCrop",
    "RandomRotate90",
    "Resize",
    "Rotate",
    "ShiftScaleRotate",
    "SmallestMaxSize",
    "Transpose",
    "VerticalFlip",
]
