"""The voxels of a dataset's NIfTI files: modalities as the channels of one array, and label maps as whole numbers."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...targets.aliases import Array
from ...targets.arrays.grids import is_same_grid, read_grid
from ...targets.io.files import ImageFileError, blaming
from ...targets.io.lazy_arrays import LazyArray, lazy_volume

_WHOLE = 0.05
"""How far an id may be from a whole number. Integers that were saved with a slope miss by less."""


def opened(path: str | os.PathLike[str]) -> LazyArray:
    """Read and check a scan's header."""
    scan = lazy_volume("", path)
    assert scan is not None
    with blaming(scan.name):
        if scan.dtype.kind not in "iuf":
            raise ValueError(f"expected a real number for each voxel, not {scan.dtype}")
        read_grid({"affine": scan.affine})
    return scan


def _read(path: str, box: tuple[slice, ...]) -> Array:
    """Read a box of a file. `LazyArray.read` can't serve, since it takes a lock and is itself the caller."""
    import nibabel

    with blaming(path):
        return np.asarray(nibabel.load(path).dataobj[box])


def channels_in(scans: Sequence[LazyArray]) -> int:
    return sum((*scan.shape, 1)[3] for scan in scans)


def check_one_grid(scans: Sequence[LazyArray], check_affines: bool) -> None:
    """Raise unless the voxels of all these files lie in the same places."""
    first, *others = scans
    for other in others:
        if other.shape[:3] != first.shape[:3]:
            raise ImageFileError(
                f"{other.name}: its shape is {other.shape[:3]}, but {first.name} has {first.shape[:3]}"
            )
        affine = np.asarray(first.affine)
        its_affine = np.asarray(other.affine)
        if check_affines and not is_same_grid(affine, its_affine, first.shape[:3]):
            raise ImageFileError(
                f"{other.name}: its affine is {its_affine.round(4).tolist()}, but {first.name} has "
                f"{affine.round(4).tolist()}. Resample it, or pass check_affines=False if only its header "
                "is wrong"
            )


class Voxels:
    """Files of one grid as one array, which is read only where it is sliced. A single channel has no axis.

    Args:
        scans: The files, as `opened` returns them, in the order of their channels.
        dtype: The type in which values are given.
    """

    # The attributes by which nibabel's proxies say that they are unscaled, and that their first axis varies fastest.
    is_proxy = True
    order = "F"
    slope = 1
    inter = 0

    def __init__(self, scans: Sequence[LazyArray], dtype: np.dtype[Any]) -> None:
        self.paths = [scan.name for scan in scans]
        channels = channels_in(scans)
        self.shape = scans[0].shape[:3] if channels == 1 else (*scans[0].shape[:3], channels)
        self.dtype = dtype

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.dtype} {self.shape}>"

    def __getitem__(self, box: tuple[slice, ...]) -> Array:
        if not (isinstance(box, tuple) and len(box) == 3 and all(isinstance(axis, slice) for axis in box)):
            raise IndexError(f"expected three slices, not {box}")
        parts = [self._converted(path, _read(path, box)) for path in self.paths]
        if len(parts) == 1:
            return parts[0].reshape(*parts[0].shape[:3], *self.shape[3:])
        # Joining the transposes keeps each channel's voxels together, as the files have them.
        return np.concatenate([part.reshape(*part.shape[:3], -1).T for part in parts]).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:, :, :], dtype)

    def _converted(self, path: str, values: Array) -> Array:
        return values.astype(self.dtype, copy=False)


class LabelVoxels(Voxels):
    """A label map, whose values are checked as they are read. `classes` is their number, or 0 if it is not known."""

    def __init__(self, scan: LazyArray, dtype: np.dtype[Any], classes: int) -> None:
        super().__init__([scan], dtype)
        self._limits = (0, classes - 1) if classes else (np.iinfo(dtype).min, np.iinfo(dtype).max)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.dtype} {self.shape}, within {self._limits}>"

    def _converted(self, path: str, values: Array) -> Array:
        ids = values
        if values.dtype.kind == "f":
            ids = np.rint(values)
            with np.errstate(invalid="ignore"):
                is_whole = abs(values - ids) <= _WHOLE
            if not is_whole.all():
                raise ImageFileError(
                    f"{path}: it holds {values[~is_whole][0]:g}, which is no class id. A label map must be resampled "
                    "by the nearest voxel"
                )
        low, high = self._limits
        for extreme in (int(ids.min()), int(ids.max())) if ids.size else ():
            if not low <= extreme <= high:
                raise ImageFileError(f"{path}: it holds the id {extreme}, but the dataset's run from {low} to {high}")
        return ids.astype(self.dtype, copy=False)


def is_file(target: object) -> bool:
    """Return whether a volume or its mask has yet to be read from NIfTI files."""
    return isinstance(target, str | os.PathLike | Voxels)


def in_memory(target: Any) -> Any:
    """Read all of a target that `is_file`. A path becomes an image of nibabel's, which still brings its affine."""
    if isinstance(target, Voxels):
        return np.asarray(target)
    scan = opened(target)
    from nibabel.spatialimages import SpatialImage

    return SpatialImage(scan.read([(0, side) for side in scan.shape[:3]]), scan.affine)
