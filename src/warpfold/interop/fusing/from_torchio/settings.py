"""The attributes that TorchIO's base class gives its transforms."""

from collections.abc import Callable

from ..scans import Settings, among

KERNEL = among("linear", "nearest")
_COMMON = "probability copy include exclude label_keys args_names "


def settings(any_value: str = "", **limited: Callable[..., bool]) -> Settings:
    return Settings(_COMMON + any_value, keep=among(None), parse_input=among(True), **limited)
