"""MONAI, in its array and dictionary forms.

A dictionary form, such as Flipd, mostly holds an array form, such as Flip, and applies it to each of its keys. A
MetaTensor keeps a *record* of each transform in `applied_operations`. MONAI inverts by those, so rules write them too.

Each transform draws from its own generator, with its own code. So MONAI's seeding works on a stand-in unchanged.
"""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

import monai
import torch
from monai import transforms

from ....transforms.frame import Array
from ...fusing.stand_ins import StandIn, original_of
from ...verify.synthetic_labels import scan_of
from ..scans import Adapter, Original, Refusal, Run
from . import boxes, containers, conversions, crops, degrading, intensity, normalising, resizes, spatial, warps
from .sample import RELEASES

_FAMILIES = containers, spatial, warps, resizes, boxes, crops, intensity, normalising, degrading, conversions
RULES = {name: rule for family in _FAMILIES for name, rule in family.RULES.items()}


class _Invertible(StandIn):
    """A stand-in whose `inverse` is the original's, since the records hold the identity of the original."""

    __slots__ = ()

    def inverse(self, /, *args: Any, **kwargs: Any) -> Any:
        return original_of(self).inverse(*args, **kwargs)


class _Keyed(_Invertible, transforms.MapTransform):  # type: ignore[misc]
    """Lets Invertd allow missing keys in a fused Compose within a plain one, which MONAI's `flatten` doesn't open."""

    def _keyed(self) -> Iterator[Any]:
        return (
            member for member in original_of(self).flatten().transforms if isinstance(member, transforms.MapTransform)
        )

    @property
    def keys(self) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(key for member in self._keyed() for key in member.keys))

    @property
    def allow_missing_keys(self) -> list[Any]:
        """A list of each member's setting. The setter takes such a list, or one value for all."""
        return [member.allow_missing_keys for member in self._keyed()]

    @allow_missing_keys.setter
    def allow_missing_keys(self, allowed: bool | list[Any]) -> None:
        for place, member in enumerate(self._keyed()):
            member.allow_missing_keys = allowed[place] if isinstance(allowed, list) else allowed


class _Monai(Adapter):
    owner = "monai"
    RELEASES = RELEASES
    RULES = RULES

    def run(self, native: Original, run: Run, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        if monai.config.USE_META_DICT:
            raise Refusal("USE_META_DICT is set")
        return containers.Walk(self, run).call(native, args, kwargs)

    def stand_in_methods(self, native: Original) -> type[StandIn]:
        if type(native) is transforms.Compose:
            return _Keyed
        return _Invertible if hasattr(native, "inverse") else StandIn

    def reseed(self, native: Original, run: Run) -> None:
        if isinstance(native, transforms.Randomizable) and run.stream is not None:
            native.set_random_state(state=run.random_state)

    def in_turn(self, members: list[Any]) -> Any:
        chain = transforms.Compose()
        chain.transforms = tuple(members)  # the constructor would seed them anew
        return chain

    def certain(self, native: Original, seed: int) -> Any:
        twin = deepcopy(native)
        if isinstance(twin, transforms.RandomizableTransform):
            twin.prob = 1.0
        if isinstance(twin, transforms.Randomizable):
            twin.set_random_state(seed)
        return twin

    def call_for(self, native: Original, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
        volume, labels, affine = scan_of(photo)
        image, label = (monai.data.MetaTensor(array, affine=torch.from_numpy(affine)) for array in (volume, labels))
        by_keys = any(isinstance(leaf, transforms.MapTransform) for leaf in containers.leaves_of(native))
        return ({"image": image, "label": label} if by_keys else image,), {}


ADAPTER = _Monai()
