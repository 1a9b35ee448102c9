"""Running a translated Kornia pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any

import kornia.augmentation as K
import torch

from ....transforms.base import Transform
from ....transforms.rng import Rng
from ...fusing.engine import Engine, may_defer
from ...fusing.libraries import Foreign, runner_and_stream
from ...fusing.releases import announce
from ...fusing.rules import notes_on, translated_names, untranslated
from ...fusing.seeding import call_seeded, draw_from_torch, globally_seeded
from .batch import Batch
from .calls import Keys, closed, keys_of, obstacle, opened, targets_among
from .natively import Native, extras, run_alone
from .nodes import Series
from .stand_in import forget_last_draw

_IMAGE_ONLY = ("input",)


class FusedModule(Engine, torch.nn.Module):  # type: ignore[misc]
    """The engine for Kornia. It runs `transform`, and gives Kornia the calls and the members that it can't run."""

    _replaced: Sequence[Any] = ()
    """Kornia's modules that the translation runs in place of. A fused call makes their record of the last draw stale.
    """
    _defers = False
    """Whether Kornia takes every call, since it would run each member anyway."""

    def __init__(self, native: Foreign, transform: Transform, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.native = native
        self.transform = transform
        self._runner, self._stream = runner_and_stream(options)
        if type(transform) is Native:
            return
        self._defers = may_defer(options) and not translated_names(transform) and bool(untranslated(transform))
        self._has_keys = isinstance(native, K.AugmentationSequential)
        self._keys = keys_of(tuple(native.data_keys or ())) if self._has_keys else _IMAGE_ONLY
        left = {id(module) for member in untranslated(transform) for module in member.native.modules()}
        self._replaced = [module for module in native.modules() if id(module) not in left and "_params" in vars(module)]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(args, kwargs, self._next_seed(), None)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """Say what runs natively and why. Given a call's arguments, also list the passes of its first sample."""
        notes = notes_on(self.transform) or ["nothing runs natively"]
        if (args or kwargs) and type(self.transform) is not Native:
            with globally_seeded(None):
                self._call(args, kwargs, self._stream.peek() if self._stream else None, notes)
        return "\n".join(notes)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], seed: int | None, notes: list[str] | None) -> Any:
        if type(self.transform) is Native or self._defers:
            return self.hand_over(None, seed, args, kwargs, notes)
        values = args
        keys = self._keys
        names = None
        reason = None
        if kwargs:
            given = {name: value for name, value in kwargs.items() if value is not None}
            if self._has_keys and "data_keys" in given:
                keys = keys_of(tuple(given.pop("data_keys")))
            reason = f"it was given {', '.join(given)}" if given else None
        if len(args) == 1 and isinstance(args[0], dict) and not self._keys:
            names, keys = targets_among(tuple(args[0]))
            values = tuple([args[0][name] for name in names])
        if reason := reason or obstacle(values, keys, self._runner):
            return self.hand_over(reason, seed, args, kwargs, notes)

        inner = [opened(self.native, value, key) for value, key in zip(values, keys)]
        inner = self._run(inner, keys, Rng(draw_from_torch() if seed is None else seed), notes)
        results = [closed(self.native, result, value, key) for result, value, key in zip(inner, values, keys)]
        if notes is None:
            forget_last_draw(self._replaced)
        if names is not None:
            return {**args[0], **dict(zip(names, results))}
        return results if len(results) > 1 else results[0]

    def _run(self, values: list[Any], keys: Keys, rng: Rng, notes: list[str] | None) -> list[Any]:
        """Run the members in turn. Translated ones collect their steps in a Batch, which is computed before a native
        one.
        """
        transform: Any = self.transform
        batch: Batch | None = Batch(values, keys, self._runner)
        for leaf in transform.flattened(rng) if type(transform) is Series else [transform]:
            reason = leaf.reason if type(leaf) is Native else None
            if not reason and batch is None:
                reason = obstacle(values, keys, self._runner)
                batch = None if reason else Batch(values, keys, self._runner)
            if not reason and batch is not None:
                reason = leaf.unfit(batch.frame, "mask" in keys)
                if not reason:
                    batch.add(leaf, rng)
                    continue
            if batch is not None and batch.has_members:
                values = batch.results(notes)
            batch = None
            values = self._run_natively(leaf.native, str(reason), values, keys, rng, notes)
        return values if batch is None else batch.results(notes)

    def _run_natively(
        self, member: Any, reason: str, values: list[Any], keys: Keys, rng: Rng, notes: list[str] | None
    ) -> list[Any]:
        if notes is None:
            announce(member, reason, self.strict)
        else:
            notes.append(f"then {type(member).__name__} runs natively: {reason}")
        seed = rng.seed() if self._stream else None
        return call_seeded(seed, run_alone, member, values, keys, extras(self.native))
