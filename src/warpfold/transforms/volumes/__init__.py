"""Transforms of whole volumes."""

from .voxels import CoarseDropout3D, CubicSymmetry, ToTensor3D
from .windows import CenterCrop3D, Pad3D, PadIfNeeded3D, RandomCrop3D

__all__ = ["CenterCrop3D", "CoarseDropout3D", "CubicSymmetry", "Pad3D", "PadIfNeeded3D", "RandomCrop3D", "ToTensor3D"]
