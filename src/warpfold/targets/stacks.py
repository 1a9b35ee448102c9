"""Targets that hold several pictures: clips, stacks of masks, volumes and batches of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..steps import Canvas, Encoding
from .empty import Empty
from .rasters import Delivery, Raster, ValueRange, borrow, checked_buffer, form_of
from .tensors import to_tensor

STACKS = {
    "images": (True, False, False),
    "masks": (True, False, True),
    "volume": (False, True, False),
    "volumes": (True, True, False),
    "mask3d": (False, True, True),
    "masks3d": (True, True, True),
}
"""For each role: whether it holds several items, whether an item has a depth, and whether it is a mask."""


class Stack(Raster):
    """`pixels` is a sequence of items, each channels last: (height, width, channels), or with a depth before."""

    def __init__(self, name: str, given: Any, role: str, value_range: ValueRange, canvas: Canvas) -> None:
        """`canvas` is that of an empty list."""
        self.name, self.given, self._role = name, given, role
        self.several, deep, self.is_mask = STACKS[role]
        self.listed = self.several and isinstance(given, list | tuple)
        dims = 2 + deep
        if self.listed:
            borrowed = [borrow(name, item, self.is_mask) for item in given]
            self.library, like = borrowed[0] if borrowed else ("numpy", np.empty((1,) * deep + canvas[::-1], np.uint8))
            items: Any = [array for _, array in borrowed]
            shape, dtype = like.shape, like.dtype
            if any((item.shape, item.dtype) != (shape, dtype) for item in items):
                raise ValueError(f"{name}: its items differ in shape or type")
        else:
            self.library, items = borrow(name, given, self.is_mask)
            items = items if self.several else items[None]
            shape, dtype = items.shape[1:], items.dtype
        planar, self.flat = self.library == "torch", len(shape) == dims
        if len(shape) not in (dims, dims + 1) or not all(shape):
            axes = "count, " * self.several + "channels, " * planar + "depth, " * deep + "height, width"
            found = (len(items),) * self.several + shape
            raise ValueError(f"{name}: expected the shape ({axes}{', channels' * (not planar)}), not {found}")
        shape = (*shape, 1) if self.flat else (*shape[1:], shape[0]) if planar else shape
        self.form = form_of(name, dtype, shape[deep:], False, self.is_mask, value_range)
        self.depth = shape[0] if deep else None
        self.pixels = [self._channels_last(item, self.flat, planar) for item in items]

    @property
    def role(self) -> str:
        return self._role

    @staticmethod
    def _channels_last(item: NDArray[Any], flat: bool, planar: bool) -> NDArray[Any]:
        return item[..., None] if flat else np.moveaxis(item, 0, -1) if planar else item

    def prepare(
        self, canvas: Canvas, channels: int, encoding: Encoding, delivery: Delivery | None, out: Any = None
    ) -> Any:
        """`canvas` includes a volume's depth."""
        if self.is_mask:
            _, channels, encoding = self.form
        planar, flat = self.layout(channels, delivery)
        size = canvas[::-1]
        shape = (len(self.pixels),) * self.several + (
            size if flat else (channels, *size) if planar else (*size, channels)
        )
        result = (
            np.empty(shape, encoding.dtype) if out is None else checked_buffer(self.name, out, shape, encoding.dtype)
        )
        return result, [self._channels_last(item, flat, planar) for item in (result if self.several else [result])]

    def hand_back(self, result: NDArray[Any], delivery: Delivery | None) -> Any:
        if self.listed and len(result):
            return [self.returned(item, self.given[0], delivery) for item in result]
        if delivery or self.library == "torch":
            return to_tensor(result, self.given)
        return Empty(row=result.shape[1:], dtype=result.dtype) if self.listed else result
