"""Blurs, sharpening and other losses of quality."""

from .blur import Blur, Defocus, GaussianBlur, MedianBlur
from .directed import AdvancedBlur, MotionBlur
from .displaced import ChromaticAberration, GlassBlur, ZoomBlur
from .morphology import Morphological
from .quality import Downscale, ImageCompression
from .sharpen import Emboss, RingingOvershoot, Sharpen, UnsharpMask
from .superpixels import Superpixels

__all__ = [
    "AdvancedBlur",
    "Blur",
    "ChromaticAberration",
    "Defocus",
    "Downscale",
    "Emboss",
    "GaussianBlur",
    "GlassBlur",
    "ImageCompression",
    "MedianBlur",
    "Morphological",
    "MotionBlur",
    "RingingOvershoot",
    "Sharpen",
    "Superpixels",
    "UnsharpMask",
    "ZoomBlur",
]
