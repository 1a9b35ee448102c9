"""Where the triton back end is tested: on a GPU under `make test-gpu`, and otherwise in Triton's interpreter."""

import os
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from triton.runtime.interpreter import interpreter_builder

from warpfold.backends.triton import launch

DEVICE = torch.device("cuda", 0) if os.environ.get("WARPFOLD_TEST_GPU") else torch.device("cpu")

if DEVICE.type == "cpu":  # the interpreter would check each operation for overflow, only to drop the result
    interpreter_builder.options = replace(interpreter_builder.options, sanitize_overflow=False)


def on_device(array, channels=True):
    """As torch lays it out."""
    array = np.moveaxis(array, -1, 0) if channels else array
    return torch.from_numpy(np.array(array, order="C")).to(DEVICE)


def on_host(tensor, channels=True):
    assert tensor.device == DEVICE
    array = tensor.detach().cpu().numpy()
    return np.moveaxis(array, 0, -1) if channels else array


class _Operations(TorchDispatchMode):
    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        if not function.is_view and not name.startswith(("empty", "_unsafe_view", "lift", "_pin")):
            self.counts[name] += 1
        return function(*args, **kwargs or {})


class _Counted:
    def __init__(self, kernel, counts):
        self.kernel, self.counts = kernel, counts

    def __getitem__(self, grid):
        def launched(*args, **kwargs):
            self.counts["launch"] += 1
            with torch.utils._python_dispatch._disable_current_modes():  # the interpreter copies its arguments
                self.kernel[grid](*args, **kwargs)

        return launched


@contextmanager
def counted():
    """Our launches, our waits for the device, and by name each of torch's operations that is more than a view."""
    counts, kernel_for, fetched = Counter(), launch.kernel_for, launch.fetched

    def waited(tensors):
        counts["wait"] += 1
        return fetched(tensors)

    launch.kernel_for, launch.fetched = lambda *named: _Counted(kernel_for(*named), counts), waited
    try:
        with _Operations(counts):
            yield counts
    finally:
        launch.kernel_for, launch.fetched = kernel_for, fetched
