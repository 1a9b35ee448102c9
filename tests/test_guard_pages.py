"""Generated code stays inside its buffers: beside each lies a page whose touch would end the process."""

import ctypes
import mmap
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpfold as wf

from .catalogue import rows
from .pictures import speckle
from .test_fusing import COLOURS, ROUGH, WARPS, WHOLE

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


def guarded(array, at_end):
    """A copy that touches the forbidden page before it, or the one after it."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
    for offset in (0, mmap.PAGESIZE + size):
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), mmap.PAGESIZE, 0)
    start = mmap.PAGESIZE + (size - array.nbytes) * at_end
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def check(transforms, image, key=0, **data):
    augment, targets = wf.Compose(transforms), {"image": image, "mask": speckle(*image.shape[:2]) // 64}
    expected = augment(**targets, **data, key=key)
    for at_end in (False, True):
        out = {name: guarded(np.zeros_like(expected[name]), at_end) for name in targets}
        augment(**{name: guarded(array, at_end) for name, array in targets.items()}, **data, key=key, out=out)
        for name in targets:
            np.testing.assert_array_equal(out[name], expected[name])


@pytest.mark.parametrize("row", rows(), ids=lambda row: row.name)
def test_every_transform(row):
    check([row.make()], speckle(121, 163, 3), **row.data)


@given(
    st.lists(WHOLE | WARPS | COLOURS | ROUGH, max_size=3),
    st.tuples(st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 3])),
    st.sampled_from([np.uint8, np.float32]),
    st.integers(0, 99),
)
def test_random_chains_at_any_size(transforms, shape, dtype, key):
    check(transforms, speckle(*shape, dtype=dtype), key)
