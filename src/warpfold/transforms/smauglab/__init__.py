"""SmaugLab 2.0's transforms, under the names and with the arguments that its configs give them."""

from .base import RandomChooseGPU
from .curves import (
    RandomBiasFieldGPU,
    RandomBrightnessGPU,
    RandomClampGPU,
    RandomContrastGPU,
    RandomExpGPU,
    RandomGammaGPU,
    RandomGaussianNoiseGPU,
    RandomHistogramEqualizationGPU,
    RandomInverseGPU,
    RandomInvGammaGPU,
    RandomLog1pGPU,
    RandomSigmoidGPU,
    RandomSinGPU,
    RandomSqrtGPU,
    ZscoreNormalizationGPU,
)
from .domains import RandomDomainTransferGPU
from .filters import (
    RandomAcqTransformGPU,
    RandomGaussianBlurGPU,
    RandomLaplaceGPU,
    RandomLowResTransformGPU,
    RandomRandConvGPU,
    RandomScharrGPU,
    RandomUnsharpMaskGPU,
)
from .geometry import RandomAffineGPU, RandomCropTransformGPU, RandomFlipTransformGPU, ShapeTransform
from .palette import PaletteSynthesisGPU, RandomPaletteGPU
from .redistribute import RandomRedistributeSegGPU
from .synthseg import RandomSynthSegGPU

__all__ = [
    "PaletteSynthesisGPU",
    "RandomAcqTransformGPU",
    "RandomAffineGPU",
    "RandomBiasFieldGPU",
    "RandomBrightnessGPU",
    "RandomChooseGPU",
    "RandomClampGPU",
    "RandomContrastGPU",
    "RandomCropTransformGPU",
    "RandomDomainTransferGPU",
    "RandomExpGPU",
    "RandomFlipTransformGPU",
    "RandomGammaGPU",
    "RandomGaussianBlurGPU",
    "RandomGaussianNoiseGPU",
    "RandomHistogramEqualizationGPU",
    "RandomInvGammaGPU",
    "RandomInverseGPU",
    "RandomLaplaceGPU",
    "RandomLog1pGPU",
    "RandomLowResTransformGPU",
    "RandomPaletteGPU",
    "RandomRandConvGPU",
    "RandomRedistributeSegGPU",
    "RandomScharrGPU",
    "RandomSigmoidGPU",
    "RandomSinGPU",
    "RandomSqrtGPU",
    "RandomSynthSegGPU",
    "RandomUnsharpMaskGPU",
    "ShapeTransform",
    "ZscoreNormalizationGPU",
]
