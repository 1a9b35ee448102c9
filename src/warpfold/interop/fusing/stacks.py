"""Batches of torch tensors, as torchvision and Kornia pass them."""

import sys
from collections.abc import Sequence
from typing import Any

from ...backends import Queue, Runner
from ...plan import Options
from ...steps import Form, Steps
from ...steps.memory import Pixels, device_of


def unreachable(runner: Runner, tensor: Any) -> str | None:
    """Why the tensor's own library takes it. That is faster than the array back end, unless this was asked for."""
    if runner.name == "array" or (tensor.is_cpu and not tensor.requires_grad):
        return None
    if tensor.requires_grad:
        return "requires a gradient"
    return (
        None if runner.name != "cpu" and runner.choice(tensor.device, False) == "triton" else f"is on {tensor.device}"
    )


def run_each(
    runner: Runner, programs: Sequence[Steps], form: Form, options: Options, sources: Any, results: Pixels
) -> None:
    """Steps of its own for each item: in one launch, or on as many threads as torch may use."""
    device = device_of(results)
    if device is None and len(programs) == 1:
        runner.run(programs[0], form, options, sources[0], results[0])
        return
    queue, gradient = Queue(runner), device is not None and getattr(sources[0], "requires_grad", False)
    # Autograd lets nothing be written into the views that iterating makes.
    views = [results[item] for item in range(len(programs))] if gradient else results
    for steps, source, result in zip(programs, sources, views):
        queue.add("mask" if options.mask else "image", (steps, form, options, source, result), device, gradient)
    queue.run(sys.modules["torch"].get_num_threads())
