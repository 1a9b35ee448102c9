"""Changes of tone, colour and type."""

from .channels import ChannelShuffle, RGBShift, ToSepia
from .clahe import CLAHE
from .covariance import FancyPCA
from .dtypes import FromFloat, ToFloat
from .fourier import FDA
from .grey import ToGray, ToRGB
from .histograms import AutoContrast, Equalize
from .hue import ColorJitter, HSVGains, HueSaturationValue
from .matching import HistogramMatching, PixelDistributionAdaptation
from .normalize import Normalize, ToTensorV2
from .stain import HEStain
from .temperature import PlanckianJitter
from .tone import InvertImg, Posterize, RandomBrightnessContrast, RandomGamma, RandomToneCurve, Solarize

__all__ = [
    "CLAHE",
    "FDA",
    "AutoContrast",
    "ChannelShuffle",
    "ColorJitter",
    "Equalize",
    "FancyPCA",
    "FromFloat",
    "HEStain",
    "HSVGains",
    "HistogramMatching",
    "HueSaturationValue",
    "InvertImg",
    "Normalize",
    "PixelDistributionAdaptation",
    "PlanckianJitter",
    "Posterize",
    "RGBShift",
    "RandomBrightnessContrast",
    "RandomGamma",
    "RandomToneCurve",
    "Solarize",
    "ToFloat",
    "ToGray",
    "ToRGB",
    "ToSepia",
    "ToTensorV2",
]
