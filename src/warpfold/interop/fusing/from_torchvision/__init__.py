"""torchvision's transforms, v2 and v1."""

from collections.abc import Mapping
from typing import Any

from ....transforms.base import Transform
from .module import FusedTransform
from .pinning import call_for, pinned
from .translation import RULES, members, translate

__all__ = ["RULES", "call_for", "fused", "members", "pinned", "translate"]


def fused(native: Any, transform: Transform, options: Mapping[str, Any]) -> FusedTransform:
    return FusedTransform(transform, options)
