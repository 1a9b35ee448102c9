"""The call, from door to door."""

from .compose import Compose

__all__ = ["Compose"]
