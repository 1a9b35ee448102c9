"""Back ends take an array through steps. Arrays cross this boundary channels last, with any strides."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numpy.typing import NDArray

from ..plan import Options
from ..steps import Form, Steps
from .calls import allocate

__all__ = ["Backend", "allocate", "backend"]

Backend = Callable[[Steps, Form, Options, NDArray[Any], NDArray[Any]], None]
"""`backend(steps, form, options, source, destination)`. The source has that form, and the destination the result's."""


@cache
def backend(name: str) -> Backend:
    # Imported on demand, so that importing warpfold doesn't load LLVM.
    if name == "array":
        from . import array

        return array.run
    from . import cpu

    return cpu.run
