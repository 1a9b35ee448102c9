"""Finding out whether Triton can run our kernels, before a batch depends on it."""

from functools import cache
from typing import Any

import torch

from .kernel import INTERPRETED, compiled

OLDEST = 3, 2
"""Releases before 3.0 lack functions that the kernels call, and the interpreters of 3.0 and 3.1 give wrong pixels."""

_TRIAL = """\
import triton
import triton.language as tl

@triton.jit(do_not_specialize=["table"])
def warpfold_trial(words, scratches, tallies, table: tl.int64):
    tl.store(words, table)
"""
"""It has the real kernels' signature, for which Triton may have to build a launcher in C."""


@cache
def obstacle(device: Any) -> str | None:
    """Why Triton can't run our kernels on this device, if it can't."""
    try:
        import triton
    except ImportError as error:
        return f"Triton can't be imported: {error}"
    if tuple(map(int, triton.__version__.split(".")[:2])) < OLDEST:
        return f"Triton {triton.__version__} is too old; it must be {OLDEST[0]}.{OLDEST[1]} or later"
    if INTERPRETED or device.type != "cuda":
        return None
    words = torch.empty(1, dtype=torch.int64, device=device)
    try:
        with torch.cuda.device(device):
            launch_trial(words)
    except Exception as error:  # a missing compiler, Python.h and libcuda each raise another kind
        return f"Triton failed to launch a kernel, for which it needs a C compiler and Python's headers: {error}"
    return None


def launch_trial(words: Any) -> None:
    compiled(_TRIAL, words.device)[1, 1, 1](words, words, words, 7)
