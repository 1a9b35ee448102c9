"""Hiding parts of the picture."""

from .holes import CoarseDropout

__all__ = ["CoarseDropout"]
