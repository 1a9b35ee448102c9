"""Reading NIfTI scans, and drawing three planes of a volume."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..compose import Compose
from ..targets.arrays.grids import spacing_of
from ..transforms.volumes import Orientation
from .overlays import tinted
from .pictures import CELL


def is_scan(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


def _read(path: Path) -> tuple[NDArray[np.float32], np.ndarray]:
    """Return the first volume of the file, and its affine."""
    try:
        import nibabel
    except ImportError as error:
        raise ImportError(f"reading {path} needs nibabel: install warpfold's `nifti` extra") from error
    faults = nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError
    try:
        stored = nibabel.load(path)
        if len(stored.shape) < 3:
            raise ValueError(f"expected three axes or more, not the shape {stored.shape}")
        voxels = stored.dataobj[(..., *[0] * (len(stored.shape) - 3))]
        return np.nan_to_num(np.asarray(voxels, np.float32), posinf=0, neginf=0), stored.affine
    except (OSError, EOFError, ValueError, TypeError, zlib.error, *faults) as error:
        raise OSError(f"can't read {path}: {error}") from error


def read_scan(path: Path, mask: Path | None) -> dict[str, Any]:
    """Read a scan and its mask, if it has one, as the keyword arguments of a pipeline's call."""
    volume, affine = _read(path)
    if not mask:
        return {"volume": volume, "affine": affine}
    labels, mask_affine = _read(mask)
    if labels.shape != volume.shape or not np.allclose(mask_affine, affine, atol=0.01 * spacing_of(affine).min()):
        raise ValueError(f"{mask} is not on the grid of {path}: their shapes or their affines differ")
    return {"volume": volume, "affine": affine, "mask3d": np.rint(labels).astype(np.int32)}


def planes(scan: Mapping[str, Any]) -> list[NDArray[np.uint8]]:
    """Return the axial, coronal and sagittal planes, in true proportion and tinted by the labels.

    They pass through the middle of the labels, or of the volume if it has none. They show the first modality.
    """
    upright = Compose([Orientation("IPL")])(
        **{name: scan[name] for name in ("volume", "mask3d", "affine") if name in scan}
    )
    volume = upright["volume"]
    volume = np.nan_to_num(volume[..., 0] if volume.ndim == 4 else volume, posinf=0, neginf=0)
    spacing = spacing_of(upright["affine"])
    labels = upright.get("mask3d", np.zeros(volume.shape, np.uint8))
    low, high = np.percentile(volume, (0.5, 99.5))
    centre = [np.median(position) for position in np.nonzero(labels)] if labels.any() else np.divide(volume.shape, 2)
    sides = np.maximum(1, np.rint(volume.shape * spacing * CELL / (volume.shape * spacing).max())).astype(int)
    pictures = []
    for axis, position in enumerate(centre):
        grey = ((volume.take(int(position), axis) - low) / (high - low or 1)).clip(0, 1) * 255
        plane = Image.fromarray(
            tinted(np.dstack([np.rint(grey).astype(np.uint8)] * 3), labels.take(int(position), axis))
        )
        pictures.append(np.asarray(plane.resize(np.delete(sides, axis)[::-1].tolist(), Image.Resampling.NEAREST)))
    return pictures
