"""`fuse`."""

from typing import Any

from ...transforms.base import Transform
from .libraries import foreign, owner_of
from .lists import flattened
from .releases import share_with_workers
from .stand_ins import original_of, stand_in


def fuse(pipeline: Any, *, strict: bool = False, seed: int | None = None, backend: str = "auto") -> Any:
    """A fast stand-in for a pipeline of torchvision, Kornia, Albumentations, batchgeneratorsv2, MONAI or TorchIO.

    SmaugLab's pipelines for the GPU have one too. It is called as the original was. A list may mix the first three's
    transforms, ours and functions of an image. It takes one image, or targets by name.

    strict: refuse a pipeline of which any part would have to run natively. Otherwise a `NativeWarning` says so.
    seed: fixes the draws. Without it they follow whatever fixes the original's.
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
