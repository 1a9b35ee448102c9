"""Made-up labels for a photograph, so that a check has some to compare. None is symmetric, and some touch an edge."""

import numpy as np
from numpy.typing import NDArray

_BOXES = np.array([[0.31, 0.22, 0.58, 0.67], [0.02, 0.55, 0.27, 0.97], [0.63, 0.08, 0.96, 0.41]])
_POINTS = np.array([[0.43, 0.37], [0.11, 0.81], [0.93, 0.14], [0.61, 0.58]])


def boxes_on(photo: np.ndarray) -> NDArray[np.float64]:
    """Return rows of (x0, y0, x1, y1), in pixels."""
    return _BOXES * (photo.shape[1::-1] * 2)


def points_on(photo: np.ndarray) -> NDArray[np.float64]:
    return _POINTS * photo.shape[1::-1]


def mask_on(photo: np.ndarray) -> NDArray[np.uint8]:
    """Return a mask with the ellipse in each box, numbered from 1."""
    rows, columns = np.ogrid[: photo.shape[0], : photo.shape[1]]
    mask = np.zeros(photo.shape[:2], np.uint8)
    for number, (left, top, right, bottom) in enumerate(boxes_on(photo), 1):
        x, y = (2 * columns + 1 - left - right) / (right - left), (2 * rows + 1 - top - bottom) / (bottom - top)
        mask[np.hypot(x, y) < 1] = number
    return mask


def scan_of(photo: np.ndarray) -> tuple[NDArray[np.float32], NDArray[np.int16], NDArray[np.float64]]:
    """Return a small one-channel volume whose slices slide across the photograph, its labels, and a slanted affine."""
    step = max(min(photo.shape[:2]) // 64, 1)
    planes = [plane[::step, ::step] for plane in (photo.mean(axis=2), mask_on(photo))]
    volume, labels = (
        np.stack([np.roll(plane, (z, -z), (0, 1))[:44, :52] for z in range(36)])[None] for plane in planes
    )
    affine = np.array([[-1.1, 0, 0.2, 30], [0, 0, 1.6, -20], [0, 1.3, 0, 5], [0, 0, 0, 1]])
    affine[:3, :3] = np.linalg.qr(affine[:3, :3])[0] * (1.1, 1.3, 1.6)
    return volume.astype(np.float32), labels.astype(np.int16), affine
