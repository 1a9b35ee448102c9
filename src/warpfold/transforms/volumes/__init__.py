"""Transforms of whole volumes."""

from .foreground import foreground_locations
from .patches import CropForeground, LabelPyramid, RandomPatch3D
from .spatial import SpatialTransform
from .turns import Flip3D, Orientation, RandomRotate90_3D
from .voxels import CoarseDropout3D, CubicSymmetry, ToTensor3D
from .warps import Affine3D, ElasticTransform3D, Resize3D, Spacing
from .windows import CenterCrop3D, Pad3D, PadIfNeeded3D, RandomCrop3D

__all__ = [
    "Affine3D",
    "CenterCrop3D",
    "CoarseDropout3D",
    "CropForeground",
    "CubicSymmetry",
    "ElasticTransform3D",
    "Flip3D",
    "LabelPyramid",
    "Orientation",
    "Pad3D",
    "PadIfNeeded3D",
    "RandomCrop3D",
    "RandomPatch3D",
    "RandomRotate90_3D",
    "Resize3D",
    "Spacing",
    "SpatialTransform",
    "ToTensor3D",
    "foreground_locations",
]
