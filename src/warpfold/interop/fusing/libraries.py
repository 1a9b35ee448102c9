"""The libraries that can be fused, and what each one's package here provides."""

import importlib
import sys
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple, Protocol

from ...backends import Runner
from ...compose import Compose
from ...compose.stream import Stream
from ...transforms.base import Transform

_OF_VOLUMES = "batchgeneratorsv2", "monai", "torchio", "smauglab"
OWNERS = "torchvision", "timm", "kornia", "albumentations", *_OF_VOLUMES
"""Top-level modules. Each has a package in `adapters` that is a `Library`, or has one as `ADAPTER`."""


class Fused(Protocol):
    """What `fuse` returns. It is called as the original was, and pickles if the original did."""

    transform: Transform

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """What runs natively and why; and, given a call's arguments, its passes.

        `check` reads the lines "NAME runs natively: REASON" and "this call runs natively: REASON".
        """


class Pinned(NamedTuple):
    """One transform with its draw fixed, twice. Each is called as the transform is."""

    native: Callable[..., Any]
    fused: Callable[..., Any]
    exact: bool = True
    """False where some chance is left, such as the noise of each pixel."""
    differences: Mapping[str, str] = {}
    """For "image", "mask", "boxes", "keypoints" or "other": why that target differs on purpose.

    Under "rounding" is why the picture may be twice as far off as it otherwise may.
    """


class Library(Protocol):
    """What an adapter provides. It may also have:

    stand_in_methods(native): the subclass of `StandIn` for this object. `fused` then returns an `Engine`.
    RESULTS: the names of attributes in which the library records its last call, so that they are no edits.
    settings_in_list(native): the arguments of Compose that a member of a list brings with it.
    generators(transform): the global generators, by the names in `seed_from`, that its original draws from.
    seed_of(native): for a library whose objects hold their generators, a seed that follows those.
    notes(native): further lines for `explain()`.
    """

    RULES: Mapping[str, Any]

    def translate(self, native: Any) -> Transform:
        """A transform or a container, for use in any Compose. What can't be translated is an `Untranslated`."""

    def fused(self, native: Any, transform: Transform, options: Mapping[str, Any]) -> Fused:
        """`transform` is the translation, and `options` are arguments of Compose."""

    def members(self, native: Any) -> list[Any] | None:
        """What a container holds, each to be called as the container is. None for a transform that stands alone."""

    def pinned(self, native: Any, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Pinned:
        """Make the transform fire, with a draw that suits this call, and give both implementations that draw."""

    def call_for(self, native: Any, photo: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments with which this pipeline takes an RGB array, with a mask and some boxes if it can."""


def runner_and_stream(options: Mapping[str, Any]) -> tuple[Runner, Stream | None]:
    """From the options that `fused` is given, checked as Compose checks them. Without a seed there is no stream."""
    checked = Compose([], **options)
    return checked._pipeline().settings.runner, None if checked.seed is None else checked._stream


@cache
def library(name: str) -> Library:
    package = importlib.import_module(f"..adapters.{name}", __package__)
    return getattr(package, "ADAPTER", package)


def owner_of(native: Any) -> str | None:
    """The library that the object's class, or a base of it, comes from. Torch's own Sequential goes by its members."""
    if type(native) is getattr(sys.modules.get("torch.nn"), "Sequential", None):
        owners = {*map(owner_of, native)}
        return "kornia" if "kornia" in owners else "torchvision" if owners & {"torchvision", "timm"} else None
    roots = (kind.__module__.partition(".")[0] for kind in type(native).__mro__ if not isinstance(native, type))
    owner = next((root for root in roots if root in OWNERS), None)
    return _kornias(native) if owner == "kornia" else owner


def holds_volumes(native: Any) -> bool:
    return owner_of(native) in (*_OF_VOLUMES, "kornia3d")


def _kornias(native: Any) -> str:
    """Its augmentations of volumes are a library of their own here."""
    base_3d = sys.modules["kornia"].augmentation.AugmentationBase3D
    modules = native.modules() if hasattr(native, "modules") else ()
    return "kornia3d" if any(isinstance(module, base_3d) for module in modules) else "kornia"


def foreign(function: str, given: Any) -> TypeError:
    return TypeError(f"{function}: expected a pipeline of {', '.join(OWNERS)}, or a list, not {given!r}")
