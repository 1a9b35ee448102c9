"""batchgeneratorsv2, which nnU-Net augments with. Its calls take `image` and `segmentation` by name."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cache, partial
from typing import Any

import torch

from ....transforms.base import Transform
from ....transforms.containers import OneOf, Sequential
from ....transforms.frame import Array
from ..props import scan_of
from ..rules import Settings
from ..scans import Case, Dialect, Refusal, Volume
from ..scans.dialect import seeded
from .rules import RULES

_OTHERS = "regression_target", "keypoints", "bbox"


def _fixed(native: Any, params: Mapping[str, Any], seed: int, /, **data: Any) -> Any:
    return seeded(seed, native.apply, data, **params)


@cache
def _targets(kind: type) -> tuple[list[str], bool]:
    """The keys that such a transform changes, and whether its translation takes slices that count as channels."""
    kinds = {base.__name__ for base in kind.__mro__}
    names = ["image"] * ("SegOnlyTransform" not in kinds) + ["segmentation"] * ("ImageOnlyTransform" not in kinds)
    return names, bool(kinds & {"SpatialTransform", "Convert2DTo3DTransform"})


class _Generators(Dialect):
    owner, RULES = "batchgeneratorsv2", RULES

    def value_of(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        if args:
            raise TypeError("pass targets by name, as in transform(image=image, segmentation=labels)")
        return kwargs

    def applied(self, function: Any, value: Any) -> Any:
        return function(**value)

    def call(self, native: Any, case: Case) -> None:
        """Many of its transforms write to their input, which may be the caller's own."""
        value = {name: own.clone() if torch.is_tensor(own) else own for name, own in case.value.items()}
        if case.in_plane:
            from batchgeneratorsv2.transforms.utils.pseudo2d import Convert3DTo2DTransform

            value, case.in_plane = Convert3DTo2DTransform()(**value), False
        case.value = native(**value)

    def names(self, settings: Settings, case: Case) -> list[Any]:
        (names, takes_planes), value = _targets(type(settings)), case.value  # type: ignore[arg-type]
        for name in _OTHERS:
            if value.get(name) is not None:
                raise Refusal(f"it was given one of {', '.join(_OTHERS)}")
        if case.in_plane and not takes_planes:
            raise Refusal("the slices count as channels")
        return [name for name in names if value.get(name) is not None]

    def read(self, value: Any, name: Any) -> tuple[Any, Any, bool]:
        if not torch.is_tensor(given := value.get(name)) or (name == "image" and given.dtype != torch.float32):
            raise Refusal(f"{name} is not a{' float32' * (name == 'image')} tensor")
        return given, None, name == "segmentation"

    def written(self, value: Any, results: Mapping[Any, tuple[Any, Volume]]) -> Any:
        return {**value, **{name: tensor for name, (tensor, _) in results.items()}}

    def members(self, native: Any) -> list[Any] | None:
        if type(native).__module__.partition(".")[0] != self.owner:
            return None
        attribute = {"ComposeTransforms": "transforms", "OneOfTransform": "list_of_transforms"}.get(
            type(native).__name__
        )
        return (
            list(getattr(native, attribute))
            if attribute
            else [native.transform]
            if type(native).__name__ == "RandomTransform"
            else None
        )

    def container(self, native: Any, inside: list[Transform]) -> Transform:
        if type(native).__name__ == "OneOfTransform":
            return OneOf([Sequential([own], 1) for own in inside], 1)
        return Sequential(inside, min(max(getattr(native, "apply_probability", 1), 0), 1))

    def overheard(self, native: Any, seed: int, value: Any) -> tuple[Callable[..., Any], Any, Any]:
        params = seeded(seed, (twin := deepcopy(native)).get_parameters, **value)
        return partial(_fixed, twin, params, seed), twin, params

    def call_for(self, native: Any, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
        volume, labels, _ = scan_of(photo)
        return (), {"image": torch.from_numpy((volume - volume.mean()) / 64), "segmentation": torch.from_numpy(labels)}


DIALECT = _Generators()
