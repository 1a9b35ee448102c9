"""Which torch tensors an engine takes, and which it leaves to the original."""

from typing import Any

from ...backends import Runner


def unreachable(runner: Runner, tensor: Any) -> str | None:
    """Return the reason why the original must take this tensor, or None.

    Only the array back end could run such a tensor. The original is faster than that, so it takes the tensor unless the
    user chose that back end.
    """
    if runner.name == "array" or (tensor.is_cpu and not tensor.requires_grad):
        return None
    if tensor.requires_grad:
        return "requires a gradient"
    return None if runner.launches(tensor.device) else f"is on {tensor.device}"
