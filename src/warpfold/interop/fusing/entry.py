"""`fuse`."""

from typing import Any

from ...transforms.base import Transform
from .libraries import foreign, library, owner_of
from .lists import FusedList
from .releases import announce, share_with_workers
from .rules import untranslated


def fuse(pipeline: Any, *, strict: bool = False, seed: int | None = None, backend: str = "auto") -> Any:
    """A fast stand-in for a pipeline of torchvision, Kornia, Albumentations, batchgeneratorsv2, MONAI or TorchIO.

    It is called as that was. A list may mix the first three's transforms, ours and functions of an image. It takes
    one image, or targets by name.

    strict: refuse a pipeline of which any part would have to run natively. Otherwise a `NativeWarning` says so.
    seed: fixes the draws. Without it they follow the original's own seed, or torch's. A list's follow neither.
    """
    options = {"seed": seed, "backend": backend}
    if owner := owner_of(pipeline):
        fused: Any = library(owner).fused(pipeline, library(owner).translate(pipeline), options)
    elif isinstance(pipeline, list | tuple | Transform):
        fused = FusedList([pipeline] if isinstance(pipeline, Transform) else pipeline, options)
    else:
        raise foreign("fuse", pipeline)
    left = untranslated(fused.transform)
    if strict and left:
        raise ValueError(f"fuse: with strict=True, nothing may run natively, but {'; '.join(map(repr, left))}")
    share_with_workers()
    for member in left:
        announce(member.native, member.reason)
    if hasattr(fused, "strict"):
        fused.strict = strict
    return fused
