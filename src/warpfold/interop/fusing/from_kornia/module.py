"""The module that stands in for a Kornia pipeline."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import kornia.augmentation as K
import torch

from ....transforms.base import Transform
from ....transforms.rng import Rng
from ..libraries import runner_and_stream
from ..rules import notes_on
from ..seeding import torch_seeded
from .batch import Batch
from .calls import BOX_MODES, Keys, closed, keys_of, obstacle, opened, targets_among
from .natively import Native, extras, run_alone
from .nodes import Series

_IMAGE_ONLY = ("input",)
_LAST_DRAW = "transform_matrix", "_params", "get_transformation_matrix"
_NOT_KEPT = (
    "a fused pipeline keeps no record of its last draw; take one with params = forward_parameters(shape), "
    "and pass params= to the call and to inverse(), which Kornia then runs as `native`"
)


class FusedModule(torch.nn.Module):  # type: ignore[misc]
    """Called as `native` is. It runs `transform`, and hands Kornia the calls and the members that it can't."""

    def __init__(self, native: Any, transform: Transform, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.native, self.transform = native, transform
        self._runner, self._stream = runner_and_stream(options)
        self._has_keys = isinstance(native, K.AugmentationSequential)
        self._keys = keys_of(tuple(native.data_keys or ())) if self._has_keys else _IMAGE_ONLY

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(args, kwargs, self._stream.next() if self._stream else None, None)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """What runs natively and why; and, given a call's arguments, its first sample's passes. It uses up no draw."""
        notes = notes_on(self.transform) or ["nothing runs natively"]
        if args or kwargs:
            with torch_seeded(None):
                self._call(args, kwargs, self._stream.peek() if self._stream else None, notes)
        return "\n".join(notes)

    def forward_parameters(self, batch_shape: Any) -> Any:
        """A draw of Kornia's own, for `params=`."""
        return self.native.forward_parameters(batch_shape)

    def inverse(self, *args: Any, params: Any = None, **kwargs: Any) -> Any:
        if params is None:
            raise ValueError(f"inverse: {_NOT_KEPT}")
        return self.native.inverse(*args, params=params, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in _LAST_DRAW:
            raise AttributeError(f"{name}: {_NOT_KEPT}")
        return super().__getattr__(name)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], seed: int | None, notes: list[str] | None) -> Any:
        values, keys, names, reason = args, self._keys, None, None
        if kwargs:
            given = {name: value for name, value in kwargs.items() if value is not None}
            if self._has_keys and "data_keys" in given:
                keys = keys_of(tuple(given.pop("data_keys")))
            reason = f"it was given {', '.join(given)}" if given else None
        if len(args) == 1 and isinstance(args[0], dict) and not self._keys:
            names, keys = targets_among(tuple(args[0]))
            values = tuple([args[0][name] for name in names])
        reason = reason or obstacle(values, keys, self._runner)
        if reason or type(self.transform) is Native:
            if notes is not None:
                notes += [f"this call runs natively: {reason}"] if reason else []
                return None
            if seed is None:
                return self.native(*args, **kwargs)
            with torch_seeded(seed):
                return self.native(*args, **kwargs)

        results = self._run(values, keys, seed, notes)
        if names is not None:
            return {**args[0], **dict(zip(names, results))}
        return results if len(results) > 1 else results[0]

    def _run(self, given: Sequence[Any], keys: Keys, seed: int | None, notes: list[str] | None) -> list[Any]:
        rng = Rng(torch.empty((), dtype=torch.int64, device="cpu").random_().item() if seed is None else seed)
        transform, boxed = self.transform, len(keys) > 1 and not BOX_MODES.keys().isdisjoint(keys)
        chosen: list[Any] = transform.flattened(rng) if type(transform) is Series else [transform]
        values = list(map(opened, given, keys)) if boxed else given
        if Native not in map(type, chosen):
            values = self._fused(chosen, values, keys, rng, notes)
        else:
            for kind, group in groupby(chosen, type):
                if kind is not Native and not (reason := obstacle(values, keys, self._runner)):
                    values = self._fused(list(group), values, keys, rng, notes)
                    continue
                for leaf in group:
                    if notes is not None:
                        notes.append(f"then {leaf._name}, natively{'' if kind is Native else f': {reason}'}")
                    with torch_seeded(rng.seed()):
                        values = run_alone(leaf.native, values, keys, extras(self.native))
        return list(map(closed, values, given, keys)) if boxed else list(values)

    def _fused(
        self, chosen: Sequence[Any], values: Sequence[Any], keys: Keys, rng: Rng, notes: list[str] | None
    ) -> list[Any]:
        batch = Batch(chosen, rng, values[keys.index("input")], "mask" in keys, self._runner)
        if notes is not None:
            notes += ["image:", *(f"  {line}" for line in batch.describe())]
        return list(map(batch.applied, values, keys))
