"""The engine to which a stand-in for SmaugLab passes its calls."""

from collections.abc import Mapping
from typing import Any

import torch

from ....compose import Compose
from ....runtime import Sample
from ....steps.form import MAX_SIDE
from ....transforms.base import Transform
from ....transforms.rng import Rng
from ....transforms.smauglab import RandomChooseGPU
from ...fusing.engine import Engine
from ...fusing.libraries import runner_and_stream
from ...fusing.rules import notes_on
from ...fusing.seeding import draw_from_torch, torch_seeded
from ...fusing.stacks import unreachable
from ..kornia.stand_in import forget_last_draw
from .batches import Augmenter

_FLOATS = torch.float32, torch.float16, torch.float64
_LABELS = *_FLOATS, torch.int16, torch.int64, torch.uint8, torch.int8, torch.int32, torch.bool


def _seeds(seed: int | None, count: int) -> list[int]:
    """A seed for each sample. Without `seed` they follow torch's generator, as SmaugLab's draws do."""
    rng = Rng(draw_from_torch() if seed is None else seed)
    return [rng.integer(1, 2**63) for _ in range(count)]


class SmaugLabEngine(Engine):
    """Runs batches through `transform`, which is a Compose unless the whole pipeline runs natively."""

    def __init__(self, native: Any, transform: Transform, options: Mapping[str, Any]) -> None:
        self.native = native
        self.transform = transform
        self._runner, self._stream = runner_and_stream(options)
        self._augmenter = None
        if isinstance(transform, Compose):
            transform.backend = options.get("backend", "auto")
            self._augmenter = Augmenter(transform)
            self._restacks = any(type(member) is RandomChooseGPU and not member.same_on_batch for member in transform)
            """Whether a bucket of SmaugLab's takes the samples apart and stacks them again."""

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        seed = self._next_seed()
        if not self._augmenter:
            return self.hand_over(None, seed, args, kwargs)
        if reason := self._obstacle(args, kwargs):
            return self.hand_over(reason, seed, args, kwargs)
        volumes, labels = args
        results = self._augmenter(volumes, labels, _seeds(seed, volumes.shape[0]), torch.get_num_threads())
        # Where SmaugLab makes a new tensor of an untouched input, its caller may write to that.
        if results[0] is volumes and self._restacks:
            results[0] = volumes.clone()
        if results[1] is labels and labels.dtype != volumes.dtype:
            results[1] = labels.clone()
        forget_last_draw([self.native])
        return results

    __call__ = forward

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """What runs natively and why, or, given a call's arguments, the passes of its first sample."""
        if not self._augmenter or not (args or kwargs):
            return "\n".join(notes_on(self.transform)) or "nothing runs natively"
        if reason := self._obstacle(args, kwargs):
            return f"this call runs natively: {reason}"
        with torch_seeded(None):
            (seed,) = _seeds(self._stream.peek() if self._stream else None, 1)
        compiled = self._augmenter.pipeline._pipeline()
        return compiled.explain(seed, Sample(compiled.settings, {"volume": args[0][0], "mask3d": args[1][0]}))

    def _obstacle(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> str | None:
        """Why SmaugLab must take this call, if it must."""
        if kwargs and (given := [name for name, value in kwargs.items() if value is not None]):
            return f"it was given {', '.join(given)}"
        if len(args) != 2 or type(args[0]) is not torch.Tensor or type(args[1]) is not torch.Tensor:
            return "it was not called with two plain tensors"
        volumes, labels = args
        shape, other = volumes.shape, labels.shape
        if len(shape) != 5 or shape[2:] != other[2:] or shape[0] != other[0] or volumes.device != labels.device:
            return "its inputs are not batches of volumes of one size, on one device"
        if not min(*shape, *other) or max(shape) > MAX_SIDE:
            return "the batch is empty or too large"
        if volumes.dtype not in _FLOATS or labels.dtype not in _LABELS:
            return f"its inputs are {volumes.dtype} and {labels.dtype}"
        reason = unreachable(self._runner, volumes) or unreachable(self._runner, labels)
        return reason and f"an input {reason}"
