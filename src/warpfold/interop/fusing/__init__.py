"""Other libraries' live pipelines, as ours. A library's own package here is imported only for its objects."""

from .checking import check
from .entry import fuse
from .releases import NativeWarning

__all__ = ["NativeWarning", "check", "fuse"]
