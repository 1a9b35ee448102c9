"""The call, from door to door."""

from .compose import Compose
from .replay import ReplayCompose

__all__ = ["Compose", "ReplayCompose"]
