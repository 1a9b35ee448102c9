"""Transforms that bring in other pictures, or rearrange this one."""

from .mosaic import Mosaic
from .overlay import OverlayElements
from .shuffle import RandomGridShuffle
from .text import TextImage

__all__ = ["Mosaic", "OverlayElements", "RandomGridShuffle", "TextImage"]
