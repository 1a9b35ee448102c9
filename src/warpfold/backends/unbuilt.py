"""What a job may hold in place of steps that were drawn natively."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from ..steps import Steps


class Unbuilt(NamedTuple):
    """All that a tape needs of some steps. They read no array, and have no boundary."""

    structures: tuple[Hashable, ...]
    numbers: bytes
    """As doubles, which junk may follow."""
    build: Callable[[], Steps]
