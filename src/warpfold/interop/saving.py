"""Whole pipelines as versioned data."""

from collections.abc import Mapping
from typing import Any

from ..arguments import from_plain, to_plain
from ..transforms.base import Transform

FORMAT = 1


def to_dict(transform: Transform, on_not_implemented_error: str = "raise") -> dict[str, Any]:
    return {"__warpfold__": FORMAT, "transform": to_plain(transform, on_not_implemented_error == "raise")}


def from_dict(transform_dict: Mapping[str, Any], nonserializable: Mapping[str, Any] | None = None) -> Any:
    return from_plain(transform_dict["transform"], nonserializable)
