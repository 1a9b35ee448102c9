"""Blurs, sharpening and other losses of quality."""

from .blur import GaussianBlur

__all__ = ["GaussianBlur"]
