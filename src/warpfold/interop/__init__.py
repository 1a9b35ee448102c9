"""Saved pipelines, and the spellings of other libraries."""

from . import nnunet_call  # noqa: F401  (a saved pipeline may name its class)
from .albumentations_v1 import variants  # noqa: F401  (likewise)
from .albumentations_v1.imgaug import (
    IAAAdditiveGaussianNoise,
    IAAAffine,
    IAACropAndPad,
    IAAEmboss,
    IAAFliplr,
    IAAFlipud,
    IAAPerspective,
    IAAPiecewiseAffine,
    IAASharpen,
    IAASuperpixels,
)
from .albumentations_v1.removed import (
    Cutout,
    Flip,
    JpegCompression,
    RandomBrightness,
    RandomContrast,
    TemplateTransform,
)
from .serialization.saving import from_dict, load, save, to_dict

__all__ = [
    "Cutout",
    "Flip",
    "IAAAdditiveGaussianNoise",
    "IAAAffine",
    "IAACropAndPad",
    "IAAEmboss",
    "IAAFliplr",
    "IAAFlipud",
    "IAAPerspective",
    "IAAPiecewiseAffine",
    "IAASharpen",
    "IAASuperpixels",
    "JpegCompression",
    "RandomBrightness",
    "RandomContrast",
    "TemplateTransform",
    "from_dict",
    "load",
    "save",
    "to_dict",
]
