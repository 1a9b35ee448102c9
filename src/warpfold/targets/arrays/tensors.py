"""Reading and making torch tensors without importing torch early, or calling a subclass's `__torch_function__`."""

import sys
from functools import cache
from typing import Any

from numpy import ndarray
from numpy.typing import NDArray

from ...steps.memory import Pixels
from ..aliases import Given, Tensor


def is_tensor(value: object) -> bool:
    # While another thread imports torch, the module may not have the class yet.
    return (torch := sys.modules.get("torch")) is not None and isinstance(value, getattr(torch, "Tensor", ()))


def to_array(name: str, tensor: Tensor) -> NDArray[Any]:
    """Return a NumPy view of a tensor, which must be on the host and need no gradient."""
    with sys.modules["torch"]._C.DisableTorchFunctionSubclass():
        if not tensor.is_cpu:
            raise ValueError(f"{name}: the tensor is on {tensor.device}, but is needed on the host")
        if tensor.requires_grad:
            raise ValueError(f"{name}: the tensor requires a gradient, which would be lost; detach it first")
        return _viewed(name, tensor)


def _viewed(name: str, tensor: Tensor) -> NDArray[Any]:
    try:
        return tensor.numpy()
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"{name}: can't read a {tensor.dtype} tensor: {error}") from None


def to_pixels(name: str, tensor: Tensor, as_tensor: bool) -> Pixels:
    """Return a NumPy view of the tensor, with bfloat16 converted to float32.

    The result is a plain tensor instead if `as_tensor` is set, or if it needs a gradient or is on a device.
    """
    torch = sys.modules["torch"]
    if type(tensor) is not torch.Tensor:
        with torch._C.DisableTorchFunctionSubclass():
            tensor = tensor.as_subclass(torch.Tensor)
    if tensor.layout != torch.strided or tensor.is_complex() or tensor.is_quantized:
        raise TypeError(f"{name}: can't read a {tensor.dtype} tensor with the layout {tensor.layout}")
    if tensor.requires_grad and not torch.is_grad_enabled():
        tensor = tensor.detach()
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.float()
    return tensor.resolve_neg() if as_tensor or tensor.requires_grad or not tensor.is_cpu else _viewed(name, tensor)


@cache
def _torch() -> Any:
    try:
        import torch
    except ImportError as error:
        raise ImportError("ToTensorV2 needs torch: install warpfold's `torch` extra") from error
    return torch


def to_tensor(pixels: Pixels, like: object = None) -> Tensor:
    """Return a tensor on the same memory, of `like`'s class if that is a tensor."""
    torch = _torch()
    tensor = torch.from_numpy(pixels) if isinstance(pixels, ndarray) else pixels
    if like is not None and type(like) is not torch.Tensor and isinstance(like, torch.Tensor):
        tensor = tensor.as_subclass(type(like))
        vars(tensor).update(vars(like))
    return tensor


def is_bfloat16(given: Given) -> bool:
    """Return whether it is a bfloat16 tensor, for which float32 stands in until the result is handed back."""
    if not is_tensor(given):
        return False
    if type(given) is (torch := sys.modules["torch"]).Tensor:
        return given.dtype is torch.bfloat16
    with torch._C.DisableTorchFunctionSubclass():
        return given.dtype is torch.bfloat16
