"""Pixels lie in a NumPy array on the host, or in a torch tensor on its device. This is what differs between them."""

import math
import sys
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import recycling
from .parameters import address_of

Pixels = Any
"""An array or a tensor."""

MOST_BYTES = 1 << 36
"""Of one array that we allocate. The system would grant more, and kill the process while it is being filled."""


def device_of(pixels: Pixels) -> Any:
    return None if isinstance(pixels, np.ndarray) else pixels.device


@cache
def torch_type(dtype: np.dtype[Any]) -> Any:
    return getattr(sys.modules["torch"], dtype.name)


@cache
def _numpy_type(dtype: Any) -> np.dtype[Any]:
    name = str(dtype).removeprefix("torch.")
    return np.dtype("float32" if name == "bfloat16" else name if hasattr(np, name) or name == "bool" else "V1")


def type_of(pixels: Pixels) -> np.dtype[Any]:
    """NumPy has no bfloat16, so that counts as float32 which is stored shorter."""
    return pixels.dtype if isinstance(pixels, np.ndarray) else _numpy_type(pixels.dtype)


def place_of(pixels: Pixels) -> tuple[int, tuple[int, ...]]:
    """The address, and the strides in bytes."""
    if isinstance(pixels, np.ndarray):
        return address_of(pixels), pixels.strides
    size = pixels.element_size()
    return pixels.data_ptr(), tuple([stride * size for stride in pixels.stride()])


class TooLarge(ValueError):
    def __init__(self, what: str, size: float) -> None:
        super().__init__(f"{what} would take {size / 2**30:,.0f} GiB, over the limit of {MOST_BYTES >> 30} GiB")


def empty(shape: Sequence[int], dtype: np.dtype[Any], device: Any = None) -> Pixels:
    if (size := math.prod(shape) * dtype.itemsize) > MOST_BYTES:
        raise TooLarge(f"a {dtype} array of {tuple(shape)}", size)
    if device is None:
        return recycling.recycled(shape, dtype, size) if size >= recycling.LEAST_BYTES else np.empty(shape, dtype)
    return sys.modules["torch"].empty(shape, dtype=torch_type(dtype), device=device)


def permuted(pixels: Pixels, order: Sequence[int]) -> Pixels:
    return pixels.transpose(order) if isinstance(pixels, np.ndarray) else pixels.permute(order)


def axis_moved(pixels: Pixels, old: int, new: int) -> Pixels:
    """`np.moveaxis` takes several microseconds."""
    return permuted(pixels, _order(pixels.ndim, old, new))


@cache
def _order(axes: int, old: int, new: int) -> tuple[int, ...]:
    order = list(range(axes))
    order.insert(new % axes, order.pop(old))
    return tuple(order)


def staging(size: int, device: Any) -> Any:
    """Bytes on the host from which a copy to the device doesn't wait."""
    torch = sys.modules["torch"]
    return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=device.type == "cuda")


def transferred(tensors: Sequence[Any], device: Any) -> list[Any]:
    """Tensors of one device on another, after one copy. They keep their types, shapes and orders in memory."""
    torch = sys.modules["torch"]
    # Wide types go first, so that each starts at a multiple of its size.
    ranked = sorted(enumerate(tensors), key=lambda item: (-item[1].element_size(), str(item[1].dtype)))
    orders = [sorted(range(t.ndim), key=t.stride, reverse=True) if not t.is_contiguous() else None for _, t in ranked]
    laid = [t.detach().permute(order) if order else t.detach() for (_, t), order in zip(ranked, orders)]
    flat = [t.contiguous().view(-1).as_strided((t.numel(),), (1,)).view(torch.uint8) for t in laid]
    if flat[0].is_cpu:
        packed = torch.cat(flat, out=staging(sum(map(len, flat)), device))
        block = packed.to(device, non_blocking=device.type == "cuda")
    else:
        block = torch.cat(flat).to(device)
    arrived, start = [], 0
    for dtype, group in groupby(laid, lambda tensor: tensor.dtype):
        shapes = [tensor.shape for tensor in group]
        counts = list(map(math.prod, shapes))
        end = start + sum(counts) * dtype.itemsize
        arrived += [part.view(shape) for part, shape in zip(block[start:end].view(dtype).split(counts), shapes)]
        start = end
    results = [None] * len(tensors)
    for (place, _), order, tensor in zip(ranked, orders, arrived):
        results[place] = tensor.permute(sorted(range(len(order)), key=order.__getitem__)) if order else tensor
    return results


def fetched(tensors: Sequence[Any]) -> list[NDArray[Any]]:
    """As arrays on the host, after one copy."""
    if not tensors:
        return []
    torch = sys.modules["torch"]
    arrived = transferred(tensors, torch.device("cpu"))
    return [(tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy() for tensor in arrived]
