"""Reading and writing a PIL image's pixels in place. Copying them would take as long as many a whole pipeline."""

import ctypes

import numpy as np
from numpy.typing import NDArray
from PIL import _imaging
from PIL.Image import Image

from ....steps import Math, Pixel, Value, formula, named

MODES = {1: "L", 3: "RGB"}
"""The modes whose bands Pillow treats as plain intensities, by their number of channels."""


class _ArrowArray(ctypes.Structure):
    """The start of the struct of that name in Arrow's C data interface."""


_ArrowArray._fields_ = [
    *((name, ctypes.c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
    ("buffers", ctypes.POINTER(ctypes.c_void_p)),
    ("children", ctypes.POINTER(ctypes.POINTER(_ArrowArray))),
]
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Export:
    """Shows a PIL image's memory to NumPy. Its capsule keeps the memory alive for as long as an array refers to it."""

    def __init__(self, image: Image) -> None:
        _, self.capsule = image.__arrow_c_array__()
        array = _ArrowArray.from_address(_capsule_pointer(self.capsule, b"arrow_array"))
        values = array.children[0][0] if array.n_children else array
        width, height = image.size
        step = 4 if image.mode == "RGB" else 1
        if values.length != height * width * step or values.offset:
            raise ValueError("the rows are not contiguous")
        data = values.buffers[1], False
        self.__array_interface__ = {"shape": (height, width, step), "typestr": "|u1", "data": data, "version": 3}


def memory_of(image: Image) -> NDArray[np.uint8] | None:
    """Return the image's own memory, channels last, or None if Pillow can't lend it. RGB has an unused fourth byte."""
    # Pillow can't export memory that it has only borrowed, nor padded rows, nor a large image's several blocks.
    if not hasattr(image, "__arrow_c_array__") or image.readonly or _imaging.get_alignment() != 1:
        return None
    try:
        return np.asarray(_Export(image))
    except ValueError:
        return None


def pixels_of(image: Image) -> NDArray[np.uint8]:
    """Return the image's own memory if Pillow lends it, and otherwise a copy."""
    image.load()
    pixels = memory_of(image)
    return np.atleast_3d(np.asarray(image)) if pixels is None else pixels


@formula("linear", mixes=True, clamps=False)
def _first_three(xp: Math, channels: Value) -> Value:
    return channels[:3]


@formula("linear", mixes=True, clamps=False)
def _with_white(xp: Math, rgb: Value) -> Value:
    return [*rgb, rgb[0] * 0.0 + 1.0]


# Vector code reads four packed bytes several times faster than three of every four.
UNPAD, PAD = named([Pixel(_first_three, channels=3), Pixel(_with_white, channels=4)], "Pillow's layout")
