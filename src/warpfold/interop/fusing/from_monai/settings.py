"""The attributes that MONAI's base classes give its transforms."""

from collections.abc import Callable
from typing import Any

from monai.transforms import MapTransform

from ..scans import Settings

_COMMON = "_lazy _tracing tracing R prob _do_transform keys allow_missing_keys "


def settings(any_value: str = "", **limited: Callable[..., bool] | tuple[str, Settings]) -> Settings:
    return Settings(_COMMON + any_value, **limited)


def for_each_key(test: Callable[[object], bool]) -> Callable[[tuple[object, ...]], bool]:
    return lambda values: all(map(test, values))


def array_form(native: Any, attribute: str) -> Any:
    """The transform itself, or the array form that a dictionary form holds under this attribute."""
    return getattr(native, attribute) if isinstance(native, MapTransform) else native
