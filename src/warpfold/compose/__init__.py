"""`Compose`, the pipeline that users build, seed and call, and the recording of its draws."""

from .compose import Compose
from .replay import ReplayCompose

__all__ = ["Compose", "ReplayCompose"]
