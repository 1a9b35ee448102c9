"""Meeting torch tensors without importing torch, and without waking a subclass's `__torch_function__`."""

import sys
from typing import Any

from numpy.typing import NDArray


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def to_array(name: str, tensor: Any) -> NDArray[Any]:
    """A view of the tensor's own memory."""
    with sys.modules["torch"]._C.DisableTorchFunctionSubclass():
        if not tensor.is_cpu:
            raise ValueError(f"{name}: the tensor is on {tensor.device}, and only the CPU is supported")
        if tensor.requires_grad:
            raise ValueError(f"{name}: the tensor requires a gradient, which would be lost; detach it first")
        try:
            return tensor.numpy()
        except (TypeError, RuntimeError) as error:
            raise TypeError(f"{name}: can't read a {tensor.dtype} tensor: {error}") from None


def to_tensor(array: NDArray[Any], like: Any = None) -> Any:
    """A tensor on the array's memory, of `like`'s class if that is a tensor."""
    try:
        import torch
    except ImportError as error:
        raise ImportError("ToTensorV2 needs torch: install warpfold's `torch` extra") from error

    tensor = torch.from_numpy(array)
    if type(like) is not torch.Tensor and isinstance(like, torch.Tensor):
        tensor = tensor.as_subclass(type(like))
        vars(tensor).update(vars(like))
    return tensor
