"""Depth and flow: reading them for a preview, and showing them as pictures."""

import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..targets.io.files import ImageFile

_FLO = struct.Struct("<4s2i")
"""The header of Middlebury's files: the tag, the width and the height."""
_NEAR_TO_FAR = np.array([(255, 244, 176), (247, 140, 70), (182, 54, 121), (70, 40, 130)])


def _read_numbers(path: Path) -> NDArray[np.float32]:
    """Read a .npy file, a .flo file, or a picture with its stored numbers."""
    if path.suffix.lower() == ".flo":
        stored = path.read_bytes()
        tag, width, height = _FLO.unpack(stored[: _FLO.size].ljust(_FLO.size, b"\0"))
        if tag != b"PIEH" or min(width, height) < 1 or len(stored) != _FLO.size + 8 * width * height:
            raise ValueError(f"{path}: it is no .flo file, or is cut short")
        flow = np.frombuffer(stored, "<f4", offset=_FLO.size).reshape(height, width, 2)
        return np.where(abs(flow) < 1e9, flow, np.float32(np.nan))  # larger numbers stand for an unknown flow
    if path.suffix.lower() != ".npy":
        return ImageFile(path, "stored").decode().astype(np.float32)
    try:
        values = np.lib.format.open_memmap(path, "r")
    except Exception as error:  # a damaged header raises whatever parsing it as Python does
        raise ValueError(f"{path}: can't read it as a NumPy array: {error}") from None
    if values.dtype.kind not in "iuf":
        raise ValueError(f"{path}: it holds {values.dtype}, not numbers")
    return np.array(values, np.float32)


def read_field(path: Path, kind: str) -> NDArray[np.float32]:
    """Read a file of the kind "depth" or "flow"."""
    if kind == "flow" and path.suffix.lower() not in (".flo", ".npy"):
        raise ValueError(f"{path}: a flow must be a .flo or a .npy file, since pictures encode it in many ways")
    return _read_numbers(path)


class FieldPainter:
    """Shows the draws of one depth or flow, all on the scale of the original. Unknown pixels are black."""

    def __init__(self, kind: str, original: NDArray[np.float32]) -> None:
        self._kind = kind
        sizes, known = self._sizes(original)
        self._low, self._high = map(float, np.percentile(sizes[known] if known.any() else [0], (1, 99)))

    def _sizes(self, field: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Return each pixel's depth or the length of its flow, and which of them are known."""
        field = np.atleast_3d(field)
        sizes = field[..., 0] if self._kind == "depth" else np.linalg.norm(field[..., :2], axis=-1)
        known = np.isfinite(sizes) & (sizes != 0 if self._kind == "depth" else field[..., 2:].all(axis=-1))
        return np.where(known, sizes, 0), known

    def picture(self, field: NDArray[np.float32]) -> NDArray[np.uint8]:
        """Depth runs from light to dark. Flow has its direction as the hue, red to the right, and is white at rest."""
        sizes, known = self._sizes(field)
        if self._kind == "depth":
            shares = (sizes - self._low) / ((self._high - self._low) or 1)
            stops = np.linspace(0, 1, len(_NEAR_TO_FAR))
            colours = np.stack([np.interp(shares, stops, channel) for channel in _NEAR_TO_FAR.T], axis=-1)
        else:
            hue = np.nan_to_num(np.arctan2(field[..., 1], field[..., 0])) / (2 * np.pi) % 1
            planes = np.stack([hue, np.minimum(sizes / (self._high or 1), 1), np.ones_like(hue)], axis=-1) * 255
            colours = np.asarray(
                Image.frombytes("HSV", hue.shape[::-1], planes.astype(np.uint8).tobytes()).convert("RGB")
            )
        return (colours * known[..., None]).astype(np.uint8)
