"""Back ends take pixels through steps. Pixels cross this boundary channels last, with any strides."""

from .columns import Columns
from .driver import Job, allocate
from .runner import BackendName, Queue, Runner
from .threads import spread, usable_cores

__all__ = ["BackendName", "Columns", "Job", "Queue", "Runner", "allocate", "spread", "usable_cores"]
