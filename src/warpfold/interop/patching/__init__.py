"""Other libraries' containers that fuse themselves when they are called."""

from .entry import patch, unpatch

__all__ = ["patch", "unpatch"]
