"""The transforms that AlbumentationsX has and Albumentations 2.0.8 lacks, with its names, arguments and defaults."""

from .clips import UniformTemporalSubsample
from .colour import ChannelSwap, Colorize, ExposureMatching, PhotoMetricDistort
from .dropout import GridMask, GuidedCoarseDropout
from .filters import Enhance, ModeFilter, StochasticConvolution
from .markup import AnnotationArtifacts
from .mri import Anisotropy3D, GhostingArtifact, GibbsRinging, KSpaceSpikeNoise, MotionArtifact
from .noise import FilmGrain, RicianNoise
from .optics import AtmosphericFog, LensFlare, Vignetting
from .pasting import CopyAndPaste
from .printing import Dithering, Halftone
from .warps import GridShuffle3D, PixelSpread, WaterRefraction
from .windows import BBoxSubsetSafeRandomCrop, LetterBox, RandomResizedCrop3D

__all__ = [
    "Anisotropy3D",
    "AnnotationArtifacts",
    "AtmosphericFog",
    "BBoxSubsetSafeRandomCrop",
    "ChannelSwap",
    "Colorize",
    "CopyAndPaste",
    "Dithering",
    "Enhance",
    "ExposureMatching",
    "FilmGrain",
    "GhostingArtifact",
    "GibbsRinging",
    "GridMask",
    "GridShuffle3D",
    "GuidedCoarseDropout",
    "Halftone",
    "KSpaceSpikeNoise",
    "LensFlare",
    "LetterBox",
    "ModeFilter",
    "MotionArtifact",
    "PhotoMetricDistort",
    "PixelSpread",
    "RandomResizedCrop3D",
    "RicianNoise",
    "StochasticConvolution",
    "UniformTemporalSubsample",
    "Vignetting",
    "WaterRefraction",
]
