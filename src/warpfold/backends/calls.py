"""Opaque calls, which every back end makes in the same way: between two runs of passes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..plan import Pass
from ..steps import Form


def allocate(form: Form) -> NDArray[Any]:
    return np.empty((*form.canvas[::-1], form.channels), form.encoding.dtype)


def run_with_calls(
    run: Callable[[Sequence[Pass], NDArray[Any], NDArray[Any]], None],
    passes: Sequence[Pass],
    source: NDArray[Any],
    destination: NDArray[Any],
) -> None:
    start = 0
    for end, one in enumerate(passes, 1):
        if one.call:
            stored = allocate(one.result)
            run(passes[start:end], source, stored)
            source, start = one.call.function(stored), end
            if source.shape != stored.shape or source.dtype != stored.dtype:
                raise ValueError(
                    f"{one.call.by}: returned {source.dtype} {source.shape} for {stored.dtype} {stored.shape}"
                )
    run(passes[start:], source, destination)
