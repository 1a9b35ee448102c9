"""`fuse`."""

from typing import Any

from ...transforms.base import Transform
from ...transforms.containers import leaves
from .libraries import library, owner_of
from .rules import Untranslated


def untranslated(transform: Transform) -> list[Untranslated]:
    return [leaf for leaf in leaves(transform) if isinstance(leaf, Untranslated)]


def fuse(pipeline: Any, *, strict: bool = False, seed: int | None = None, backend: str = "auto") -> Any:
    """A fast stand-in for a torchvision, Kornia or Albumentations pipeline, called as that was.

    strict: refuse a pipeline of which any part would have to run natively. Otherwise `explain()` lists those parts.
    seed: fixes the draws. Without it they follow the original's own seed, or torch's.
    """
    owner = owner_of(pipeline)
    if owner is None:
        raise TypeError(f"fuse: expected a torchvision, Kornia or Albumentations pipeline, or a list, not {pipeline!r}")
    transform = library(owner).translate(pipeline)
    if strict and (left := untranslated(transform)):
        raise ValueError(f"fuse: with strict=True, nothing may run natively, but {'; '.join(map(repr, left))}")
    return library(owner).fused(pipeline, transform, {"seed": seed, "backend": backend})
