"""Running a translated torchvision pipeline."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from ....transforms.base import Transform
from ....transforms.rng import Rng
from ...fusing.engine import Engine, may_defer, seed_from
from ...fusing.libraries import Foreign, runner_and_stream
from ...fusing.rules import notes_on
from ...fusing.seeding import globally_seeded
from ...fusing.stand_ins import ModuleStandIn, StandIn
from .gains import gainless_calls
from .sample import Sample
from .translation import Native, generators


class FusedTransform(Engine, torch.nn.Module):  # type: ignore[misc]
    """The engine for torchvision and timm. It runs `transform`, but gives `native` calls that gain nothing."""

    native: Any = None
    _generators: tuple[str, ...] = ("torch",)
    _is_gainless: Callable[[tuple[Any, ...]], bool] | None = None

    def __init__(self, transform: Transform, options: Mapping[str, Any], native: Any = None) -> None:
        super().__init__()
        object.__setattr__(self, "native", native)  # as a submodule it would be hidden by the default above
        self.transform = transform
        self._generators = tuple(sorted(generators(transform, natives=False)))
        self._runner, self._stream = runner_and_stream(options)
        self._is_gainless = gainless_calls(transform) if may_defer(options) else None

    def _defers(self, inputs: tuple[Any, ...]) -> bool:
        return self._is_gainless is not None and not self.strict and self._is_gainless(inputs)

    def forward(self, *inputs: Any, **named: Any) -> Any:
        if self._is_gainless and self._defers(inputs):
            return self.hand_over(None, None, inputs, named)
        stream = self._stream
        if self.native is not None and (named or type(self.transform) is Native):
            reason = None if type(self.transform) is Native else "it was given arguments by name"
            return self.hand_over(reason, self._next_seed(), inputs, named)
        return self._run(inputs, stream.next() if stream else seed_from(self._generators), None, **named)

    def _run(self, inputs: tuple[Any, ...], seed: int, notes: list[str] | None) -> Any:
        if not inputs:
            raise TypeError("expected an image, or a structure that holds one")
        sample = Sample(inputs, self._runner, self.strict and notes is None, notes)
        rng = Rng(seed)
        sample.seeded = self._stream is not None
        transform: Any = self.transform
        if transform.p == 1 or rng.random() < transform.p:
            transform._fire(rng, sample)
        return sample.close()

    def explain(self, *inputs: Any) -> str:
        always = notes_on(self.transform)
        notes = list[str]()
        if inputs and type(self.transform) is not Native and self._defers(inputs):
            self.hand_over(None, None, inputs, {}, notes)
        elif inputs:
            with globally_seeded(None):
                self._run(inputs, self._stream.peek() if self._stream else seed_from(self._generators), notes)
        lines = [line for line in always if line not in notes] + notes
        return "\n".join(lines) or "every transform is translated"

    def extra_repr(self) -> str:
        return repr(self.transform)


def fused(native: Foreign, transform: Transform, options: Mapping[str, Any]) -> FusedTransform:
    return FusedTransform(transform, options, native)


def stand_in_methods(native: Foreign) -> type[StandIn]:
    return ModuleStandIn if isinstance(native, torch.nn.Module) else StandIn
