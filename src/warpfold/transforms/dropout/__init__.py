"""Hiding parts of the picture."""

from .boxes import CoarseDropout, Erasing, GridDropout
from .objects import ConstrainedCoarseDropout, MaskDropout
from .pixels import ChannelDropout, PixelDropout
from .strips import FrequencyMasking, TimeMasking, XYMasking

__all__ = [
    "ChannelDropout",
    "CoarseDropout",
    "ConstrainedCoarseDropout",
    "Erasing",
    "FrequencyMasking",
    "GridDropout",
    "MaskDropout",
    "PixelDropout",
    "TimeMasking",
    "XYMasking",
]
