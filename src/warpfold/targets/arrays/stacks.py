"""Targets that hold several pictures: clips, stacks of masks, volumes and batches of them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...steps import Canvas, Encoding, Form
from ...steps.memory import Pixels, device_of, type_of
from ..annotations.empty import Empty
from .rasters import Layout, Raster, TensorOutput, ValueRange, borrow, form_of
from .tensors import is_bfloat16

STACKS = {
    "images": (True, False, False),
    "masks": (True, False, True),
    "volume": (False, True, False),
    "volumes": (True, True, False),
    "mask3d": (False, True, True),
    "masks3d": (True, True, True),
}
"""For each role: whether it holds several items, whether an item has a depth, and whether it is a mask."""


Shape = tuple[int, ...]


@lru_cache(maxsize=1024)
def _described(
    name: str, role: str, dtype: np.dtype[Any], shape: Shape, lead: Shape, planar: bool, value_range: ValueRange
) -> tuple[Form, int | None, Layout]:
    """An item's form, depth and layout. `lead` is the stack's own axis, if it has one."""
    several, deep, is_mask = STACKS[role]
    dims = 2 + deep
    if len(shape) not in (dims, dims + 1) or not all(shape):
        axes = "count, " * several + "channels, " * planar + "depth, " * deep + "height, width"
        raise ValueError(f"{name}: expected the shape ({axes}{', channels' * (not planar)}), not {lead + shape}")
    layout = Layout(shape, dtype, None if len(shape) == dims else -1 - dims if planar else -1)
    shape = (*shape, 1) if len(shape) == dims else (*shape[1:], shape[0]) if planar else shape
    is_ct = deep and dtype == np.int16 and not is_mask
    form = form_of(name, dtype, shape[deep:], False, is_mask or is_ct, value_range)
    return form._replace(encoding=Encoding.raw(dtype)) if is_ct else form, shape[0] if deep else None, layout


class Stack(Raster):
    """`pixels` is a sequence of items, each channels last: (height, width, channels), or with a depth before."""

    def __init__(
        self, name: str, given: Any, role: str, value_range: ValueRange, canvas: Canvas, stays: bool = False
    ) -> None:
        """`canvas` is that of an empty list."""
        self.name, self.given, self._role = name, given, role
        self.several, deep, self.is_mask = STACKS[role]
        self.listed = self.several and isinstance(given, list | tuple)
        if type(given) is np.ndarray and given.dtype.isnative and not self.several:
            # A small volume spends most of its time between functions.
            self.library, self.flat = "numpy", given.ndim == 2 + deep
            self.form, self.depth, _ = _described(name, role, given.dtype, given.shape, (), False, value_range)
            self.pixels = [given[..., None] if self.flat else given]
            return
        if self.listed:
            borrowed = [borrow(name, item, self.is_mask, stays) for item in given]
            self.library, like = borrowed[0] if borrowed else ("numpy", np.empty((1,) * deep + canvas[::-1], np.uint8))
            items: Any = [array for _, array in borrowed]
            lead, shape = (len(items),), tuple(like.shape)
            if len({(item.shape, item.dtype, device_of(item)) for item in items}) > 1:
                raise ValueError(f"{name}: its items differ in shape, type or device")
        else:
            self.library, like = borrow(name, given, self.is_mask, stays)
            items = like if self.several else [like]
            lead, shape = tuple(like.shape[: self.several]), tuple(like.shape[self.several :])
        planar, self.flat, self.device = self.library == "torch", len(shape) == 2 + deep, device_of(like)
        self.form, self.depth, own = _described(name, role, type_of(like), shape, lead, planar, value_range)
        self.bfloat16 = own.dtype.char == "f" and is_bfloat16(given[0] if self.listed else given)
        self.pixels = list(map(own.channels_last, items) if type(items) is list else own.channels_last(items))

    @property
    def role(self) -> str:
        return self._role

    def items(self, pixels: Any) -> Sequence[Pixels]:
        return pixels

    def holding(self, items: Any) -> Any:
        return list(items)

    def shaped(self, result: Pixels) -> Any:
        # Autograd lets nothing be written into the views that iterating makes.
        return [result[item] for item in range(len(result))] if self.several else [result]

    def hand_back(self, result: Pixels, tensor_output: TensorOutput | None) -> Any:
        if self.listed and len(result):
            return [self.returned(item, self.given[0], tensor_output) for item in result]
        if tensor_output or self.library == "torch":
            return self.returned(result, self.given, tensor_output)
        return Empty(row=result.shape[1:], dtype=result.dtype) if self.listed else result
