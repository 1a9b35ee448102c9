"""Arrays that are read by slicing them, such as zarr's, HDF5's, blosc2's and the scans that nibabel opens."""

import math
import mmap
import os
import sys
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...jit.loading import imported
from ...steps.memory import MOST_BYTES, TooLarge
from ..aliases import Array, Given
from .files import blaming

Box = Sequence[tuple[int, int]]
"""The start and the end on each of an array's first axes."""

_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)
_locks: list[threading.Lock] = []
"""Not every library lets threads share an array, so each array is read under one of these."""


def _renew_locks() -> None:
    _locks[:] = [threading.Lock() for _ in range(61)]


_renew_locks()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)


class LazyArray:
    """One call's view of such an array, under the `name` that errors show. `item` selects along its first axis.

    `pixels` has the array's whole shape, so that steps run on it just as on an array in memory. Only the boxes that
    have been `read` hold values. The rest is zero, and takes addresses but no memory.
    """

    affine: Array | None = None
    """A scan's matrix from indices to the world."""

    def __init__(self, name: str, array: Given, item: tuple[int, ...] = ()) -> None:
        self.name = name
        self._array = array
        self._before = item
        self.shape: tuple[int, ...] = tuple(map(int, array.shape))[len(item) :]
        self._after: tuple[int | slice, ...] = ()
        self._order: Any = "C"
        self.dtype = array.dtype.newbyteorder("=")
        if _is_from_nibabel(array):
            self._order = getattr(array, "order", "F")
            # A proxy states the stored type, but gives the scaled values. Only NIfTI's kind states its scaling.
            is_scaled = (getattr(array, "slope", None), getattr(array, "inter", None)) != (1, 0)
            if is_scaled and self.dtype.kind in "iu":
                self.dtype = np.dtype(np.float32)
        self._pixels: Array | None = None
        self.box: Box | None = None
        """What has been read."""

    def drop_time(self) -> None:
        """Leave out the fourth axis of a NIfTI vector image, which has one time point and then its components."""
        if len(self.shape) == 5 and self.shape[3] == 1:
            self.shape = *self.shape[:3], self.shape[4]
            self._after = 0, slice(None)

    def blank(self) -> Array:
        """Return zeros of the right shape and type, which take no memory."""
        return np.broadcast_to(np.zeros((), self.dtype), self.shape)

    def read(self, box: Box) -> Array:
        """Return an array of the whole shape, which holds the values in this box and in all that were read before."""
        if self.box:
            box = [(min(start, old[0]), max(end, old[1])) for (start, end), old in zip(box, self.box)]
        if self._pixels is not None and box == self.box:
            return self._pixels
        part = *(end - start for start, end in box), *self.shape[len(box) :]
        if (size := math.prod(part) * self.dtype.itemsize) > MOST_BYTES:
            raise TooLarge(f"reading {part} of {self.name}", size)
        slices = tuple(slice(start, end) for start, end in box)
        with blaming(self.name), _locks[id(self._array) % len(_locks)]:
            values = np.asarray(self._array[(*self._before, *slices, *self._after)])
            if values.shape != part or not np.can_cast(values.dtype, self.dtype, "same_kind"):
                raise ValueError(f"slicing it gave {values.dtype} {values.shape}, not {self.dtype} {part}")
        if part == self.shape:
            self._pixels = np.asarray(values, self.dtype, self._order)
        else:
            self._pixels = self._untouched() if self._pixels is None else self._pixels
            self._pixels[slices] = values
        self.box = list(box)
        return self._pixels

    def _untouched(self) -> Array:
        """Return zeros of the whole shape, whose pages take memory only once they are written."""
        size = math.prod(self.shape) * self.dtype.itemsize
        try:
            if sys.platform == "win32":
                memory = mmap.mmap(-1, size)
            else:
                memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _NO_RESERVE)
        except (OSError, OverflowError) as error:
            raise MemoryError(f"{self.name}: the system grants no {size / 2**30:,.0f} GiB of addresses") from error
        if hasattr(mmap, "MADV_NOHUGEPAGE") and os.path.exists("/sys/kernel/mm/transparent_hugepage"):
            memory.madvise(mmap.MADV_NOHUGEPAGE)  # one row of the box would otherwise take 2 MiB
        return np.ndarray(self.shape, self.dtype, memory, order=self._order)


def _is_from_nibabel(array: Given) -> bool:
    return getattr(array, "is_proxy", False) is True


def is_sliceable(given: Given) -> bool:
    """Whether it is an array that is not NumPy's, but has NumPy's types and is indexed as NumPy's are."""
    return (
        not isinstance(given, np.ndarray | np.generic)
        and isinstance(getattr(given, "dtype", None), np.dtype)
        and hasattr(given, "shape")
        and hasattr(given, "__getitem__")
    )


def lazy_array(name: str, given: Given) -> LazyArray | None:
    """Return the LazyArray of a target, or None if the target is not read by slicing."""
    if isinstance(given, LazyArray):
        return given
    return LazyArray(name, given) if is_sliceable(given) else None


def lazy_volume(name: str, given: Given) -> LazyArray | None:
    """Do what `lazy_array` does, and also open the path of a scan, or take an image of nibabel's with its affine."""
    if isinstance(given, str | os.PathLike):
        name = os.fspath(given)
        try:
            nibabel = imported("nibabel", None)
        except ImportError as error:
            raise ImportError(f"reading {name} needs nibabel: install warpfold's `nifti` extra") from error
        with blaming(name):
            given = nibabel.load(name)
            if not is_scan(given):
                raise ValueError(f"it holds a {type(given).__name__}, which has no grid of voxels")
    if not is_scan(given):
        return lazy_array(name, given)
    scan = LazyArray(given.get_filename() or name, given.dataobj)
    scan.affine = given.affine
    scan.drop_time()
    with blaming(scan.name):
        if len(scan.shape) not in (3, 4):
            raise ValueError(f"expected three axes, or four with the modalities last, not the shape {scan.shape}")
    return scan


def is_scan(given: Given) -> bool:
    """Whether it is one of nibabel's images."""
    images = sys.modules.get("nibabel.spatialimages")
    return images is not None and isinstance(given, images.SpatialImage)
