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
    """Return the array as a tensor on the device under test, with its channels first."""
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
        self.kernel = kernel
        self.counts = counts

    def __getitem__(self, grid):
        def launched(*args, **kwargs):
            self.counts["launch"] += 1
            with torch.utils._python_dispatch._disable_current_modes():  # the interpreter copies its arguments
                self.kernel[grid](*args, **kwargs)

        return launched


@contextmanager
def counted():
    """Count our launches, our waits for the device, and by name each of torch's operations that is more than a view."""
    counts = Counter()
    kernel_for = launch.kernel_for
    fetched = launch.fetched

    def waited(tensors):
        counts["wait"] += 1
        return fetched(tensors)

    launch.kernel_for = lambda *named: _Counted(kernel_for(*named), counts)
    launch.fetched = waited
    try:
        with _Operations(counts):
            yield counts
    finally:
        launch.kernel_for = kernel_for
        launch.fetched = fetched
