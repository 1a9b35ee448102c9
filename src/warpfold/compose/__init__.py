"""The call, from door to door."""

from ..transforms.base import Transform
from .alone import call_alone
from .compose import Compose
from .replay import ReplayCompose

Transform._alone = call_alone

__all__ = ["Compose", "ReplayCompose"]
