"""Pipelines that Albumentations saved."""

from collections.abc import Mapping
from typing import Any

from ..arguments import from_plain


def from_albumentations(plain: Mapping[str, Any], version: Any, nonserializable: Mapping[str, Any] | None) -> Any:
    return from_plain(plain, nonserializable)
