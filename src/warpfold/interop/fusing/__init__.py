"""`fuse`, and what the adapters of all libraries share."""

from .entry import fuse
from .releases import NativeWarning

__all__ = ["NativeWarning", "fuse"]
