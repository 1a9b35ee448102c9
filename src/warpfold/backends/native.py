"""Finding out whether the cpu back end can run here."""

from functools import cache

from ..jit import loading
from ..jit.loading import imported


@cache
def obstacle() -> str | None:
    """Return why the cpu back end can't run here, or None if it can."""
    return loading.obstacle() or imported(".cpu.running", __package__).obstacle()
