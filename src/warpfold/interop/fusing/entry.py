"""The public function `fuse`."""

from typing import Any

from ...transforms.base import Transform
from .libraries import foreign, owner_of
from .lists import flattened
from .releases import share_with_workers
from .stand_ins import original_of, stand_in


def fuse(pipeline: Any, *, strict: bool = False, seed: int | None = None, backend: str = "auto") -> Any:
    """Return a fast stand-in for another library's pipeline, which is called as the original is.

    Args:
        pipeline: One of torchvision, timm, Kornia, Albumentations, batchgeneratorsv2, MONAI, TorchIO or SmaugLab. A
            list may mix the first four's transforms, ours and functions of an image. Its stand-in takes one image, or
            targets by name.
        strict: Refuse a pipeline of which any part would have to run natively. Otherwise a `NativeWarning` says so.
        seed: Fixes the draws. Without it they follow whatever fixes the original's.
        backend: As for `Compose`.
    """
    options = {"seed": seed, "backend": backend}
    pipeline = original_of(pipeline)
    owner = owner_of(pipeline)
    share_with_workers()
    if not owner:
        if not isinstance(pipeline, list | tuple | Transform):
            raise foreign("fuse", pipeline)
        return stand_in(list(map(original_of, flattened([pipeline]))), options, strict)
    return stand_in(pipeline, options, strict)
