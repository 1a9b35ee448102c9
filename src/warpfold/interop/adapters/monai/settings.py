"""The attributes that MONAI's base classes give its transforms."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import torch
from monai.transforms import MapTransform

from ..scans import Original, Settings, among

_COMMON = "_lazy _tracing tracing R prob _do_transform keys allow_missing_keys "
FLOAT32 = among(np.float32, torch.float32)
UNSET = among(None)


def settings(any_value: str = "", **limited: Callable[..., bool] | tuple[str, Settings]) -> Settings:
    """A rule's Settings, together with those that every transform of MONAI has."""
    return Settings(_COMMON + any_value, **limited)


def for_each_key(test: Callable[[object], bool]) -> Callable[[tuple[object, ...]], bool]:
    """Make a test of one option into a test of a dictionary form's tuple of them."""
    return lambda values: all(map(test, values))


def array_form(native: Original, attribute: str) -> Any:
    """The transform itself, or the array form that a dictionary form holds under this attribute."""
    return getattr(native, attribute) if isinstance(native, MapTransform) else native


def for_key(native: Original, key: Hashable, name: str) -> Any:
    """An option, of which a dictionary form has one for each key."""
    value = getattr(native, name)
    return value[native.keys.index(key)] if isinstance(native, MapTransform) else value


def is_empty(kwargs: object) -> bool:
    return not kwargs


def fires(native: Original, array_transform: Original, *arguments: Any) -> bool:
    """Draw as the intensity transforms do, and return whether the transform fires.

    A dictionary form draws first, and its array form only if that fires. The `arguments` are for the array form.
    """
    if array_transform is not native:
        native.randomize(None)
        if not native._do_transform:
            return False
    array_transform.randomize(*arguments)
    return bool(array_transform._do_transform)
