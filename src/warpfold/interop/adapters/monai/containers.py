"""Walking MONAI's containers: ranges of members, lists of samples, and lazy mode."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from monai import transforms
from monai.data import MetaTensor
from monai.transforms.lazy.functional import apply_pending_transforms

from ....backends import Queue
from ...fusing.stand_ins import StandIn
from ..scans import Adapter, Original, Refusal, Rule, Run, among
from .caching import for_cache, uncached
from .sample import ALONE, RELEASES, Sample, operation
from .settings import settings

Data = Sample | list[Any]
"""One sample, or a list of Data where a transform made several."""


class _Call(NamedTuple):
    """The further arguments of a container's call."""

    start: int = 0
    end: int | None = None
    threading: bool = False
    lazy: bool | None = None


class _Context(NamedTuple):
    """What a container tells its members."""

    container: Original
    lazy: bool | None
    lazy_refusal: str | None
    """Why the members that would run lazily must run natively, if they must."""


def leaves_of(native: Original) -> Iterator[Any]:
    if isinstance(native, transforms.Compose):
        for member in native.transforms:
            yield from leaves_of(member)
    else:
        yield native


def _is_lazy(member: Original, lazy: bool | None) -> bool:
    return isinstance(member, transforms.LazyTrait) and bool(member.lazy if lazy is None else lazy)


def _is_random(member: Original) -> bool:
    """Whether MONAI's caches take a member for random, and so stop before it."""
    return isinstance(member, transforms.RandomizableTrait) or not isinstance(member, transforms.Transform)


def _samples(data: Data) -> Iterator[Sample]:
    if isinstance(data, Sample):
        yield data
    else:
        for item in data:
            yield from _samples(item)


def _started(data: Data, queue: Queue) -> Any:
    return data.started(queue) if isinstance(data, Sample) else [_started(item, queue) for item in data]


def _apply_pending(data: Data, container: Original) -> None:
    """Resample what MONAI's own lazy transforms have left pending."""
    for sample in _samples(data):
        sample.value = apply_pending_transforms(sample.value, None, container.overrides)


class Walk:
    """One call of a stand-in, which goes through MONAI's containers as they would themselves."""

    def __init__(self, adapter: Adapter, run: Run) -> None:
        self.adapter = adapter
        self.run = run

    def call(self, native: Original, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        rule = self.adapter.rule(native)
        names = _Call._fields if rule.members else ("lazy",)
        if others := sorted(kwargs.keys() - set(names)):
            raise Refusal(f"it was called with {others[0]}=")
        if not 0 < len(args) <= (1 + len(names) - len(kwargs) if rule.members else 1):
            raise Refusal("it was not called with one sample")
        sample = Sample(uncached(args[0]), self.run)
        if rule.members:
            call = _Call(*args[1:], **kwargs)
            result = self._finished(rule.apply(self, native, sample, call))
            fills_cache = call.threading and call.end is not None and call.end < len(native.transforms)
            return for_cache(result, args[0]) if fills_cache else result
        if _is_lazy(native, kwargs.get("lazy")):
            raise Refusal("it was called lazily, and so moves no voxel")
        return self._finished(self._translated(native, sample, lazily=False))

    def compose(self, native: Original, data: Data, call: _Call) -> Data:
        start, end = call.start, len(native.transforms) if call.end is None else call.end
        if start is None or not 0 <= start <= end <= len(native.transforms):
            raise Refusal("start and end are not a range of its members")
        return self._in_turn(native, native.transforms[start:end], data, call)

    def one_of(self, native: Original, data: Data, call: _Call) -> Data:
        if call.start != 0 or call.end is not None:
            raise Refusal("it was given a start or an end")
        if not native.transforms:
            return data
        generator = native.R if self.run.stream is None else self.run.random_state
        index = generator.multinomial(1, native.weights).argmax()
        data = self._in_turn(native, [native.transforms[index]], data, call)
        if isinstance(data, Sample):
            for key, value in data.value.items() if isinstance(data.value, Mapping) else [(ALONE, data.value)]:
                if key in data.volumes and data[key].converted:
                    data[key].record(operation(native, data[key].shape, {"index": index}))
                elif isinstance(value, MetaTensor):
                    data.volumes.pop(key, None)
                    native.push_transform(value, extra_info={"index": index})
        return data

    def _in_turn(self, native: Original, members: Sequence[Any], data: Data, call: _Call) -> Data:
        """Apply these members of a container one after the other."""
        if not members:
            return data
        if call.threading and not any(map(_is_random, members)):
            self.run.stream = None  # a cache is being filled, which must not move the draws of `seed=` on
        lazy = native.lazy if call.lazy is None else call.lazy
        context = _Context(native, lazy, None if lazy is False else self._lazy_refusal(native, members, lazy))
        for member in members:
            to_call = deepcopy(member) if call.threading and isinstance(member, transforms.ThreadUnsafe) else member
            data = self._member(to_call, data, context)
        _apply_pending(data, native)
        return data

    def _lazy_refusal(self, native: Original, members: Sequence[Any], lazy: bool | None) -> str | None:
        """Why the lazy members must run natively, if they must.

        They make one resampling together, so if MONAI must run one of them, it runs them all.
        """
        if native.overrides:
            return "its container has overrides for lazy mode"
        for member in members:
            if _is_lazy(member, lazy) and self.adapter.refusal(member):
                return f"it is lazy, and shares its resampling with {type(member).__name__}"
        return None

    def _member(self, member: Original, data: Data, context: _Context) -> Data:
        """Apply one member, to each item of a list if the container maps its items."""
        map_items = context.container.map_items
        if isinstance(member, StandIn):
            return self._natively(member, None, data, context, map_items)
        reason = self.adapter.refusal(member) or (context.lazy_refusal if _is_lazy(member, context.lazy) else None)
        if reason:
            return self._natively(member, reason, data, context, map_items)
        takes_lists = isinstance(member, transforms.Compose) and RELEASES.number >= (1, 6)
        if map_items and not takes_lists:
            if isinstance(data, Sample) and isinstance(data.value, list | tuple):
                data = [Sample(item, self.run) for item in data.value]
            if isinstance(data, list):
                return [self._item(member, item, context) for item in data]
        return self._item(member, data, context)

    def _item(self, member: Original, data: Data, context: _Context) -> Data:
        """Apply a member that has a rule to what it is given as a whole."""
        rule = self.adapter.rule(member)
        lazily = _is_lazy(member, context.lazy)
        if not lazily or member.requires_current_data:
            _apply_pending(data, context.container)
        if rule.members:
            return rule.apply(self, member, data, _Call(lazy=context.lazy))
        try:
            if not isinstance(data, Sample):
                raise Refusal("the sample is a list")
            return self._translated(member, data, lazily)
        except Refusal as refusal:
            reason = str(refusal)
        return self._natively(member, reason, data, context, map_items=False)

    def _translated(self, member: Original, sample: Sample, lazily: bool) -> Data:
        """Apply a transform's rule to one sample. The result is a list if the transform makes several."""
        keys = sample.keys_of(member)
        self.adapter.reseed(member, self.run)
        sample.is_lazy = lazily
        several = self.adapter.rule(member).apply(member, sample)
        for result in [sample] if several is None else several:
            if isinstance(result.value, Mapping):
                result.value = dict(result.value)
            for volume in (result[key] for key in keys):
                volume.convert()
                if lazily:  # MONAI's deferred resampling always gives float32
                    volume.change([], member)
        return sample if several is None else several

    def _natively(self, member: Original, reason: str | None, data: Data, context: _Context, map_items: bool) -> Data:
        """Run the pending steps, and then have MONAI apply the member."""
        value = self._finished(data)
        options = {"map_items": map_items, "lazy": context.lazy, "overrides": context.container.overrides}
        self.adapter.reseed(member, self.run)
        result = self.run.natively(member, reason, lambda: transforms.apply_transform(member, value, **options))
        return Sample(result, self.run)

    def _finished(self, data: Data) -> Any:
        queue = Queue(self.run.runner)
        value = _started(data, queue)
        queue.run(torch.get_num_threads())
        return value


_CONTAINER = settings(
    "transforms weights overrides", map_items=among(True, False), unpack_items=among(False), log_stats=among(False)
)
RULES = {
    "Compose": Rule(Walk.compose, _CONTAINER, lambda native: native.transforms),
    "OneOf": Rule(Walk.one_of, _CONTAINER, lambda native: native.transforms),
}
