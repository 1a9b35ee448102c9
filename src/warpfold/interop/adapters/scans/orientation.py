"""Which way a volume's axes run. MONAI and TorchIO both ask nibabel, whose releases differ for oblique volumes."""

from functools import lru_cache

import numpy as np

from ....steps import Canvas, Steps
from ....transforms.frame import Array
from ....transforms.volumes.maps import rearrange


def orientation_of(affine: Array) -> Array:
    """nibabel's `io_orientation`.

    It is cached, since a sample's volumes mostly share it, so don't write to the result.
    """
    return _orientation(affine[:3, :3].astype(float).tobytes())


@lru_cache(maxsize=256)
def _orientation(linear: bytes) -> Array:
    from nibabel import affines, orientations  # MONAI works without it

    return orientations.io_orientation(affines.from_matvec(np.frombuffer(linear).reshape(3, 3)))


def reorientation_steps(canvas: Canvas, change: Array) -> Steps:
    """The steps that reorder and reverse a volume's axes.

    `change` is in nibabel's form: for each axis, the one that it becomes, and -1 if it is reversed.
    """
    order = np.argsort(change[:, 0]).tolist()
    return rearrange(canvas, order, [new for new, old in enumerate(order) if change[old, 1] < 0])
