"""MONAI, in its array and dictionary forms."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from monai import transforms
from monai.data import MetaTensor, get_track_meta
from monai.transforms.lazy.functional import apply_pending_transforms

from ....transforms.base import Transform
from ....transforms.containers import OneOf, Sequential
from ....transforms.frame import Array
from ..props import scan_of
from ..rules import Settings
from ..scans import Case, Dialect, Refusal, Volume
from ..scans.dialect import seeded
from .rules import ALONE, RULES


def _again(native: Any, value: Any) -> Any:
    return deepcopy(native)(value)


class _Monai(Dialect):
    owner, RULES = "monai", RULES

    def names(self, settings: Settings, case: Case) -> list[Any]:
        if isinstance(settings, transforms.MapTransform) != isinstance(case.value, Mapping):
            raise Refusal("its form doesn't suit the sample")
        if not isinstance(case.value, Mapping):
            return [ALONE]
        return [key for key in settings.keys if key in case.value or not settings.allow_missing_keys]

    def read(self, value: Any, name: Any) -> tuple[Any, Any, bool]:
        given = value.get(name) if isinstance(value, Mapping) else value
        if isinstance(given, MetaTensor) and (given.pending_operations or given.affine.shape != (4, 4)):
            raise Refusal(f"{name} has pending operations, or no 4x4 affine")
        return (
            (given.as_tensor(), given.affine.cpu().numpy(), False)
            if isinstance(given, MetaTensor)
            else (given, None, False)
        )

    def written(self, value: Any, results: Mapping[Any, tuple[Any, Volume]]) -> Any:
        def tracked(old: Any, tensor: Any, volume: Volume) -> Any:
            meta = {**getattr(old, "meta", {}), "affine": torch.from_numpy(volume.affine)}
            return MetaTensor(tensor, meta=meta) if get_track_meta() else tensor

        if not isinstance(value, Mapping):
            return tracked(value, *results[ALONE]) if results else value
        return {**value, **{name: tracked(value[name], *result) for name, result in results.items()}}

    def call(self, native: Any, case: Case) -> None:
        result = apply_pending_transforms(native(case.value), None)
        if type(result) is list:
            case.forks = [Case(self, own, case.runner, case.strict, case.notes) for own in result]
        else:
            case.value = result

    def members(self, native: Any) -> list[Any] | None:
        if type(native) not in (transforms.Compose, transforms.OneOf):
            return None
        if native.map_items is not True or native.unpack_items or native.overrides:
            return None
        # What follows a transform that makes several samples must see them all, which only a plain sequence arranges.
        forks = type(native) is transforms.OneOf and any(map(self._may_fork, native.transforms))
        return None if forks else list(native.transforms)

    def _may_fork(self, native: Any) -> bool:
        inside = native.transforms if isinstance(native, transforms.Compose) else ()
        return isinstance(native, transforms.MultiSampleTrait) or any(map(self._may_fork, inside))

    def container(self, native: Any, inside: list[Transform]) -> Transform:
        if type(native) is transforms.OneOf:
            return OneOf([Sequential([own], weight) for own, weight in zip(inside, native.weights)], 1)
        return Sequential(inside, 1)

    def chance(self, native: Any) -> float:
        return getattr(native, "prob", 1.0)

    def certain(self, native: Any) -> Any:
        twin = deepcopy(native)
        if hasattr(twin, "prob"):
            twin.prob = 1.0
        if hasattr(twin, "set_random_state"):
            twin.set_random_state(self.entropy() % 2**32)
        return twin

    def overheard(self, native: Any, seed: int, value: Any) -> tuple[Callable[..., Any], Any, Any]:
        fixed = seeded(seed, self.certain, native)
        if hasattr(fixed, "lazy"):
            fixed.lazy = False
        (twin := deepcopy(fixed))(value)
        return partial(_again, fixed), twin, None

    def call_for(self, native: Any, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
        volume, labels, affine = scan_of(photo)
        image, label = (MetaTensor(own, affine=torch.from_numpy(affine)) for own in (volume, labels))
        leaves = native.flatten().transforms if isinstance(native, transforms.Compose) else [native]
        by_keys = any(isinstance(own, transforms.MapTransform) for own in leaves)
        return ({"image": image, "label": label} if by_keys else image,), {}


DIALECT = _Monai()
