"""Buffers with a page on either side whose touch would end the process."""

import ctypes
import math
import mmap
from contextlib import contextmanager
from unittest import mock

import numpy as np

from warpfold.backends.cpu import program
from warpfold.jit.workspace import Workspace, workspaces
from warpfold.steps import Layer, recycling

from tests.support.untraced import untraced

_PAGE, _protect = mmap.PAGESIZE, ctypes.CDLL(None).mprotect


def guarded_zeros(shape, dtype, at_end):
    """Return zeros that adjoin a forbidden page: the one after them if `at_end`, and otherwise the one before.

    Pages that stay zero take no memory.
    """
    shape = (shape,) if isinstance(shape, int | np.integer) else tuple(shape)
    used = int(math.prod(shape)) * np.dtype(dtype).itemsize
    size = program.round_up(used, _PAGE)
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * _PAGE, mmap.MAP_PRIVATE), np.uint8)
    for offset in (0, _PAGE + size):
        assert not _protect(ctypes.c_void_p(memory.ctypes.data + offset), _PAGE, 0)
    start = _PAGE + (size - used) * at_end
    return memory[start : start + used].view(dtype).reshape(shape)


def guarded(array, at_end):
    copy = guarded_zeros(array.shape, array.dtype, at_end)
    copy[...] = array
    return copy


@contextmanager
def everything_guarded(at_end):
    """Guard results, intermediates, tables, layers, and each piece of scratch memory that a stage is given."""
    pieces = []
    make_layer = Layer.__init__

    def allocate(shape, dtype=float, plain=np.zeros, **options):
        usual = not options and not np.dtype(dtype).hasobject
        return guarded_zeros(shape, dtype, at_end) if usual else plain(shape, dtype, **options)

    def reserve(self, size):
        pieces.append(guarded_zeros(program.round_up(size, 64), np.uint8, at_end))
        pieces[-1][:] = 0xF7  # as addresses, indices and floats, what is read before it is written is far out
        return pieces[-1].ctypes.data

    def layer(self, source, *args, **kwargs):
        dense = isinstance(source, np.ndarray) and source.flags.c_contiguous
        make_layer(self, guarded(source, at_end) if dense else source, *args, **kwargs)

    with (
        untraced(),  # a trace would keep the addresses
        mock.patch.multiple(np, empty=allocate, zeros=allocate),
        mock.patch.object(program.Program, "reserve", reserve),
        mock.patch.object(recycling, "LEAST_BYTES", math.inf),
        mock.patch.object(Layer, "__init__", layer),
    ):
        yield


@contextmanager
def workspace_guarded(at_end):
    """Guard the interpreter's lists and registers, which start too small, and the scratch memory as a whole."""
    with mock.patch.object(np, "empty", lambda shape, dtype=float: guarded_zeros(shape, dtype, at_end)):
        small = Workspace(256)
        with mock.patch.object(workspaces, "current", small):
            yield
