"""Other libraries' live pipelines, as ours. A library's own package here is imported only for its objects."""

from functools import wraps
from typing import Any

from . import checking
from .entry import fuse
from .patching import patch, unpatch
from .releases import NativeWarning
from .unpatched import unpatched

__all__ = ["NativeWarning", "check", "fuse", "patch", "unpatch"]


@wraps(checking.check)
def check(*args: Any, **kwargs: Any) -> Any:
    # Under `patch`, the originals would fuse themselves, and be compared with their own translations.
    return unpatched(checking.check, *args, **kwargs)
