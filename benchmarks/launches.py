"""Running the triton back end without a GPU: its launches are counted and skipped, and its kernels only compiled."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import torch

from warpfold.backends.triton import kernel, launch


class Launches:
    """What was launched, and how often the host waited."""

    def __init__(self):
        self.kernels, self.count, self.waits = set(), 0, 0

    def kernel_for(self, operations, device):
        self.kernels.add(operations)
        return self

    def __getitem__(self, grid):
        self.count += 1
        return lambda *arguments: None

    def waited(self, tensors, fetched=launch.fetched):
        self.waits += 1
        return fetched(tensors)


class _Torch:
    """On a GPU, filling a tensor with zeros is a launch too."""

    zeros = staticmethod(torch.empty)

    def __getattr__(self, name):
        return self.__dict__.setdefault(name, getattr(torch, name))


@contextmanager
def skipped():
    """`backend="triton"` then takes CPU tensors, and leaves its results undefined."""
    counted = Launches()
    with mock.patch.multiple(
        launch, kernel_for=counted.kernel_for, fetched=counted.waited, torch=_Torch(), INTERPRETED=True
    ):
        yield counted


def compiled(kernels, capability):
    """For each set of operations, with an empty cache: the seconds, registers, spilled bytes and kinds of division."""
    with mock.patch.object(kernel, "INTERPRETED", False):
        jobs = json.dumps([[kernel.source_of(frozenset(operations)), capability] for operations in kernels])
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": cache}
        command = [sys.executable, Path(__file__).with_name("compile_kernels.py")]
        done = subprocess.run(command, input=jobs, env=environment, capture_output=True, text=True)
    assert not done.returncode, done.stderr[-3000:]
    return json.loads(done.stdout)
