"""Image augmentation, compiled. The vocabulary is Albumentations': `import warpfold as A`."""

from .compose import Compose
from .targets import BboxParams, KeypointParams
from .transforms.affine import Affine, Rotate, ShiftScaleRotate
from .transforms.blur import GaussianBlur
from .transforms.colour import ColorJitter, HueSaturationValue
from .transforms.containers import OneOf
from .transforms.crops import CenterCrop, Crop, RandomCrop
from .transforms.dropout import CoarseDropout
from .transforms.flips import HorizontalFlip, RandomRotate90, Transpose, VerticalFlip
from .transforms.grey import ToGray
from .transforms.noise import GaussNoise
from .transforms.normalize import Normalize, ToTensorV2
from .transforms.pads import PadIfNeeded
from .transforms.perspective import Perspective
from .transforms.resizes import LongestMaxSize, RandomResizedCrop, Resize, SmallestMaxSize
from .transforms.tone import RandomBrightnessContrast, RandomGamma

__version__ = "0.1.0"

__all__ = [
    "Affine",
    "BboxParams",
    "CenterCrop",
    "CoarseDropout",
    "ColorJitter",
    "Compose",
    "Crop",
    "GaussNoise",
    "GaussianBlur",
    "HorizontalFlip",
    "HueSaturationValue",
    "KeypointParams",
    "LongestMaxSize",
    "Normalize",
    "OneOf",
    "PadIfNeeded",
    "Perspective",
    "RandomBrightnessContrast",
    "RandomCrop",
    "RandomGamma",
    "RandomResizedCrop",
    "RandomRotate90",
    "Resize",
    "Rotate",
    "ShiftScaleRotate",
    "SmallestMaxSize",
    "ToGray",
    "ToTensorV2",
    "Transpose",
    "VerticalFlip",
]
