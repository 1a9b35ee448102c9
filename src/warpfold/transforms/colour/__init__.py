"""Changes of tone, colour and type."""

from .grey import ToGray
from .hue import ColorJitter, HueSaturationValue
from .normalize import Normalize, ToTensorV2
from .tone import RandomBrightnessContrast, RandomGamma

__all__ = [
    "ColorJitter",
    "HueSaturationValue",
    "Normalize",
    "RandomBrightnessContrast",
    "RandomGamma",
    "ToGray",
    "ToTensorV2",
]
