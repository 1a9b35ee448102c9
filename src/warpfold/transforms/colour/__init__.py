"""Changes of tone, colour and type."""

from .clahe import CLAHE
from .grey import ToGray
from .hue import ColorJitter, HueSaturationValue
from .normalize import Normalize, ToTensorV2
from .tone import RandomBrightnessContrast, RandomGamma

__all__ = [
    "CLAHE",
    "ColorJitter",
    "HueSaturationValue",
    "Normalize",
    "RandomBrightnessContrast",
    "RandomGamma",
    "ToGray",
    "ToTensorV2",
]
