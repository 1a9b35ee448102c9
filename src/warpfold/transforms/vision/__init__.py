"""Transforms that torchvision and timm have and Albumentations lacks, under their names and with their meaning."""

from .appearance import RandomErasing, RandomPhotometricDistort
from .batches import CutMix, MixUp
from .detection import RandomIoUCrop, SanitizeBoundingBoxes
from .policies import AugMix, AutoAugment, RandAugment, TrivialAugmentWide
from .scales import RandomZoomOut, ScaleJitter

__all__ = [
    "AugMix",
    "AutoAugment",
    "CutMix",
    "MixUp",
    "RandAugment",
    "RandomErasing",
    "RandomIoUCrop",
    "RandomPhotometricDistort",
    "RandomZoomOut",
    "SanitizeBoundingBoxes",
    "ScaleJitter",
    "TrivialAugmentWide",
]
