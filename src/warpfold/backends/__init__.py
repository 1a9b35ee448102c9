"""Back ends take pixels through steps. Pixels cross this boundary channels last, with any strides."""

from .driver import Job, allocate
from .runner import NAMES, Queue, Runner
from .threads import spread, usable_cores
from .unbuilt import Unbuilt

__all__ = ["NAMES", "Job", "Queue", "Runner", "Unbuilt", "allocate", "spread", "usable_cores"]
