"""Loading the cpu back end, where generated code can run at all."""

from functools import cache

from ..jit import loading
from ..jit.loading import imported


@cache
def obstacle() -> str | None:
    """Why it can't run here, if it can't."""
    return loading.obstacle() or imported(".cpu.running", __package__).obstacle()


@cache
def preload() -> None:
    """Import now what a first call would, so that the workers which a loader forks later need not each do so."""
    if not obstacle():
        for name in (".cpu.schedule", "..runtime.stacked", "..runtime.labels"):
            imported(name, __package__)
