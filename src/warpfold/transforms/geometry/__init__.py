"""Flips, crops, pads, resizes and other maps that a matrix describes."""

from .affine import Affine, Rotate, SafeRotate, ShiftScaleRotate
from .crops import CenterCrop, Crop, RandomCrop, RandomCropFromBorders
from .flips import D4, HorizontalFlip, RandomRotate90, SquareSymmetry, TimeReverse, Transpose, VerticalFlip
from .guided import (
    AtLeastOneBBoxRandomCrop,
    BBoxSafeRandomCrop,
    CropNonEmptyMaskIfExists,
    RandomCropNearBBox,
    RandomSizedBBoxSafeCrop,
)
from .pads import Pad, PadIfNeeded
from .perspective import Perspective
from .resizes import LongestMaxSize, RandomResizedCrop, RandomScale, RandomSizedCrop, Resize, SmallestMaxSize
from .sides import CropAndPad
from .subjects import ClassBalancedCrop, WarpAroundBox

__all__ = [
    "D4",
    "Affine",
    "AtLeastOneBBoxRandomCrop",
    "BBoxSafeRandomCrop",
    "CenterCrop",
    "ClassBalancedCrop",
    "Crop",
    "CropAndPad",
    "CropNonEmptyMaskIfExists",
    "HorizontalFlip",
    "LongestMaxSize",
    "Pad",
    "PadIfNeeded",
    "Perspective",
    "RandomCrop",
    "RandomCropFromBorders",
    "RandomCropNearBBox",
    "RandomResizedCrop",
    "RandomRotate90",
    "RandomScale",
    "RandomSizedBBoxSafeCrop",
    "RandomSizedCrop",
    "Resize",
    "Rotate",
    "SafeRotate",
    "ShiftScaleRotate",
    "SmallestMaxSize",
    "SquareSymmetry",
    "TimeReverse",
    "Transpose",
    "VerticalFlip",
    "WarpAroundBox",
]
