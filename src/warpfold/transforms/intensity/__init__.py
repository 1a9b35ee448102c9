"""Changes to the intensities of whole volumes. Each has a function from drawn numbers to steps, for `interop`."""

from .curves import Contrast3D, Gamma3D, ScaleIntensity, ShiftIntensity
from .motion import Motion3D
from .normalising import MaskIntensity, ScaleIntensityRange, ZNormalization
from .scanner import BiasField, GaussianBlur3D, GaussNoise3D, SimulateLowResolution

__all__ = [
    "BiasField",
    "Contrast3D",
    "Gamma3D",
    "GaussNoise3D",
    "GaussianBlur3D",
    "MaskIntensity",
    "Motion3D",
    "ScaleIntensity",
    "ScaleIntensityRange",
    "ShiftIntensity",
    "SimulateLowResolution",
    "ZNormalization",
]
