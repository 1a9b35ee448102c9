"""The formats of boxes, and conversion to and from corners in pixels, (x0, y0, x1, y1)."""

import numpy as np
from numpy.typing import NDArray

from ...steps import Canvas

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# For each format: whether it is in shares of the canvas, and the matrix that takes a row to (x0, y0, x1, y1).
FORMATS = {
    "pascal_voc": (False, np.eye(4)),
    "albumentations": (True, np.eye(4)),
    "coco": (False, np.kron([[1.0, 1.0], [0.0, 1.0]], np.eye(2))),
    "yolo": (True, np.kron([[1.0, 1.0], [-0.5, 0.5]], np.eye(2))),
    "cxcywh": (False, np.kron([[1.0, 1.0], [-0.5, 0.5]], np.eye(2))),
}
FROM_CORNERS = {name: np.linalg.inv(matrix) for name, (_, matrix) in FORMATS.items()}


def to_corners(rows: Floats, format: str, canvas: Canvas) -> Floats:
    relative, matrix = FORMATS[format]
    return rows @ matrix * (canvas * 2) if relative else rows @ matrix


def from_corners(corners: Floats, format: str, canvas: Canvas) -> Floats:
    return (corners / (canvas * 2) if FORMATS[format][0] else corners) @ FROM_CORNERS[format]
