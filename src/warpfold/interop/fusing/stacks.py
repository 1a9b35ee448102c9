"""Which of torch's tensors a stand-in takes."""

from typing import Any

from ...backends import Runner


def unreachable(runner: Runner, tensor: Any) -> str | None:
    """Why the tensor's own library takes it. That is faster than the array back end, unless this was asked for."""
    if runner.name == "array" or (tensor.is_cpu and not tensor.requires_grad):
        return None
    if tensor.requires_grad:
        return "requires a gradient"
    return None if runner.launches(tensor.device) else f"is on {tensor.device}"
