"""Transforms that bring in other pictures, or rearrange this one."""

from .mosaic import CornerMosaic, Mosaic
from .overlay import OverlayElements
from .partners import CopyPaste, SampleCutMix, SampleMixUp
from .shuffle import RandomGridShuffle
from .text import TextImage

__all__ = [
    "CopyPaste",
    "CornerMosaic",
    "Mosaic",
    "OverlayElements",
    "RandomGridShuffle",
    "SampleCutMix",
    "SampleMixUp",
    "TextImage",
]
