"""Finding out whether Triton can run our kernels, before a batch depends on it."""

from functools import cache

import torch

from .kernel import INTERPRETED, compiled

OLDEST = 3, 2
"""The oldest usable Triton. Releases before 3.0 lack functions, and 3.0's and 3.1's interpreters give wrong pixels."""

_TRIAL = """\
import triton
import triton.language as tl

@triton.jit(do_not_specialize=["table"])
def warpfold_trial(words, scratches, all_accumulators, table: tl.int64):
    tl.store(words, table)
"""
"""A trivial kernel with the real ones' signature, for which Triton may have to build a launcher in C."""


@cache
def obstacle(device: torch.device) -> str | None:
    """Return why Triton can't run our kernels on this device, or None if it can."""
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


def launch_trial(words: torch.Tensor) -> None:
    compiled(_TRIAL, words.device)[1, 1, 1](words, words, words, 7)
