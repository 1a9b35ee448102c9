"""Finding out whether the cpu back end can run here, and loading it early."""

from functools import cache

from ..jit import loading
from ..jit.loading import imported


@cache
def obstacle() -> str | None:
    """Return why the cpu back end can't run here, or None if it can."""
    return loading.obstacle() or imported(".cpu.running", __package__).obstacle()


@cache
def preload() -> None:
    """Import now what a first call would, so that the workers which a loader forks later need not each do so."""
    if not obstacle():
        for name in (".cpu.schedule", "..runtime.stacked", "..runtime.labels"):
            imported(name, __package__)
