"""The operations that differ between pixels in a NumPy array on the host and in a torch tensor on its device."""

import math
import sys
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from . import recycling
from .parameters import address_of

Pixels = Any
"""A NumPy array or a torch tensor."""
Tensor = Any
"""A torch tensor. torch is optional, so its types can't be named here."""
Device = Any
"""A torch device, or None for NumPy arrays on the host."""
TorchType = Any
"""A torch dtype."""

MOST_BYTES = 1 << 36
"""The largest array that we allocate. The system would grant more, and kill the process while it is filled."""


def device_of(pixels: Pixels) -> Device:
    return None if isinstance(pixels, np.ndarray) else pixels.device


@cache
def torch_type(dtype: np.dtype[Any]) -> TorchType:
    return getattr(sys.modules["torch"], dtype.name)


@cache
def _numpy_type(dtype: TorchType) -> np.dtype[Any]:
    """Any other type that NumPy lacks becomes "V1", a type of opaque bytes."""
    name = str(dtype).removeprefix("torch.")
    if name == "bfloat16":
        return np.dtype(np.float32)
    return np.dtype(name if hasattr(np, name) or name == "bool" else "V1")


def type_of(pixels: Pixels) -> np.dtype[Any]:
    """Return the NumPy type of the values. NumPy has no bfloat16, so that counts as float32."""
    return pixels.dtype if isinstance(pixels, np.ndarray) else _numpy_type(pixels.dtype)


def place_of(pixels: Pixels) -> tuple[int, tuple[int, ...]]:
    """Return the address, and the strides in bytes."""
    if isinstance(pixels, np.ndarray):
        return address_of(pixels), pixels.strides
    size = pixels.element_size()
    return pixels.data_ptr(), tuple([stride * size for stride in pixels.stride()])


class TooLarge(ValueError):
    """An allocation would exceed MOST_BYTES."""

    def __init__(self, what: str, size: float) -> None:
        super().__init__(f"{what} would take {size / 2**30:,.0f} GiB, over the limit of {MOST_BYTES >> 30} GiB")


def empty(shape: Sequence[int], dtype: np.dtype[Any], device: Device = None) -> Pixels:
    if (size := math.prod(shape) * dtype.itemsize) > MOST_BYTES:
        raise TooLarge(f"a {dtype} array of {tuple(shape)}", size)
    if device is None:
        return recycling.recycled(shape, dtype, size) if size >= recycling.LEAST_BYTES else np.empty(shape, dtype)
    return sys.modules["torch"].empty(shape, dtype=torch_type(dtype), device=device)


def permuted(pixels: Pixels, order: Sequence[int]) -> Pixels:
    return pixels.transpose(order) if isinstance(pixels, np.ndarray) else pixels.permute(order)


def axis_moved(pixels: Pixels, old: int, new: int) -> Pixels:
    """Do what `np.moveaxis` does, which takes several microseconds, for tensors too."""
    return permuted(pixels, _order(pixels.ndim, old, new))


@cache
def _order(axes: int, old: int, new: int) -> tuple[int, ...]:
    order = list(range(axes))
    order.insert(new % axes, order.pop(old))
    return tuple(order)


def staging(size: int, device: Device) -> Tensor:
    """Return a buffer of `size` bytes on the host. For CUDA it is page-locked, so that a copy from it doesn't wait."""
    torch = sys.modules["torch"]
    return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=device.type == "cuda")


def transferred(tensors: Sequence[Tensor], device: Device) -> list[Tensor]:
    """Move tensors from one device to another in a single copy. They keep their types, shapes and memory orders."""
    torch = sys.modules["torch"]
    # Wide types go first, so that each starts at a multiple of its size.
    ranked = sorted(enumerate(tensors), key=lambda item: (-item[1].element_size(), str(item[1].dtype)))
    orders = [sorted(range(t.ndim), key=t.stride, reverse=True) if not t.is_contiguous() else None for _, t in ranked]
    dense = [t.detach().permute(order) if order else t.detach() for (_, t), order in zip(ranked, orders)]
    flat = [t.contiguous().view(-1).as_strided((t.numel(),), (1,)).view(torch.uint8) for t in dense]
    if flat[0].is_cpu:
        packed = torch.cat(flat, out=staging(sum(map(len, flat)), device))
        block = packed.to(device, non_blocking=device.type == "cuda")
    else:
        block = torch.cat(flat).to(device)
    arrived = []
    start = 0
    for dtype, group in groupby(dense, lambda tensor: tensor.dtype):
        shapes = [tensor.shape for tensor in group]
        counts = list(map(math.prod, shapes))
        end = start + sum(counts) * dtype.itemsize
        arrived += [part.view(shape) for part, shape in zip(block[start:end].view(dtype).split(counts), shapes)]
        start = end
    results = [None] * len(tensors)
    for (index, _), order, tensor in zip(ranked, orders, arrived):
        results[index] = tensor.permute(sorted(range(len(order)), key=order.__getitem__)) if order else tensor
    return results


def fetched(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    """Bring tensors to the host in a single copy, and return them as NumPy arrays."""
    if not tensors:
        return []
    torch = sys.modules["torch"]
    arrived = transferred(tensors, torch.device("cpu"))
    return [(tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy() for tensor in arrived]
