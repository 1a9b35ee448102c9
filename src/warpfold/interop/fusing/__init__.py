"""Other libraries' live pipelines, as ours. A library's own package here is imported only for its objects."""

from .entry import fuse

__all__ = ["fuse"]
