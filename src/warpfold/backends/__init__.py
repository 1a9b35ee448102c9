"""Back ends run passes. Arrays cross this boundary channels last, with any strides."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..plan import Pass
from ..steps import Form

Backend = Callable[[Sequence[Pass], NDArray[Any], NDArray[Any]], None]
"""`backend(passes, source, destination)`, for passes with no opaque call between them."""


@cache
def backend(name: str) -> Backend:
    # Imported on demand, so that importing warpfold doesn't load LLVM.
    if name == "array":
        from . import array

        return array.run
    from . import cpu

    return cpu.run


def allocate(form: Form) -> NDArray[Any]:
    return np.empty((*form.canvas[::-1], form.channels), form.encoding.dtype)


def run(name: str, passes: Sequence[Pass], source: NDArray[Any], destination: NDArray[Any]) -> None:
    start = 0
    for end, one in enumerate(passes, 1):
        if one.call:
            stored = allocate(one.result)
            backend(name)(passes[start:end], source, stored)
            source, start = one.call.function(stored), end
            if source.shape != stored.shape or source.dtype != stored.dtype:
                raise ValueError(
                    f"{one.call.by}: returned {source.dtype} {source.shape} for {stored.dtype} {stored.shape}"
                )
    backend(name)(passes[start:], source, destination)
