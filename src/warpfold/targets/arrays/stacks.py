"""Targets that hold several pictures: clips, stacks of masks, volumes and batches of them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...steps import Canvas, Encoding, Form
from ...steps.memory import Pixels, device_of, type_of
from ..aliases import Given
from ..annotations.empty import Empty
from ..io.lazy_arrays import lazy_volume
from .rasters import Layout, Raster, RasterPixels, TensorOutput, ValueRange, any_form_of, borrow, shape_channels_last
from .tensors import is_bfloat16, is_tensor


class StackRole(NamedTuple):
    several: bool
    """Whether the target holds several items."""
    has_depth: bool
    """Whether an item is a volume."""
    is_mask: bool


STACKS = {
    "images": StackRole(several=True, has_depth=False, is_mask=False),
    "masks": StackRole(several=True, has_depth=False, is_mask=True),
    "volume": StackRole(several=False, has_depth=True, is_mask=False),
    "volumes": StackRole(several=True, has_depth=True, is_mask=False),
    "mask3d": StackRole(several=False, has_depth=True, is_mask=True),
    "masks3d": StackRole(several=True, has_depth=True, is_mask=True),
}


Shape = tuple[int, ...]


@lru_cache(maxsize=1024)
def _described(
    name: str, role: str, dtype: np.dtype[Any], shape: Shape, lead: Shape, planar: bool, value_range: ValueRange
) -> tuple[Form, int | None, Layout]:
    """Check an item's type and shape, and return its form, depth and layout.

    `lead` holds the length of the stack's own axis, if it has one.
    """
    several, deep, is_mask = STACKS[role]
    dims = 2 + deep
    if len(shape) not in (dims, dims + 1) or not all(shape):
        sides = "depth, height, width" if deep else "height, width"
        axes = f"channels, {sides}" if planar else f"{sides}, channels"
        axes = f"count, {axes}" if several else axes
        raise ValueError(f"{name}: expected the shape ({axes}), not {lead + shape}")
    channel_axis = -1 - dims if planar else -1
    layout = Layout(shape, dtype, None if len(shape) == dims else channel_axis)
    shape = shape_channels_last(shape, dims, planar)
    form = any_form_of(name, dtype, shape[deep:], False, is_mask, value_range)
    if not is_mask:
        form = form._replace(encoding=Encoding.of_picture(dtype, value_range, deep))
    return form, shape[0] if deep else None, layout


class Stack(Raster):
    """A raster whose `pixels` are a sequence of items, which are all moved by the same steps.

    Each item is (height, width, channels), or (depth, height, width, channels). A single volume is a stack of one item.
    `listed` says that the items were given as a list.
    """

    def __init__(
        self,
        name: str,
        given: Given,
        role: str,
        value_range: ValueRange,
        canvas: Canvas,
        as_tensor: bool = False,
        lazy: bool = False,
    ) -> None:
        """`canvas` is used only for an empty list, which has no size of its own."""
        self.name = name
        self.given = given
        self._role = role
        self.several, deep, self.is_mask = STACKS[role]
        self.listed = self.several and isinstance(given, list | tuple)
        if type(given) is np.ndarray and given.dtype.isnative and not self.several:
            # The commonest case is written out, since a small volume spends most of its time between functions.
            self.library = "numpy"
            self.flat = given.ndim == 2 + deep
            self.form, self.depth, _ = _described(name, role, given.dtype, given.shape, (), False, value_range)
            self.pixels = [given[..., None] if self.flat else given]
            return
        if not self.several and not is_tensor(given) and (array := lazy_volume(name, given)):
            self.library = "numpy"
            self.affine = array.affine
            self.flat = len(array.shape) == 3
            self.form, self.depth, layout = _described(name, role, array.dtype, array.shape, (), False, value_range)
            self.pixels = [layout.channels_last(self._deferred(array, lazy))]
            return
        if self.listed:
            borrowed = [borrow(name, item, self.is_mask, as_tensor) for item in given]
            self.library, like = borrowed[0] if borrowed else ("numpy", np.empty((1,) * deep + canvas[::-1], np.uint8))
            items: Any = [array for _, array in borrowed]
            lead = (len(items),)
            shape = tuple(like.shape)
            if len({(item.shape, item.dtype, device_of(item)) for item in items}) > 1:
                raise ValueError(f"{name}: its items differ in shape, type or device")
        else:
            self.library, like = borrow(name, given, self.is_mask, as_tensor)
            items = like if self.several else [like]
            lead = tuple(like.shape[: self.several])
            shape = tuple(like.shape[self.several :])
        planar = self.library == "torch"
        self.flat = len(shape) == 2 + deep
        self.device = device_of(like)
        self.form, self.depth, layout = _described(name, role, type_of(like), shape, lead, planar, value_range)
        self.bfloat16 = layout.dtype.char == "f" and is_bfloat16(given[0] if self.listed else given)
        self.pixels = list(map(layout.channels_last, items) if type(items) is list else layout.channels_last(items))

    @property
    def role(self) -> str:
        return self._role

    def items(self, pixels: RasterPixels) -> Sequence[Pixels]:
        return pixels

    def holding(self, items: Sequence[Pixels]) -> RasterPixels:
        return list(items)

    def shaped(self, result: Pixels) -> RasterPixels:
        # Autograd lets nothing be written into the views that iterating makes.
        return [result[item] for item in range(len(result))] if self.several else [result]

    def hand_back(self, result: Pixels, tensor_output: TensorOutput | None) -> Given:
        if self.listed and len(result):
            return [self.returned(item, self.given[0], tensor_output) for item in result]
        if tensor_output or self.library == "torch":
            return self.returned(result, self.given, tensor_output)
        return Empty(row=result.shape[1:], dtype=result.dtype) if self.listed else result
